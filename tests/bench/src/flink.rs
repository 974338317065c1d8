//! `weir flink inspect` against `cat`, on generated files of 3 GB in the page cache.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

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
        let mut timed = Command::new("time");
        timed.args(["-f", "%M"]).arg(&weir).args(inspect).arg(&file);
        let output = timed.output().context("cannot run GNU `time`")?;
        let peak = String::from_utf8_lossy(&output.stderr);
        let peak_kib: f64 = peak.trim().parse().with_context(|| format!("weir failed: {peak}"))?;
        ensure!(counted(&output.stdout) == Some(elements), "weir miscounted the elements");

        let (mut ours, mut cats) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            cats.push(seconds(Command::new("cat").arg(&file))?);
            ours.push(seconds(Command::new(&weir).args(inspect).arg(&file))?);
        }
        let (ours, cat) = (median(ours), median(cats));
        report.figure(shape.name, format_args!("{ours:.3} s, and {cat:.3} s for cat"));
        report.at_most("time over cat's", ours / cat, 2.0);
        report.at_most("peak memory in MB", peak_kib * 1024.0 / 1e6, 64.0);
    }
    Ok(())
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
