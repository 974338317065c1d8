//! `weir run` beside an OPA server: the same backoff rule over HTTP, and the time to start.
//!
//! OPA is in its fastest mode: no logs, and the `v0` route that wraps neither input nor answer. It
//! is also spared what Weir does on top, which is to draw the jitter and keep each bucket's gate.
//! A third server only reads a request and writes a fixed reply, to show what the kernel costs.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::measure::{Report, cpu_time, median, peak_bytes, weir_binary};
use crate::support::{Http, Language, Process, wait_until};

const CONNECTIONS: usize = 32;
const BUCKETS: u32 = 1000;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);
const STARTS: usize = 9;
const TIMEOUT: Duration = Duration::from_secs(60);

/// With this and an address, this program is the server that does no work.
pub(crate) const FLOOR_FLAG: &str = "--serve-floor";

#[derive(Clone, Copy)]
enum Peer {
    Weir,
    Opa,
    Floor,
}

struct Server {
    peer: Peer,
    process: Process,
    address: SocketAddr,
    /// From the start of the process until its first decision.
    start: Duration,
}

struct Load {
    per_second: f64,
    per_cpu_second: f64,
    p99_ms: f64,
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(throughput(report))?;
    runtime.block_on(start(report))?;
    runtime.block_on(python(report))
}

async fn throughput(report: &mut Report) -> Result<()> {
    let home = tempfile::tempdir()?;
    let servers = [
        Server::start(Peer::Weir, home.path()).await?,
        Server::start(Peer::Opa, home.path()).await?,
        Server::start(Peer::Floor, home.path()).await?,
    ];
    let mut loads = [Vec::new(), Vec::new(), Vec::new()];
    // They take turns, so that a noisy neighbour troubles all.
    for _ in 0..ROUNDS {
        for (server, loads) in servers.iter().zip(&mut loads) {
            loads.push(server.load().await?);
        }
    }
    let medians =
        |of: fn(&Load) -> f64| loads.each_ref().map(|l| median(l.iter().map(of).collect()));

    let [weir, opa, _] = medians(|load| load.per_second);
    compare(report, "requests a second", [weir, opa]);
    let [weir, opa, floor] = medians(|load| load.per_cpu_second);
    let ratio = compare(report, "requests a second of CPU", [weir, opa]);
    report.at_least("requests a second of server CPU, Weir / OPA", ratio, 8.0);
    report.figure("with no work at all", format_args!("{floor:.0}, {:.1} times OPA", floor / opa));
    let [weir, opa, _] = medians(|load| load.p99_ms);
    let ratio = compare(report, "p99 in ms", [weir, opa]);
    report.at_most("p99, Weir / OPA", ratio, 1.0);
    let [weir, opa, _] = servers.each_ref().map(Server::peak_mib);
    let ratio = compare(report, "peak memory in MiB", [weir?, opa?]);
    report.at_most("peak memory, Weir / OPA", ratio, 1.0);
    Ok(())
}

async fn start(report: &mut Report) -> Result<()> {
    let mut starts = [Vec::new(), Vec::new()];
    for _ in 0..STARTS {
        let home = tempfile::tempdir()?;
        for (peer, starts) in [Peer::Weir, Peer::Opa].into_iter().zip(&mut starts) {
            starts.push(Server::start(peer, home.path()).await?.start.as_secs_f64() * 1000.0);
        }
    }
    let [weir, opa] = starts.map(median);
    compare(report, "ms from a first start until the rule is answered", [weir, opa]);
    report.at_most("Weir's start, in ms", weir, 250.0);
    Ok(())
}

/// The same load, on a host that is given the `backoff` template in Python while it runs.
async fn python(report: &mut Report) -> Result<()> {
    let project = Language::Python.project("backoff").context("componentize-py is missing")?;
    let (module, home) = (project.build(), tempfile::tempdir()?);
    let weir = Server::start(Peer::Weir, home.path()).await?;
    std::fs::write(home.path().join("policies/backoff.wasm"), module)?;
    let http = Http::new(&weir.address.to_string());
    let backoff = || http.get("/v1/status").ok().pointer_mut("/policies/backoff").map(Value::take);
    wait_until("it to serve", || {
        backoff().is_some_and(|it| it.get("source") == Some(&"file".into()))
    });
    for _ in 0..ROUNDS {
        weir.load().await?;
    }
    let faults = backoff().and_then(|it| it.pointer("/faults/count")?.as_u64());
    ensure!(faults == Some(0), "the policy faulted");
    report.at_most("peak memory with a Python policy, in MiB", weir.peak_mib()?, 128.0);
    Ok(())
}

/// Answers each read with a fixed reply, on one thread, until it is killed.
pub(crate) fn serve_floor(address: SocketAddr) -> Result<()> {
    const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\n1000\n";
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::bind(address).await?;
        loop {
            let (mut stream, _) = listener.accept().await?;
            tokio::spawn(async move {
                let mut request = [0; 1024];
                while stream.read(&mut request).await? > 0 {
                    stream.write_all(REPLY).await?;
                }
                anyhow::Ok(())
            });
        }
    })
}

/// Reports both figures, and returns Weir's as a multiple of OPA's.
fn compare(report: &Report, what: &str, [weir, opa]: [f64; 2]) -> f64 {
    report.figure(what, format_args!("Weir {weir:.1}, OPA {opa:.1}"));
    weir / opa
}

impl Peer {
    fn command(self, home: &Path, address: SocketAddr) -> Result<Command> {
        let address = address.to_string();
        let mut command;
        match self {
            Self::Weir => {
                std::fs::create_dir(home.join("policies"))?;
                command = Command::new(weir_binary()?);
                command.args(["run", "--state-dir", "state", "--listen", &address]);
                command.args(["--policy-dir", "policies"]);
            }
            Self::Floor => {
                command = Command::new(std::env::current_exe()?);
                command.args([FLOOR_FLAG, &address]);
            }
            Self::Opa => {
                std::fs::write(home.join("backoff.rego"), include_str!("backoff/table.rego"))?;
                command = Command::new("opa");
                command.args(["run", "--server", "--skip-version-check", "--log-level", "error"]);
                command.arg("--optimize-store-for-read-speed");
                command.args(["--addr", &address, "backoff.rego"]);
            }
        }
        command.current_dir(home).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }

    fn backoff_request(self, bucket: u32) -> Vec<u8> {
        let attempt = bucket % 6;
        match self {
            Self::Weir | Self::Floor => {
                let bucket = format!("7/{bucket}");
                let body =
                    json!({"bucket": bucket, "error": "DISK_WRITE_LOCKED", "attempt": attempt});
                post("/v1/backoff", &body)
            }
            Self::Opa => {
                let random = f64::from(bucket) / f64::from(BUCKETS);
                let body = json!({"cause": "disk_locked", "attempt": attempt, "random": random});
                post("/v0/data/backoff/delay_ms", &body)
            }
        }
    }
}

impl Server {
    async fn start(peer: Peer, home: &Path) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = peer.command(home, address)?;
        let began = Instant::now();
        let process = command.spawn().with_context(|| format!("cannot start {command:?}"));
        let process = Process(process?);
        let mut stream = loop {
            if let Ok(stream) = TcpStream::connect(address).await {
                break stream;
            }
            ensure!(began.elapsed() < TIMEOUT, "{command:?} does not listen");
            tokio::time::sleep(Duration::from_millis(1)).await;
        };
        exchange(&mut stream, &peer.backoff_request(0), &mut Vec::new()).await?;
        Ok(Self { peer, process, address, start: began.elapsed() })
    }

    fn peak_mib(&self) -> Result<f64> {
        Ok(peak_bytes(&self.process)? as f64 / f64::from(1 << 20))
    }

    async fn load(&self) -> Result<Load> {
        let requests: Vec<_> =
            (0..BUCKETS).map(|bucket| self.peer.backoff_request(bucket)).collect();
        let (cpu_before, began) = (cpu_time(&self.process)?, Instant::now());
        let callers = (0..CONNECTIONS).map(|caller| {
            let requests = requests.iter().cycle().skip(caller * requests.len() / CONNECTIONS);
            call(self.address, requests, began + ROUND)
        });
        let mut latencies = futures_util::future::try_join_all(callers).await?.concat();
        let (cpu, elapsed) = (cpu_time(&self.process)?.saturating_sub(cpu_before), began.elapsed());
        latencies.sort();
        let p99 = latencies.get(latencies.len() * 99 / 100).context("nothing was answered")?;
        Ok(Load {
            per_second: latencies.len() as f64 / elapsed.as_secs_f64(),
            per_cpu_second: latencies.len() as f64 / cpu.as_secs_f64(),
            p99_ms: p99.as_secs_f64() * 1000.0,
        })
    }
}

/// One connection's requests, each after the answer to the last. Every answer is checked.
async fn call(
    address: SocketAddr,
    requests: impl Iterator<Item = &Vec<u8>>,
    until: Instant,
) -> Result<Vec<Duration>> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let (mut latencies, mut buffer) = (Vec::new(), Vec::with_capacity(1024));
    for request in requests.take_while(|_| Instant::now() < until) {
        let sent = Instant::now();
        let answer = exchange(&mut stream, request, &mut buffer).await?;
        latencies.push(sent.elapsed());
        let delay = answer.get("delay_ms").unwrap_or(&answer).as_u64();
        ensure!(delay.is_some_and(|ms| (800..=10_000).contains(&ms)), "a wrong answer: {answer}");
    }
    Ok(latencies)
}

fn post(path: &str, body: &Value) -> Vec<u8> {
    let body = body.to_string();
    let head = "Host: localhost\r\nContent-Type: application/json\r\nContent-Length";
    format!("POST {path} HTTP/1.1\r\n{head}: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// Both servers answer with one line of JSON, so a real HTTP client would only take their CPU.
async fn exchange(stream: &mut TcpStream, request: &[u8], buffer: &mut Vec<u8>) -> Result<Value> {
    stream.write_all(request).await?;
    buffer.clear();
    loop {
        ensure!(stream.read_buf(buffer).await? > 0, "the server hung up");
        let reply = std::str::from_utf8(buffer)?;
        if let Some((head, body)) = reply.split_once("\r\n\r\n")
            && body.ends_with('\n')
        {
            ensure!(head.starts_with("HTTP/1.1 200"), "a request failed: {reply}");
            return Ok(serde_json::from_str(body)?);
        }
    }
}
