//! What the tests and the benchmarks share: the real binary, a small real disk, HTTP calls and
//! waits on conditions.
//!
//! ```text
//! let Some(disk) = Disk::new(16 << 20) else { return };
//! let weir = Weir::new().on(&disk).set("server.data-disk.check-interval", "100ms").start();
//! disk.fill_to(0.9);
//! weir.wait_for_status("the lock", |status| status["disk"]["locked"] == true);
//! assert_eq!(weir.verdict("client")["code"], 70);
//! weir.cli(["config", "set", "server.data-disk.write-limit-ratio=1.0"]).success();
//! ```

#![expect(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    missing_docs,
    reason = "test support"
)]

pub mod bare;
mod cgroup;
mod command;
pub mod crowd;
mod dialogue;
mod disk;
pub mod fleet;
pub mod flink;
pub mod fluss;
mod freezer;
pub mod generated;
mod host;
mod http;
pub mod incident;
pub mod kafka;
mod language;
mod machine;
mod made_up_disk;
mod process;
pub mod prometheus;
pub mod s3;
mod server;
mod writers;
pub mod znodes;
pub mod zookeeper;

use std::fmt::Display;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::cgroup::Cgroup;
pub use self::command::{Run, run, weir, weir_command};
pub use self::dialogue::Dialogue;
pub use self::disk::Disk;
pub use self::freezer::{FreezableDisk, HungMount};
pub use self::host::Weir;
pub use self::http::Http;
pub use self::language::{Language, Project};
pub use self::machine::Machine;
pub use self::made_up_disk::MadeUpDisk;
pub use self::process::{Process, ProcessGroup};
pub use self::server::{PAGE, Server, count, other_version};
pub use self::writers::Writers;

/// How long anything may take on a machine that is busy with other work.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until `condition` holds, and fails the test if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `probe` has something, and fails the test if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "gave up waiting for {what}");
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Says that this test cannot run here. In CI that is a failure.
#[track_caller]
pub fn skip(reason: impl Display) {
    assert!(std::env::var_os("CI").is_none(), "this test must run in CI, but {reason}");
    announce_skip(reason);
}

/// Says that this test did not run, for want of something that CI need not have either.
pub fn announce_skip(reason: impl Display) {
    // The test runner would swallow `eprintln!` of a test that passes.
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {reason}", test.name().unwrap_or("a test"));
}

/// Finds a program on `PATH` or in `.tools/bin`, or else [skips](skip) the test.
#[track_caller]
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain([repository().join(".tools/bin")]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    if found.is_none() {
        skip(format_args!("`{name}` is not installed"));
    }
    found
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The folder with the jars and the client's test programs, built once for all tests.
#[track_caller]
pub fn java_build() -> Option<&'static Path> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    tool("mvn")?;
    Some(BUILT.get_or_init(|| {
        let folder = repository().join("target/java-e2e");
        run(Command::new(repository().join("host/java/build")).arg("--tests").arg(&folder))
            .success();
        folder
    }))
}

/// Compiles the Java programs in a folder of `support`, and gives the folder with their classes.
fn compile_java(sources: &str, class_path: &Path) -> PathBuf {
    let classes = java_build().unwrap().join(sources);
    let sources = std::fs::read_dir(repository().join("tests/support/src").join(sources));
    let mut javac = Command::new("javac");
    javac.args(["-proc:none", "-cp"]).arg(class_path).arg("-d").arg(&classes);
    run(javac.args(sources.unwrap().map(|file| file.unwrap().path()))).success();
    classes
}

/// A loopback port that was free a moment ago. Where port 0 will do, prefer it.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn has_alert(status: &Value, text: &str) -> bool {
    let alerts = status["alerts"].as_array().unwrap();
    alerts.iter().any(|alert| alert["message"].as_str().unwrap().contains(text))
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Sets a flag when it is dropped, so that a failing test still stops its threads.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// Writes `NAME.key`, `NAME.crt` and both in `NAME.pem`, for loopback. With no issuer it is an
/// authority.
pub fn write_certificate(openssl: &Path, folder: &Path, name: &str, issuer: Option<&str>) {
    let mut words = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -keyout {name}.key -out {name}.crt"
    );
    if let Some(issuer) = issuer {
        words += &format!(
            " -CA {issuer}.crt -CAkey {issuer}.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
        );
    }
    run(Command::new(openssl).args(words.split_whitespace()).current_dir(folder)).success();
    let read = |kind| std::fs::read(folder.join(format!("{name}.{kind}"))).unwrap();
    std::fs::write(folder.join(format!("{name}.pem")), ["key", "crt"].map(read).concat()).unwrap();
}
