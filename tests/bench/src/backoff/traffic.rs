//! What writers send to a locked server, and how closely they keep to a throttle.

use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use tokio::io::AsyncWriteExt;
use weir::Host;
use weir::write::{Paced, Verdict, WriteGate};
use weir_example_log_server::{Connection, Kind, Request, Server, Writer};

use crate::guests::Guest;
use crate::measure::Report;

const LOCK: Duration = Duration::from_secs(30);

/// The example's server is locked for 30 s, and two writers each have one record for it.
pub(super) fn during_a_lock(report: &mut Report) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let config = dir.path().join("server.yaml");
    let set_limit = |limit: f64| {
        let text = format!(
            "server.data-disk.write-limit-ratio: {limit:?}\n\
             server.data-disk.write-recover-ratio: 1e-12\n"
        );
        std::fs::write(&config, text)
    };
    set_limit(2e-12)?;
    let host = Host::builder().config_file(&config).data_dir(dir.path()).build()?;
    let gate = host.write_gate("client")?;
    ensure!(gate.check() == Verdict::Reject, "the disk did not lock");
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (address, server) = (listener.local_addr()?, Server::new(dir.path().into(), gate, None));
    thread::spawn(move || server.serve(&listener));

    let (record, client) = (vec![0; 16 << 10], Host::builder().build()?);
    let request = Request { kind: Kind::Append, bucket: 1, offset: 0, record: record.clone() };
    let mut writer = Writer::new(address, 0, client.backoff().clone());
    let backed_off = thread::spawn(move || writer.append(record).map(|_| writer.requests()));
    let (start, mut connection, mut at_once) = (Instant::now(), Connection::to(address), 0_u32);
    while start.elapsed() < LOCK {
        ensure!(connection.call(&request) == Err(70), "a write was not refused");
        at_once += 1;
    }
    set_limit(1.0)?;
    let backed_off = backed_off.join().map_err(|_| anyhow!("the writer panicked"))??;

    report.figure("requests over a 30 s lock, until acknowledged", backed_off);
    report.figure("requests of a writer that retries at once", at_once);
    report.at_least("times fewer requests", f64::from(at_once) / backed_off as f64, 100.0);
    Ok(())
}

const RATE: u64 = 4 << 20;
const BYTES: usize = 5 * RATE as usize;

/// Five seconds' worth of bytes go to files or a socket, in each of four ways.
pub(super) fn under_a_throttle(report: &mut Report) -> Result<()> {
    let dir = tempfile::tempdir()?;
    std::fs::write(dir.path().join("write.wasm"), Guest::throttling(RATE).build())?;
    let host = Host::builder().data_dir(dir.path()).policy_dir(dir.path()).build()?;
    let gate = host.write_gate("client")?;
    if gate.check() != (Verdict::Throttle { bytes_per_second: RATE }) {
        bail!("the policy does not throttle");
    }
    let mut judge = |what: &str, write: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        write()?;
        let rate = BYTES as f64 / start.elapsed().as_secs_f64();
        let off = (rate / RATE as f64 - 1.0).abs() * 100.0;
        report.at_most(&format!("percent off 4 MiB/s, {what}"), off, 5.0);
        anyhow::Ok(())
    };
    judge("256-byte writes", &|| write_file(&gate, 256, BYTES))?;
    judge("1 MiB writes", &|| write_file(&gate, 1 << 20, BYTES))?;
    judge("4 threads together", &|| {
        thread::scope(|scope| {
            let writers = [(); 4].map(|()| scope.spawn(|| write_file(&gate, 4096, BYTES / 4)));
            writers.into_iter().try_for_each(|w| w.join().map_err(|_| anyhow!("it panicked"))?)
        })
    })?;
    judge("async to a socket", &|| tokio::runtime::Runtime::new()?.block_on(write_socket(&gate)))
}

fn write_file(gate: &WriteGate, size: usize, bytes: usize) -> Result<()> {
    let (mut file, chunk) = (Paced::new(tempfile::tempfile()?, gate.clone()), vec![0; size]);
    (0..bytes / size).try_for_each(|_| file.write_all(&chunk))?;
    ensure!(file.get_ref().metadata()?.len() == bytes as u64, "bytes were lost");
    Ok(())
}

async fn write_socket(gate: &WriteGate) -> Result<()> {
    let (socket, mut far_end) = tokio::net::UnixStream::pair()?;
    let reading =
        tokio::spawn(async move { tokio::io::copy(&mut far_end, &mut tokio::io::sink()).await });
    let mut socket = Paced::new(socket, gate.clone());
    socket.write_all(&vec![0; BYTES]).await?;
    socket.shutdown().await?;
    ensure!(reading.await?? == BYTES as u64, "bytes were lost");
    Ok(())
}
