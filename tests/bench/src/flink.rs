//! `weir flink inspect` against `cat` and `drop-state` against `cp`, on generated files of 3 GB in the
//! page cache, and what idle jobs cost in an object store.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir_test_support::s3::Bucket;
use weir_test_support::{Weir, repository, weir_command};

use crate::measure::{Report, median, weir_binary};

const FILE_BYTES: usize = 3_000_000_000;
const ROUNDS: usize = 5;

/// How one subtask's operator state is laid out. The file repeats it until it is large enough.
struct Shape {
    name: &'static str,
    states: usize,
    elements: usize,
    /// `None` puts the data in another file.
    inline_bytes: Option<usize>,
}

/// The ways in which a file gets this large, from the most skipping to the most parsing.
const SHAPES: [Shape; 3] = [
    Shape { name: "union offset tables", states: 1, elements: 400_000, inline_bytes: None },
    Shape { name: "20 KB inline streams", states: 3, elements: 100, inline_bytes: Some(20_000) },
    Shape { name: "1 KB inline streams", states: 3, elements: 10, inline_bytes: Some(1_000) },
];

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let weir = weir_binary()?;
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("_metadata");
    for shape in &SHAPES {
        let elements = generate(&file, shape).context("cannot write a 3 GB file")?;
        let inspect = ["flink", "inspect", "--json"];

        // This run also warms the page cache.
        let (output, peak_mb) = measured(weir_command().args(inspect).arg(&file))?;
        ensure!(counted(&output) == Some(elements), "weir miscounted the elements");

        let (mut ours, mut cats) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            cats.push(seconds(Command::new("cat").arg(&file))?);
            ours.push(seconds(Command::new(&weir).args(inspect).arg(&file))?);
        }
        let (ours, cat) = (median(ours), median(cats));
        report.figure(shape.name, format_args!("{ours:.3} s, and {cat:.3} s for cat"));
        report.at_most("time over cat's", ours / cat, 2.0);
        report.at_most("peak memory in MB", peak_mb, 64.0);
        drop_state(report, &file)?;
    }
    let bucket = Bucket::new().context("there is no S3 server")?;
    through_a_store(report, &bucket, &file)?;
    idle_jobs(report, &bucket)
}

/// One state of one operator, so that nearly all is copied. The state files do not exist.
const DROP: [&str; 6] = [
    "--operator",
    "00000000000000000000000000000032",
    "--state",
    "state-0",
    "--share-files",
    "--apply",
];

fn drop_state(report: &mut Report, file: &Path) -> Result<()> {
    let copies = tempfile::tempdir()?;
    let mut copy = Command::new("sh");
    copy.args(["-c", r#"cp --reflink=never "$0" "$1" && sync "$1" && rm "$1""#]);
    let cp = seconds(copy.arg(file).arg(copies.path().join("plain")))?;
    let start = Instant::now();
    let mut weir = weir_command();
    let (_, peak_mb) =
        measured(weir.args(["flink", "drop-state"]).args([file, copies.path()]).args(DROP))?;
    let ours = start.elapsed().as_secs_f64();
    report.figure("drop-state", format_args!("{ours:.1} s, and {cp:.1} s for cp and sync"));
    report.at_most("its peak memory in MB", peak_mb, 64.0);
    Ok(())
}

fn through_a_store(report: &mut Report, bucket: &Bucket, file: &Path) -> Result<()> {
    let (stored, copy) = (bucket.url("stored"), tempfile::tempdir()?);
    let mut upload = bucket.command();
    upload.args(["flink", "drop-state"]).arg(file).arg(&stored).args(DROP);
    report.at_most("peak memory of drop-state to S3, in MB", measured(&upload)?.1, 64.0);
    let mut download = bucket.command();
    download.args(["flink", "drop-state", &stored]).arg(copy.path());
    download.args(DROP.map(|word| if word == "state-0" { "state-1" } else { word }));
    report.at_most("and from S3", measured(&download)?.1, 64.0);
    Ok(())
}

/// A mount makes 1.8 million requests a day for as many.
fn idle_jobs(report: &mut Report, bucket: &Bucket) -> Result<()> {
    const WINDOW: Duration = Duration::from_secs(120);

    let stored = "tests/fixtures/flink/v6-flink2.3.0-rocksdb-checkpoint/_metadata";
    let metadata = fs::read(repository().join(stored))?;
    for (folder, shared_files) in [("small", 10), ("large", 1_500)] {
        for job in 0..20 {
            bucket.put(&format!("{folder}/{job:032x}/chk-1/_metadata"), &metadata);
            (0..shared_files)
                .for_each(|it| bucket.put(&format!("{folder}/{job:032x}/shared/{it}"), b""));
        }
        let weir = bucket.host(Weir::new()).set("weir.flink.dirs", bucket.url(folder)).start();
        weir.wait_for_status("the jobs", |it| it.pointer("/flink/dirs/0/jobs") == Some(&20.into()));
        let before = bucket.relay.requests().len();
        std::thread::sleep(WINDOW);
        let per_day =
            (bucket.relay.requests().len() - before) as f64 * 86_400.0 / WINDOW.as_secs_f64();
        let what = format!("requests a day for 20 idle jobs of {shared_files} shared files");
        report.at_most(&what, per_day, 180_000.0);
    }
    Ok(())
}

/// Runs it under GNU `time`, and gives its output and its peak memory in MB.
fn measured(command: &Command) -> Result<(Vec<u8>, f64)> {
    let mut timed = Command::new("time");
    timed.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
    timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = timed.output().context("cannot run GNU `time`")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "weir failed: {errors}");
    let peak_kib: f64 = errors.lines().last().unwrap_or_default().parse()?;
    Ok((output.stdout, peak_kib * 1024.0 / 1e6))
}

fn seconds(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    ensure!(command.stdout(Stdio::null()).status()?.success(), "{command:?} failed");
    Ok(start.elapsed().as_secs_f64())
}

fn counted(json: &[u8]) -> Option<u64> {
    let report: Value = serde_json::from_slice(json).ok()?;
    let mut elements = 0;
    for operator in report.get("operators")?.as_array()? {
        for state in operator.get("states")?.as_array()? {
            elements += state.get("elements")?.as_u64()?;
        }
    }
    Some(elements)
}

/// Writes a file of format version 3, and gives the elements in it.
fn generate(path: &Path, shape: &Shape) -> Result<u64> {
    const OPERATORS: usize = 100;

    let subtask = subtask(shape);
    let subtasks = FILE_BYTES.div_ceil(OPERATORS * subtask.len());
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    // The magic number, the version, checkpoint 1, and no master states.
    file.write_all(&ints(&[0x4960_672d, 3, 0, 1, 0, OPERATORS]))?;
    for id in 0..OPERATORS {
        let operator = ints(&[0, 0, 0, id, subtasks, 32_768]);
        file.write_all(&[operator, vec![0], ints(&[subtasks])].concat())?;
        for index in 0..subtasks {
            file.write_all(&ints(&[index]))?;
            file.write_all(&subtask)?;
        }
    }
    // Writeback would otherwise run beside the measurements.
    file.into_inner()?.sync_all()?;
    Ok((OPERATORS * subtasks * shape.states * shape.elements) as u64)
}

/// All of a subtask's entry but its index.
fn subtask(shape: &Shape) -> Vec<u8> {
    let mut entry = [ints(&[1]), vec![4], ints(&[shape.states])].concat();
    for state in 0..shape.states {
        entry
            .extend([string(&format!("state-{state}")), vec![1], ints(&[shape.elements])].concat());
        let offsets = (0..shape.elements).map(|element| 8 * (state * shape.elements + element));
        entry.extend(offsets.flat_map(|offset| ints(&[0, offset])));
    }
    let name = string("s3://bucket/checkpoints/chk-1/3f2b8a54-7c1d-4e0b-9a66-d41c0f5e27b9");
    entry.extend(match shape.inline_bytes {
        Some(bytes) => [vec![1], name, ints(&[bytes]), vec![0xee; bytes]].concat(),
        None => [vec![2], ints(&[0, 8 * shape.states * shape.elements]), name].concat(),
    });
    // No raw, keyed or channel state.
    entry.extend([0; 14]);
    entry
}

fn ints(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| (value as u32).to_be_bytes()).collect()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}
