//! `weir demo`, with and without a disk of its own.

use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;

use crate::support::{Disk, Process, run, weir, weir_command};

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().unwrap().next().is_none()
}

#[test]
fn it_tells_the_whole_story_and_leaves_nothing() {
    let Some(_namespaces_work) = Disk::new(1 << 20) else { return };
    let temp = tempfile::tempdir().unwrap();
    let story = run(weir_command().arg("demo").env("TMPDIR", temp.path())).success().stdout;
    let mut rest = story.as_str();
    for expected in [
        "a private 64.0 MiB tmpfs",
        "allow",
        "DISK_WRITE_LOCKED (70): TabletServer 0 has rejected writes",
        "(limit: 85.00%)",
        "replication: allow",
        "attempt 3: refused",
        "Generation 2 serves",
        "throttle to 1.0 MiB/s",
        "Status says:",
        "Generation 2 still serves",
        "reject",
        "are deleted",
        "allow",
        "has removed",
    ] {
        let Some((_, after)) = rest.split_once(expected) else { panic!("{expected}?\n{story}") };
        rest = after;
    }
    assert!(is_empty(temp.path()));
}

#[test]
fn where_namespaces_are_denied_it_borrows_a_corner_of_a_disk() {
    let Some(disk) = Disk::new(256 << 20) else { return };
    // Both changes reach no further than the disk's own namespace.
    let script = r#"echo 0 >/proc/sys/user/max_user_namespaces && mount --bind "$1" /dev/shm &&
                    exec "$0" demo --json"#;
    let mut demo = disk.command("sh");
    demo.args(["-c", script]).arg(weir_command().get_program()).arg(disk.path());
    let report = run(&mut demo).success().says("only 64.0 MiB of that disk is used").json();
    assert_eq!(report["chapters"].as_array().unwrap().len(), 7);
    assert!((54 << 20..64 << 20).contains(&report["bytes_written"].as_u64().unwrap()), "{report}");
    assert!(is_empty(&disk.outside()));
}

#[test]
fn an_interruption_cleans_up_too() {
    for signal in [Signal::INT, Signal::HUP] {
        let temp = tempfile::tempdir().unwrap();
        let mut demo = weir_command();
        demo.args(["demo", "--dir"]).arg(temp.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut demo = Process::spawn(&mut demo);
        let mut lines = demo.lines();
        assert!(lines.any(|line| line.starts_with("2. ")));
        assert!(!is_empty(temp.path()));
        demo.signal(signal);
        assert_eq!(demo.0.wait().unwrap().code(), Some(1));
        assert!(is_empty(temp.path()));
    }

    weir(["demo", "--dir", "/dev/null"]).fails_with("cannot make a folder in `/dev/null`");
}
