//! `weir resources`, on made-up roots and on this machine.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Run, repository, run, tool, wait_until, weir, weir_command};

const MEMORY: &str = "tablet-server.advertised-resource.memory-size";
const CPU: &str = "tablet-server.advertised-resource.cpu-cores";

/// A container with 2 GiB and 1.5 cores.
fn in_container(args: &[&str]) -> Run {
    let root = repository().join("tests/fixtures/cgroup/01-v2-private-namespace");
    run(weir_command().arg("resources").arg("--root").arg(root).args(args))
}

fn figures(found: &Value) -> Value {
    json!([found["memory_bytes"], found["cpu_cores"]])
}

#[test]
fn every_sample_layout_gives_its_expected_figures() {
    let layouts = fs::read_dir(repository().join("tests/fixtures/cgroup")).unwrap();
    let layouts: Vec<_> = layouts.map(|entry| entry.unwrap().path()).collect();
    assert!(layouts.len() >= 8);
    for root in layouts {
        let expected =
            serde_json::from_slice(&fs::read(root.join("expected.json")).unwrap()).unwrap();
        let found =
            run(weir_command().args(["resources", "--json", "--root"]).arg(&root)).success();
        assert_eq!(figures(&found.json()), figures(&expected), "{}", root.display());
    }
}

#[test]
fn a_person_is_told_where_each_figure_came_from() {
    let shown = in_container(&[]).success().says("2.0 GiB").says("1.5 cores");
    shown.says("sys/fs/cgroup/memory.max").says("sys/fs/cgroup/cpu.max");
}

#[test]
fn overrides_win_one_by_one_and_zero_is_no_override() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("server.yaml");
    fs::write(&file, format!("{MEMORY}: 32gb\r\n{CPU}: 4\r\n")).unwrap();
    let with = |set: &str| {
        in_container(&["--json", "--config", file.to_str().unwrap(), "--set", set]).json()
    };

    let found = with(&format!("{CPU}=0"));
    assert_eq!(figures(&found), json!([32_u64 << 30, 1.5]));
    assert_eq!(found["memory_source"], MEMORY);
    assert_eq!(figures(&with(&format!("{MEMORY}=0"))), json!([2_u64 << 30, 4.0]));
    assert_eq!(figures(&with(&format!("{CPU}=0.25"))), json!([32_u64 << 30, 0.25]));
    in_container(&["--set", &format!("{MEMORY}=lots")]).fails_with(MEMORY);
}

#[test]
fn a_process_that_is_not_there_is_an_error_unless_memory_is_overridden() {
    in_container(&["--pid", "7"]).fails_with("no process 7");
    in_container(&["--set", "weir.resources.pid=8"]).fails_with("no process 8");
    let found =
        in_container(&["--pid", "7", "--json", "--set", &format!("{MEMORY}=1gb")]).success();
    assert_eq!(figures(&found.json()), json!([1 << 30, 1.5]));
    found.says("the CPU figure is Weir's own");
    in_container(&["--pid", "0"]).exits(2);
    weir(["resources", "--root", "/dev/null"]).fails_with("is not a folder");
}

#[test]
fn a_real_process_has_its_own_cpus_and_our_memory() {
    let Some(taskset) = tool("taskset") else { return };
    let ours = weir(["resources", "--json"]).success().json();
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cores = ours["cpu_cores"].as_f64().unwrap();
    assert!(0.0 < cores && cores <= f64::from(allowed.count()), "{ours}");

    let cpu = (0..).find(|&cpu| allowed.is_set(cpu)).unwrap().to_string();
    let mut server =
        Command::new(taskset).args(["-c", &cpu, "cat"]).stdin(Stdio::piped()).spawn().unwrap();
    let pid = server.id().to_string();
    wait_until("the server to be pinned", || {
        fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "cat\n"
    });
    let theirs = weir(["resources", "--json", "--pid", &pid]).success().json();
    server.wait().unwrap();
    assert_eq!(figures(&theirs), json!([ours["memory_bytes"], cores.min(1.0)]));
}

#[test]
fn a_cgroup_namespace_with_the_old_mounts_changes_nothing() {
    let Some(unshare) = tool("unshare") else { return };
    if run(Command::new(&unshare).args(["-UrC", "true"])).code != Some(0) {
        return crate::support::skip("`unshare -UrC` is denied here");
    }
    let mut inside = Command::new(unshare);
    inside.arg("-UrC").arg(weir_command().get_program()).args(["resources", "--json"]);
    assert_eq!(run(&mut inside).success().json(), weir(["resources", "--json"]).json());
}
