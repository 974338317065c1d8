//! Real servers and writers, as processes, through a full disk and a crash.

#![expect(clippy::unwrap_used, reason = "a test fails by panicking, and so do its helpers")]

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use weir_example_log_server::{Connection, Kind, Request, read_log};

const BINARY: &str = env!("CARGO_BIN_EXE_log-server");
const TIMEOUT: Duration = Duration::from_secs(60);
/// For servers on the machine's own disk, however full that is.
const UNGUARDED: &str = "--set=server.data-disk.write-limit-ratio=1.0";

/// The middle server has a disk of 8 MiB. It leads bucket 1, and follows bucket 0.
#[test]
fn a_full_disk_stops_clients_but_not_replication_and_nothing_is_lost() {
    let [first_dir, mount_point, last_dir] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let Some(mut on_small_disk) = on_small_disk(mount_point.path()) else { return };
    let (_last, last) = serve_unguarded(last_dir.path(), None);
    let (middle_process, middle) = serve(&mut on_small_disk, mount_point.path(), Some(last));
    let (_first, first) = serve_unguarded(first_dir.path(), Some(middle));
    let middle_dir = middle_process.sees(mount_point.path());
    let (mut through_middle, mut to_middle) = (Client::new(first, 0), Client::new(middle, 1));
    for client in [&mut through_middle, &mut to_middle] {
        client.send(100);
        client.await_acknowledgements();
    }

    // Records keep coming while the disk fills, so the lock falls among them.
    let ballast = middle_dir.join("ballast");
    fs::write(&ballast, vec![0; 7 << 20]).unwrap();
    let start = Instant::now();
    let refusal = loop {
        assert!(start.elapsed() < TIMEOUT, "the disk never locked");
        to_middle.send(1);
        if let Ok(refusal) = to_middle.process.errors.recv_timeout(Duration::from_millis(20)) {
            break refusal;
        }
    };
    assert!(refusal.starts_with("error 70 "), "{refusal}");
    let stored_when_locked = stored(&middle_dir, 1);
    to_middle.send(100);

    // Each of these is acknowledged only once the locked server has stored it.
    through_middle.send(500);
    through_middle.await_acknowledgements();
    assert_eq!(stored(&middle_dir, 0), through_middle.sent);
    assert!(to_middle.process.errors.recv_timeout(TIMEOUT).unwrap().starts_with("error 70 "));
    assert_eq!(stored(&middle_dir, 1), stored_when_locked);

    fs::remove_file(ballast).unwrap();
    to_middle.await_acknowledgements();
    assert_eq!(stored(&middle_dir, 1), to_middle.sent);
    assert_eq!(stored(last_dir.path(), 1), to_middle.sent);
    assert_eq!(stored(first_dir.path(), 0), through_middle.sent);
    assert_eq!(through_middle.process.errors.try_recv().ok(), None, "replication paused");
}

#[test]
fn a_record_that_is_retried_until_the_follower_is_back_is_stored_once() {
    let [leader_dir, follower_dir] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (crashing, follower) = serve_unguarded(follower_dir.path(), None);
    let (_leader, leader) = serve_unguarded(leader_dir.path(), Some(follower));
    let mut client = Client::new(leader, 0);
    client.send(10);
    client.await_acknowledgements();

    drop(crashing);
    client.send(10);
    for _ in 0..3 {
        let error = client.process.errors.recv_timeout(TIMEOUT).unwrap();
        assert!(error.starts_with("error 28 at offset 10:"), "{error}");
    }
    let mut again = Command::new(BINARY);
    again.args([UNGUARDED, "serve", "--listen", &follower.to_string()]).arg(follower_dir.path());
    let _follower = Process::spawn(&mut again);
    client.await_acknowledgements();
    assert_eq!(stored(leader_dir.path(), 0), client.sent);
    assert_eq!(stored(follower_dir.path(), 0), client.sent);

    let after_a_gap = Request { kind: Kind::Append, bucket: 0, offset: 21, record: Vec::new() };
    assert_eq!(Connection::to(leader).call(&after_a_gap), Err(31));
    let another_record = Request { offset: 19, ..after_a_gap };
    assert_eq!(Connection::to(leader).call(&another_record), Err(31));
}

#[test]
fn a_new_writer_goes_on_after_a_record_that_the_follower_never_got() {
    let [leader_dir, follower_dir] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (_follower, follower) = serve_unguarded(follower_dir.path(), None);
    let (_leader, leader) = serve_unguarded(leader_dir.path(), Some(follower));
    // A copy is stored and not passed on, as an append is while the follower is down.
    let stranded = Request { kind: Kind::Replicate, bucket: 0, offset: 0, record: "one".into() };
    assert_eq!(Connection::to(leader).call(&stranded), Ok(1));

    let mut client = Client { sent: vec!["one".into()], acknowledged: 1, ..Client::new(leader, 0) };
    client.send(1);
    client.await_acknowledgements();
    assert_eq!(stored(follower_dir.path(), 0), client.sent);
}

/// The binary, in a namespace in which a tmpfs is mounted. That needs no root.
fn on_small_disk(mount_point: &Path) -> Option<Command> {
    let command = |program| {
        let mut command = Command::new("unshare");
        command.args(["-Urm", "sh", "-c", r#"mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@""#]);
        command.arg(mount_point).arg(program);
        command
    };
    if command("true").status().is_ok_and(|status| status.success()) {
        return Some(command(BINARY));
    }
    let reason = "`unshare -Urm` cannot mount a tmpfs here";
    assert!(std::env::var_os("CI").is_none(), "this test must run in CI, but {reason}");
    // The test runner would swallow `eprintln!` of a test that passes.
    let _ = writeln!(std::io::stderr(), "SKIPPED the log server's full disk: {reason}");
    None
}

fn serve(binary: &mut Command, dir: &Path, follower: Option<SocketAddr>) -> (Process, SocketAddr) {
    binary.arg("serve").arg(dir).args(follower.map(|address| format!("--follower={address}")));
    let process = Process::spawn(binary);
    let address = process.output.recv_timeout(TIMEOUT).unwrap().parse().unwrap();
    (process, address)
}

fn serve_unguarded(dir: &Path, follower: Option<SocketAddr>) -> (Process, SocketAddr) {
    serve(Command::new(BINARY).arg(UNGUARDED), dir, follower)
}

fn stored(dir: &Path, bucket: u8) -> Vec<String> {
    let records = read_log(dir, bucket).unwrap();
    records.map(|record| String::from_utf8(record.unwrap()).unwrap()).collect()
}

struct Client {
    process: Process,
    sent: Vec<String>,
    acknowledged: usize,
}

impl Client {
    fn new(server: SocketAddr, bucket: u8) -> Self {
        let mut command = Command::new(BINARY);
        command.args(["write", &server.to_string(), &bucket.to_string()]);
        command.arg("--set=client.writer.disk-write-locked.backoff=100ms");
        Self { process: Process::spawn(&mut command), sent: Vec::new(), acknowledged: 0 }
    }

    fn send(&mut self, records: usize) {
        for _ in 0..records {
            let record = format!("record {} of {}", self.sent.len(), self.process.child.id());
            writeln!(self.process.child.stdin.as_ref().unwrap(), "{record}").unwrap();
            self.sent.push(record);
        }
    }

    fn await_acknowledgements(&mut self) {
        for offset in self.acknowledged..self.sent.len() {
            assert_eq!(self.process.output.recv_timeout(TIMEOUT).unwrap(), offset.to_string());
        }
        self.acknowledged = self.sent.len();
    }
}

/// Dropping it is a SIGKILL.
struct Process {
    child: Child,
    output: Receiver<String>,
    errors: Receiver<String>,
}

impl Process {
    fn spawn(command: &mut Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = lines(child.stdout.take().unwrap());
        let errors = lines(child.stderr.take().unwrap());
        Self { child, output, errors }
    }

    /// The way from here to what the process finds at `path`.
    fn sees(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.child.id(), path.display()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.errors.iter().for_each(|line| eprintln!("{line}"));
    }
}

fn lines(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(stream).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    receiver
}
