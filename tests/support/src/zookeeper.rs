//! Real ZooKeeper servers on loopback.
//!
//! ```ignore
//! let Some(zookeeper) = Ensemble::builder().members(3).start() else { return };
//! ```

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::process::{ProcessGroup, read_text};
use crate::skip;

/// One ZooKeeper server or several. They end when it is dropped, or when this process does.
pub struct Ensemble {
    members: Vec<Member>,
    jvm_flags: Vec<String>,
    _folder: TempDir,
}

/// What to start.
pub struct Builder {
    members: usize,
    config: String,
    jvm_flags: Vec<String>,
    tls: bool,
}

struct Member {
    /// First, so that it ends before its ports are given back.
    process: Option<ProcessGroup>,
    folder: PathBuf,
    client: Port,
    tls: Port,
    quorum: Port,
    election: Port,
}

impl Builder {
    /// How many servers. The default is one.
    pub fn members(mut self, members: usize) -> Self {
        self.members = members;
        self
    }

    /// The servers' `jute.maxbuffer`.
    pub fn max_buffer(self, bytes: u64) -> Self {
        self.jvm_flag(format!("-Djute.maxbuffer={bytes}"))
    }

    /// Adds a line to `zoo.cfg`, which wins over the defaults.
    pub fn config(mut self, line: impl AsRef<str>) -> Self {
        let _ = writeln!(self.config, "{}", line.as_ref());
        self
    }

    /// Adds an argument for `java`.
    pub fn jvm_flag(mut self, flag: impl Into<String>) -> Self {
        self.jvm_flags.push(flag.into());
        self
    }

    /// Also listens at [`Ensemble::tls_address`], for clients whose certificates `ca` signed.
    /// `identity` holds the servers' key, then their certificate. Both files are PEM.
    pub fn tls(mut self, identity: &Path, ca: &Path) -> Self {
        self.tls = true;
        self.config("serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory")
            .config(format!("ssl.keyStore.location={}", identity.display()))
            .config(format!("ssl.trustStore.location={}", ca.display()))
    }

    /// Waits until every member serves. Without ZooKeeper it says so and gives `None`, or in CI
    /// fails.
    pub fn start(self) -> Option<Ensemble> {
        if !Path::new(JARS).join("zookeeper.jar").exists() {
            skip("ZooKeeper is not installed: `apt-get install zookeeper`");
            return None;
        }
        let folder = tempfile::tempdir().expect("a temporary folder");
        let members = (1..=self.members).map(|id| Member::new(folder.path(), id)).collect();
        let mut ensemble = Ensemble { members, jvm_flags: self.jvm_flags.clone(), _folder: folder };
        for member in &ensemble.members {
            let config = self.zoo_cfg(member, &ensemble.members);
            fs::write(member.folder.join("zoo.cfg"), config).expect("zoo.cfg is written");
        }
        ensemble.restart_all();
        Some(ensemble)
    }

    fn zoo_cfg(&self, member: &Member, all: &[Member]) -> String {
        let (folder, port) = (member.folder.display(), member.client.number);
        let mut config = format!("{DEFAULTS}dataDir={folder}\nclientPort={port}\n");
        if self.tls {
            let _ = writeln!(config, "secureClientPortAddress=127.0.0.1");
            let _ = writeln!(config, "secureClientPort={}", member.tls.number);
        }
        if all.len() > 1 {
            for (id, peer) in (1..).zip(all) {
                let (quorum, election) = (peer.quorum.number, peer.election.number);
                let _ = writeln!(config, "server.{id}=127.0.0.1:{quorum}:{election}");
            }
        }
        config + &self.config
    }
}

impl Ensemble {
    /// One server with the defaults. See [`Builder::start`].
    pub fn start() -> Option<Self> {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder { members: 1, config: String::new(), jvm_flags: Vec::new(), tls: false }
    }

    /// The connect string of all members.
    pub fn address(&self) -> String {
        self.connect_string(|member| &member.client)
    }

    /// The connect string for TLS.
    pub fn tls_address(&self) -> String {
        self.connect_string(|member| &member.tls)
    }

    /// Where one member listens. Members count from 0.
    pub fn member_address(&self, member: usize) -> SocketAddr {
        self.members[member].client.address()
    }

    /// What a member has logged.
    pub fn log(&self, member: usize) -> String {
        read_text(&self.members[member].folder.join("log"))
    }

    /// A member's answer to a four-letter word such as `mntr`, if it gives one.
    pub fn ask(&self, member: usize, word: &str) -> Option<String> {
        let mut stream = TcpStream::connect(self.member_address(member)).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
        stream.write_all(word.as_bytes()).ok()?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok().map(|_| answer)
    }

    /// Waits for a leader, and says which member it is.
    pub fn leader(&self) -> usize {
        let leads = |&member: &usize| self.mode(member).is_some_and(|mode| mode != "follower");
        self.wait_for("a leader", || self.running().find(leads))
    }

    /// Kills the leader, and says which member it was.
    pub fn kill_leader(&mut self) -> usize {
        let leader = self.leader();
        self.kill(leader);
        leader
    }

    /// Sends a member SIGKILL. Its data and ports are kept.
    pub fn kill(&mut self, member: usize) {
        self.members[member].process = None;
    }

    /// Kills a member if it runs, and starts it again. With a quorum running, waits until it serves.
    pub fn restart(&mut self, member: usize) {
        self.members[member].launch(&self.jvm_flags);
        if self.running().count() * 2 > self.members.len() {
            self.wait_until_serving();
        }
    }

    /// Restarts every member, and waits until they serve.
    pub fn restart_all(&mut self) {
        self.members.iter_mut().for_each(|member| member.launch(&self.jvm_flags));
        self.wait_until_serving();
    }

    /// A copy of a single server's data, for [`Self::restart_from`].
    pub fn backup(&self) -> TempDir {
        let copy = tempfile::tempdir().unwrap();
        copy_files(&self.members[0].folder.join(DATA), copy.path());
        copy
    }

    /// Restarts a single server from a backup, or else with no data at all.
    pub fn restart_from(&mut self, backup: Option<&TempDir>) {
        self.kill(0);
        let data = self.members[0].folder.join(DATA);
        fs::remove_dir_all(&data).and_then(|()| fs::create_dir(&data)).unwrap();
        backup.iter().for_each(|backup| copy_files(backup.path(), &data));
        self.restart(0);
    }

    /// How many requests a single server has had on the connection of this session, pings included.
    pub fn requests_of(&self, session_id: &str) -> Option<u64> {
        let connections = self.ask(0, "cons")?;
        let line = connections.lines().find(|line| line.contains(&format!("sid={session_id},")))?;
        line.split("recved=").nth(1)?.split(',').next()?.parse().ok()
    }

    /// Freezes every member: sockets stay open and nothing is answered.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    fn signal(&self, signal: Signal) {
        for group in self.members.iter().filter_map(|member| member.process.as_ref()) {
            group.0.signal(signal);
        }
    }

    fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&member| self.members[member].process.is_some())
    }

    fn mode(&self, member: usize) -> Option<String> {
        let answer = self.ask(member, "srvr")?;
        answer.lines().find_map(|line| line.strip_prefix("Mode: ")).map(str::to_owned)
    }

    fn wait_until_serving(&self) {
        for member in self.running() {
            self.wait_for("every member to serve", || self.mode(member));
        }
    }

    fn wait_for<T>(&self, what: &str, mut found: impl FnMut() -> Option<T>) -> T {
        let deadline = Instant::now() + Duration::from_secs(120);
        while Instant::now() < deadline {
            if let Some(found) = found() {
                return found;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        let logs: String = self.running().map(|member| self.log(member)).collect();
        panic!("timed out waiting for {what}:\n{logs}");
    }

    fn connect_string(&self, port: impl Fn(&Member) -> &Port) -> String {
        let addresses = self.members.iter().map(|member| port(member).address().to_string());
        addresses.collect::<Vec<_>>().join(",")
    }
}

impl Member {
    fn new(parent: &Path, id: usize) -> Self {
        let folder = parent.join(id.to_string());
        fs::create_dir(&folder).expect("the member's folder is made");
        fs::write(folder.join("myid"), id.to_string()).expect("myid is written");
        let [client, tls, quorum, election] = [(); 4].map(|()| Port::claim());
        Self { folder, client, tls, quorum, election, process: None }
    }

    fn launch(&mut self, jvm_flags: &[String]) {
        self.process = None;
        let log = File::options().create(true).append(true).open(self.folder.join("log"));
        let jars = ["zookeeper", "slf4j-simple", "netty-codec", "netty-resolver"];
        let mut java = Command::new("java");
        java.args(QUICK_JVM).args(jvm_flags);
        java.args(["-cp", &jars.map(|jar| format!("{JARS}/{jar}.jar")).join(":")]);
        java.arg("org.apache.zookeeper.server.quorum.QuorumPeerMain")
            .arg(self.folder.join("zoo.cfg"));
        self.process = Some(ProcessGroup::spawn(&java, log.expect("the log is opened")));
    }
}

/// A loopback TCP port that no other test is given, even while nothing listens on it.
pub struct Port {
    pub number: u16,
    /// The UDP port of that number serves as a lock between processes.
    _claim: UdpSocket,
}

impl Port {
    /// The range lies below the one from which the kernel hands out ports.
    pub fn claim() -> Self {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..1000).find_map(|_| claim(fastrand::u16(15_000..30_000))).expect("a free port")
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

fn copy_files(from: &Path, to: &Path) {
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

/// Where a member keeps its snapshots and logs.
const DATA: &str = "version-2";
const JARS: &str = "/usr/share/java";

/// The limits are long enough for a busy machine, and a session may be as short as a second. An
/// election that stalls is repeated only after `initLimit`, which must be well inside a test's wait.
const DEFAULTS: &str = "\
clientPortAddress=127.0.0.1
admin.enableServer=false
4lw.commands.whitelist=*
tickTime=500
initLimit=30
syncLimit=60
minSessionTimeout=1000
maxSessionTimeout=120000
maxClientCnxns=0
forceSync=no
preAllocSize=1024
";

const QUICK_JVM: [&str; 6] = [
    "-Xmx384m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dzookeeper.jmx.log4j.disable=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];
