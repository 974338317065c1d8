//! The file, its operators and their subtasks, as each format version lays them out.

use std::cmp::Reverse;

use super::error::{Cause, ReadError, Result};
use super::source::Source;
use super::states::States;
use super::{Bounds, Operator, Report, handles, properties};

const MAGIC: [u8; 4] = [0x49, 0x60, 0x67, 0x2d];
const MASTER_MAGIC: u32 = 0xc96b_1696;
const HEADER_BYTES: u64 = 24;
const MAX_OPERATORS: usize = 50_000;

pub(super) fn file(source: &mut Source) -> Result<Report> {
    let version = version(source)?;
    let id = source.i64()?;
    let checkpoint_id = id.try_into().map_err(|_| ReadError::invalid("checkpoint id", id, 8))?;
    let mut report =
        Report { version, checkpoint_id, header_bytes: HEADER_BYTES, ..Report::default() };

    report.master_states = source.count(9)?;
    for _ in 0..report.master_states {
        report.master_bytes += master_state(source)?;
    }

    let operators = source.count(28)?;
    if operators > MAX_OPERATORS as u64 {
        return Err(ReadError::past_limit("operators", MAX_OPERATORS, source.offset() - 4));
    }
    let mut states = States::default();
    for _ in 0..operators {
        report.operators.push(operator(source, version, &mut states)?);
    }
    report.operators.sort_by_key(|operator| Reverse(operator.bytes));

    if version >= 4 {
        let start = source.offset();
        report.kind = properties::read(source)?;
        report.properties_bytes = source.offset() - start;
    }
    report.trailing_bytes = source.skip_rest()?;
    report.bytes = source.offset();
    Ok(report)
}

fn version(source: &mut Source) -> Result<u32> {
    // Byte by byte, so that a very short file of another kind is not mistaken for a truncated one.
    for expected in MAGIC {
        if source.u8()? != expected {
            return Err(Cause::NotMetadata.into());
        }
    }
    match source.i32()? {
        version @ 2..=6 => Ok(version.unsigned_abs()),
        1 => Err(Cause::Version1.into()),
        7 => Err(Cause::Version7.into()),
        other => Err(Cause::UnknownVersion(other).into()),
    }
}

fn master_state(source: &mut Source) -> Result<u64> {
    let start = source.offset();
    let magic = u32::from_be_bytes(source.array()?);
    if magic != MASTER_MAGIC {
        return Err(ReadError::invalid("master state marker", magic, start));
    }
    if source.skip_list(1)? == 0 {
        return Err(ReadError::invalid("master state length", 0, start + 4));
    }
    Ok(source.offset() - start)
}

fn operator(source: &mut Source, version: u32, states: &mut States) -> Result<Operator> {
    let start = source.offset();
    let mut operator = Operator { offset: start, ..Operator::default() };
    if version >= 5 {
        operator.name = states.read_name(source)?;
        operator.uid = states.read_name(source)?;
    }
    operator.id = format!("{:032x}", u128::from_be_bytes(source.array()?));
    operator.parallelism = source.natural("parallelism")?;
    operator.max_parallelism = source.natural("maximum parallelism")?;
    if version == 2 {
        source.skip(4)?;
    } else {
        operator.coordinator = handles::coordinator(source)?;
    }

    let subtasks = source.i32()?;
    operator.fully_finished = subtasks < 0;
    if operator.fully_finished && (version == 2 || operator.coordinator.bytes > 0) {
        return Err(ReadError::invalid("subtask count", subtasks, source.offset() - 4));
    }
    operator.subtasks = subtasks.try_into().unwrap_or(0);
    for _ in 0..operator.subtasks {
        subtask(source, version, states, &mut operator)?;
    }
    operator.restore_union_bytes = operator.entries.union.lower_bytes;
    operator.restore_bytes = operator.entries.received().lower_bytes;

    operator.states = states.finish();
    operator.bytes = source.offset() - start;
    operator.overhead.bytes = operator.bytes - operator.total().bytes;
    Ok(operator)
}

/// Adds a subtask to its operator.
#[inline]
fn subtask(
    source: &mut Source,
    version: u32,
    states: &mut States,
    operator: &mut Operator,
) -> Result<()> {
    let start = source.mark();
    let index = source.i32()?;
    if version == 2 {
        source.skip(8)?;
        if source.i32()? > 0 {
            return Err(Cause::LegacyState { offset: source.offset() - 4 }.into());
        }
    } else if index < 0 {
        operator.finished_subtasks += 1;
        return Ok(());
    }
    let entries = &mut operator.entries;
    let mut union = Bounds::default();
    for raw in [false, true] {
        let handle = states.read_handle(source, raw)?;
        operator.overhead.add(handle.header);
        entries.beside_split.add(handle.beside_split);
        union += handle.union;
    }
    let keyed_start = source.mark();
    for _managed_then_raw in 0..2 {
        operator.keyed.add(handles::keyed(source)?);
    }
    let channels_start = source.mark();
    entries.keyed.add(channels_start - keyed_start);
    if version >= 3 {
        operator.channel.add(handles::channels(source, version)?);
    }
    if operator.channel.bytes > 0 {
        entries.channels += source.mark() - channels_start;
    }
    let whole = source.mark() - start;
    entries.union += union;
    entries.largest = entries.largest.max(whole);
    entries.largest_without_union = entries.largest_without_union.max(whole - union);
    Ok(())
}
