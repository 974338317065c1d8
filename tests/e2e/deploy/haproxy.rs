//! Real HAProxy, in front of a server that appends all that it gets to a file.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;

use super::adapted;
use crate::support::zookeeper::Port;
use crate::support::{Disk, Http, Process, TIMEOUT, Weir, has_alert, tool, wait_for, wait_until};

struct Scene {
    _haproxy: Process,
    weir: Weir,
    disk: Disk,
    server: TcpListener,
    ports: [Port; 2],
}

/// Both ends of a connection through HAProxy.
struct Connection {
    writer: TcpStream,
    served: TcpStream,
}

impl Scene {
    /// With a `token`, Weir requires it, and HAProxy has it in its environment.
    fn new(token: &str, changes: &[(&str, &str)]) -> Option<Self> {
        let (haproxy, disk) = (tool("haproxy")?, Disk::new(64 << 20)?);
        let weir = Weir::new().on(&disk).env("WEIR_TOKEN", token);
        let weir = weir.set("weir.token-required", !token.is_empty()).start();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let ports = [Port::claim(), Port::claim()];
        let [writers, gate] = ports.each_ref().map(Port::address);
        let own = [
            ("bind :7000", format!("bind {writers}")),
            ("127.0.0.1:7001", server.local_addr().unwrap().to_string()),
            ("port 9348", format!("port {}", gate.port())),
            ("127.0.0.1:9348", gate.to_string()),
            ("127.0.0.1:9347", weir.address().to_owned()),
        ];
        let own = own.each_ref().map(|(from, to)| (*from, to.as_str()));
        let config = weir.path("haproxy.cfg");
        fs::write(&config, adapted("haproxy.cfg", &[&own[..], changes].concat())).unwrap();
        let mut haproxy = Command::new(haproxy);
        let haproxy =
            Process::spawn(haproxy.args(["-db", "-f"]).arg(config).env("WEIR_TOKEN", token));
        Some(Self { _haproxy: haproxy, weir, disk, server, ports })
    }

    /// None if HAProxy does not pass a new connection on.
    fn connect(&self) -> Option<Connection> {
        let writer = TcpStream::connect(self.ports[0].address()).ok()?;
        writer.set_nonblocking(true).unwrap();
        let served = wait_for("the server or a hang-up", || match self.server.accept() {
            Ok((served, _)) => Some(Some(served)),
            Err(_) => match writer.peek(&mut [0]) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
                _ => Some(None),
            },
        })?;
        writer.set_nonblocking(false).unwrap();
        served.set_read_timeout(Some(TIMEOUT)).unwrap();
        Some(Connection { writer, served })
    }

    /// Asks as the check does, for as long as several of those take.
    fn wait_for_checks_without_weir(&self) {
        let gate = Http::new(&self.ports[1].address().to_string());
        for _ in 0..3 {
            wait_until("HAProxy's error page", || gate.get("/v1/gate").text.contains("<html>"));
        }
    }

    /// Whether these bytes reach the disk.
    fn write(&self, connection: &mut Connection, bytes: usize) -> bool {
        let mut record = vec![1; bytes];
        let sent = connection.writer.write_all(&record);
        if sent.and_then(|()| connection.served.read_exact(&mut record)).is_err() {
            return false;
        }
        let log = File::options().create(true).append(true).open(self.disk.outside().join("log"));
        log.unwrap().write_all(&record).is_ok()
    }
}

#[test]
fn a_lock_cuts_open_connections_and_weir_s_own_outage_cuts_none() {
    let Some(mut scene) = Scene::new("", &[]) else { return };
    let mut open = wait_for("HAProxy", || scene.connect());
    assert!(scene.write(&mut open, 1));
    scene.disk.fill_to(0.86);
    wait_until("the cut", || !scene.write(&mut open, 1));
    wait_until("new connections to be refused", || scene.connect().is_none());
    assert_eq!(scene.weir.status()["disk"]["advisory"], false);

    scene.disk.fill_to(0.5);
    let mut open = wait_for("the unlock", || scene.connect());
    scene.weir.signal(Signal::STOP);
    scene.wait_for_checks_without_weir();
    assert!(scene.write(&mut open, 1));

    // A new connection after a lock shows that a check has passed with Weir gone.
    scene.weir.signal(Signal::CONT);
    scene.disk.fill_to(0.86);
    wait_until("the lock", || scene.connect().is_none());
    scene.weir.kill();
    wait_for("the gate to open", || scene.connect());
}

#[test]
fn without_the_shutdown_an_open_connection_fills_the_disk_and_status_says_so() {
    let Some(scene) = Scene::new("", &[(" on-marked-down shutdown-sessions", "")]) else { return };
    let mut open = wait_for("HAProxy", || scene.connect());
    scene.disk.fill_to(0.86);
    wait_until("new connections to be refused", || scene.connect().is_none());
    wait_until("the alert", || {
        assert!(scene.write(&mut open, 16 << 10));
        has_alert(&scene.weir.status(), "still fills")
    });
}

#[test]
fn with_the_token_line_it_works_where_the_token_is_required() {
    let changes =
        [("    http-check send meth GET uri /v1/gate\n", ""), ("# http-check", "http-check")];
    let Some(scene) = Scene::new("sesame", &changes) else { return };
    let mut open = wait_for("HAProxy", || scene.connect());
    scene.disk.fill_to(0.86);
    wait_until("the cut", || !scene.write(&mut open, 1));
}
