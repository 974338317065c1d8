//! The proxy beside HAProxy in TCP mode, in proxy of one ZooKeeper server; and its memory while it
//! refuses 100 MB.

use std::io::Write;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::measure::{Report, cpu_time, median, peak_bytes, weir_binary};
use crate::support::Process;
use crate::support::bare::{Bare, Request};
use crate::support::zookeeper::{Ensemble, Port};

const CONNECTIONS: usize = 4;
/// Each connection sends this many requests at a time, and keeps two such batches under way.
const BATCH: usize = 64;
const VALUE_BYTES: usize = 100;
/// Many short rounds in turn, so that both proxies meet the same noise.
const ROUNDS: usize = 21;
const ROUND: Duration = Duration::from_millis(400);
const WARM_UP: Duration = Duration::from_secs(4);

/// What a load does to the znode at a path.
type Load = fn(&str) -> Request;

/// A proxy that is running.
struct Proxy {
    process: Process,
    port: Port,
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    // The faster the server, the more a proxy's own cost shows.
    let zookeeper = Ensemble::builder().jvm_flag("-XX:TieredStopAtLevel=4").start();
    let zookeeper = zookeeper.context("ZooKeeper is not installed")?;
    let (member, folder) = (zookeeper.member_address(0), tempfile::tempdir()?);
    let mut direct = Bare::connect(member)?;
    for connection in 0..CONNECTIONS {
        direct.call(&Request::create(&path(connection), VALUE_BYTES))?;
    }

    let weir = Proxy::weir(member, folder.path())?;
    refuse_100_mb(report, &weir)?;
    let haproxy = Proxy::haproxy(member, folder.path())?;
    compare(report, "reads", Request::get, &weir, &haproxy)?;
    compare(report, "writes", |path| Request::set(path, VALUE_BYTES), &weir, &haproxy)
}

fn refuse_100_mb(report: &mut Report, weir: &Proxy) -> Result<()> {
    let mut client = Bare::connect(weir.port.address())?;
    // The first refusal pages in its code.
    client.set_huge(&path(0), 2_000_000, || {})?;
    // Forgets the peak of starting up, which would hide a rise.
    std::fs::write(format!("/proc/{}/clear_refs", weir.process.0.id()), "5")?;
    let (before, start) = (peak_bytes(&weir.process)?, Instant::now());
    let reply = client.set_huge(&path(0), 100_000_000, || {})?;
    let (took, after) = (start.elapsed(), peak_bytes(&weir.process)?);
    ensure!(reply.code == -8, "100 MB got code {}", reply.code);
    ensure!(client.call(&Request::get(&path(0)))?.code == 0, "the session did not live");

    report.figure("refusing 100 MB", format_args!("{took:.0?}, from {before} bytes resident"));
    let growth = after.saturating_sub(before) as f64 / 1e6;
    report.at_most("MB by which peak memory rose meanwhile", growth, 1.0);
    Ok(())
}

fn compare(
    report: &mut Report,
    what: &str,
    load: Load,
    weir: &Proxy,
    haproxy: &Proxy,
) -> Result<()> {
    weir.measure(load, WARM_UP)?;
    haproxy.measure(load, WARM_UP)?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        let mut turns = [(weir, &mut ours), (haproxy, &mut theirs)];
        turns.rotate_left(round % 2);
        for (proxy, rounds) in turns {
            rounds.push(proxy.measure(load, ROUND)?);
        }
    }
    for (name, rounds) in [("HAProxy", &theirs), ("Weir", &ours)] {
        let (rates, costs): (Vec<_>, Vec<_>) = rounds.iter().copied().unzip();
        let (rate, cost) = (median(rates), median(costs));
        report.figure(
            &format!("pipelined {what} through {name}"),
            format_args!("{rate:.0} a second, {cost:.2} µs of its CPU each"),
        );
    }
    let ratios =
        ours.iter().zip(&theirs).map(|(ours, theirs)| (ours.0 / theirs.0, ours.1 / theirs.1));
    let (rates, costs) = ratios.unzip();
    report.at_least(&format!("{what}, Weir over HAProxy"), median(rates), 0.9);
    report.at_most(&format!("CPU for each of the {what}, Weir over HAProxy"), median(costs), 1.0);
    Ok(())
}

impl Proxy {
    /// With every guard on.
    fn weir(member: SocketAddr, folder: &Path) -> Result<Self> {
        let port = Port::claim();
        let mut weir = Command::new(weir_binary()?);
        weir.args(["run", "--listen", "127.0.0.1:0", "--zookeeper", "none"]);
        weir.arg("--state-dir").arg(folder.join("state")).arg("--data-dir").arg(folder);
        weir.args(["--set", &format!("weir.proxy.routes={}={member}", port.address())]);
        weir.args(["--set", "weir.zookeeper.max-request=1048575"]);
        weir.args(["--set", "weir.zookeeper.max-reply=1048575"]);
        Self::start(weir, port)
    }

    fn haproxy(member: SocketAddr, folder: &Path) -> Result<Self> {
        let (port, config) = (Port::claim(), folder.join("haproxy.cfg"));
        let timeouts = "  timeout connect 10s\n  timeout client 10m\n  timeout server 10m";
        let listen = format!("  bind {}\n  server member {member}", port.address());
        let text =
            format!("global\n  maxconn 64\nlisten zookeeper\n  mode tcp\n{timeouts}\n{listen}\n");
        std::fs::write(&config, text)?;
        let debian = Path::new("/usr/sbin/haproxy");
        let mut haproxy = Command::new(if debian.exists() { debian } else { Path::new("haproxy") });
        haproxy.arg("-db").arg("-f").arg(config);
        Self::start(haproxy, port)
    }

    fn start(mut command: Command, port: Port) -> Result<Self> {
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = Process(process.with_context(|| format!("cannot start {command:?}"))?);
        let start = Instant::now();
        while Bare::connect(port.address()).is_err() {
            ensure!(start.elapsed() < Duration::from_secs(60), "{command:?} does not serve");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { process, port })
    }

    /// Requests a second, and microseconds of the proxy's CPU for each.
    fn measure(&self, load: Load, length: Duration) -> Result<(f64, f64)> {
        let clients = (0..CONNECTIONS).map(|_| Bare::connect(self.port.address()));
        let clients: Vec<_> = clients.collect::<Result<_, _>>()?;
        let (cpu, start) = (cpu_time(&self.process)?, Instant::now());
        let answered = std::thread::scope(|scope| {
            let spawn = |(connection, client)| {
                scope.spawn(move || pipeline(client, &load(&path(connection)), start + length))
            };
            let running: Vec<_> = clients.into_iter().enumerate().map(spawn).collect();
            let join = |thread: std::thread::ScopedJoinHandle<'_, _>| {
                thread.join().map_err(|_| anyhow!("a client panicked"))?
            };
            running.into_iter().map(join).sum::<Result<usize>>()
        })? as f64;
        let seconds = start.elapsed().as_secs_f64();
        let cpu = cpu_time(&self.process)?.saturating_sub(cpu);
        Ok((answered / seconds, cpu.as_secs_f64() * 1e6 / answered))
    }
}

/// Gives how many requests succeeded.
fn pipeline(mut client: Bare, request: &Request, until: Instant) -> Result<usize> {
    let batch = request.frame().repeat(BATCH);
    client.socket().write_all(&batch)?;
    let mut answered = 0;
    loop {
        let goes_on = Instant::now() < until;
        if goes_on {
            client.socket().write_all(&batch)?;
        }
        for _ in 0..BATCH {
            let code = client.receive()?.code;
            ensure!(code == 0, "a request failed with {code}");
        }
        answered += BATCH;
        if !goes_on {
            return Ok(answered);
        }
    }
}

fn path(connection: usize) -> String {
    format!("/bench-{connection}")
}
