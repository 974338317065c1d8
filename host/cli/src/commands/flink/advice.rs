//! The three known ways in which `_metadata` goes wrong, and what to do about each.

use serde::Serialize;
use weir_base::text::{printable, size};
use weir_flink::format::{Mode, Operator, Report, StatePart};

use super::growth::Growth;

/// Each case is reported for at most this many operators or states, the largest first.
const MAX_PER_CASE: usize = 3;
/// Fewer union elements than this are harmless for several restores yet.
const MANY_ELEMENTS: u64 = 1000;
/// A part this large is worth shrinking, even if it restores.
const LARGE_BYTES: u64 = 10 << 20;

#[derive(Debug, Serialize)]
pub(super) struct Advice<'a> {
    pub(super) case: Case,
    operator_id: &'a str,
    state: Option<&'a str>,
    pub(super) finding: String,
    #[serde(rename = "mend")]
    pub(super) fix: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Case {
    OverFrameSize,
    UnionGrowth,
    LargeState,
}

pub(super) fn advise<'a>(
    report: &'a Report,
    growth: Option<&Growth>,
    frame_size: u64,
) -> Vec<Advice<'a>> {
    let parts = report.parts();
    let over = report.operators.iter().filter(|operator| operator.restore_bytes > frame_size);
    let unions = parts.iter().filter(|part| is_suspect_union(part));
    let large = parts.iter().filter(|part| {
        part.share.bytes >= LARGE_BYTES
            && part.operator.restore_bytes <= frame_size
            && !is_suspect_union(part)
    });

    let mut advice: Vec<_> =
        over.take(MAX_PER_CASE).map(|operator| over_frame_size(operator, frame_size)).collect();
    advice.extend(unions.take(MAX_PER_CASE).map(|part| union_growth(part, growth, frame_size)));
    advice.extend(large.take(MAX_PER_CASE).map(large_state));
    advice
}

/// One subtask gets back only what it wrote, so nothing can multiply.
fn is_suspect_union(part: &StatePart) -> bool {
    part.state.is_some_and(|state| state.mode == Mode::Union && state.elements >= MANY_ELEMENTS)
        && part.operator.parallelism > 1
}

fn over_frame_size(operator: &Operator, frame_size: u64) -> Advice<'_> {
    let is_union = operator.restore_union_bytes > operator.restore_bytes / 2;
    let finding = format!(
        "A subtask of {} receives at least {} at restore, {} over the RPC frame size of {}{}. \
         Expect Flink 2.1 and older to fail to deploy it.",
        quoted(operator.label()),
        size(operator.restore_bytes),
        size(operator.restore_bytes - frame_size),
        size(frame_size),
        if is_union { ", mostly because of union state" } else { "" },
    );
    let lasting_fix = match is_union {
        true => "shrink the union state: more parallelism only makes it worse",
        false => "spread the state over more subtasks, or keep fewer elements",
    };
    let fix = format!(
        "To restore now, raise pekko.framesize (akka.framesize before 1.18) well above that on the \
         JobManager and every TaskManager, or restore with Flink 2.2 or later, which sends such \
         data through the blob store. Then {lasting_fix}."
    );
    Advice { case: Case::OverFrameSize, operator_id: &operator.id, state: None, finding, fix }
}

fn union_growth<'a>(part: &StatePart<'a>, growth: Option<&Growth>, frame_size: u64) -> Advice<'a> {
    let (elements, parallelism) = (part.elements(), u64::from(part.operator.parallelism));
    let state = format!("Union state {} of {}", quoted(part.name()), quoted(part.operator.label()));
    let before = growth.and_then(|growth| growth.elements_before(part)).filter(|&count| count > 0);
    let is_steady = before.is_some_and(|before| elements < before + before / 2);
    let mut finding = match before {
        Some(before) if is_steady => format!(
            "{state} did not multiply: it had {before} elements, and has {elements}. It can \
             multiply only at a restore, so it is safe if the job was restored between these two \
             files."
        ),
        Some(before) => format!(
            "{state} has multiplied by {:.1}, from {before} to {elements} elements, at a \
             parallelism of {parallelism}.",
            elements as f64 / before as f64,
        ),
        None => format!(
            "{state} has {elements} elements, and each of {parallelism} subtasks receives them all \
             at restore. If they keep what they receive, it multiplies by {parallelism} each time."
        ),
    };
    if !is_steady && part.operator.restore_bytes <= frame_size {
        // The offsets alone, which stay in `_metadata` wherever the data goes.
        let offsets =
            |restores| (8 * elements).saturating_mul(parallelism.saturating_pow(restores));
        if let Some(restores) = (1..64).find(|&restores| offsets(restores) > frame_size) {
            let unit = if restores == 1 { "restore" } else { "restores" };
            finding += &format!(
                " At a factor of {parallelism} for each restore, it passes the frame size within \
                 {restores} {unit}."
            );
        }
    }
    let fix = "Make each subtask keep only its own elements, or use split list state. State that \
        no code reads any more, as when a changed uid leaves an operator behind, is written back \
        whole: give the operator a fresh uid and restore once with --allowNonRestoredState, which \
        drops all its state, or remove it with the State Processor API. A lower inline threshold \
        does not help.";
    let operator_id = &part.operator.id;
    let state = Some(part.name());
    Advice { case: Case::UnionGrowth, operator_id, state, finding, fix: fix.into() }
}

fn large_state<'a>(part: &StatePart<'a>) -> Advice<'a> {
    let what = match part.state {
        Some(state) => format!("{} state {}", part.kind, quoted(&state.name)),
        None if part.kind == "overhead" => "overhead".to_owned(),
        None => format!("{} state", part.kind),
    };
    let finding = format!(
        "The {what} of {} takes {} of the file. It is valid, and no subtask's share passes the \
         frame size, but the JobManager holds it all in memory at each checkpoint and restore.",
        quoted(part.operator.label()),
        size(part.share.bytes),
    );
    let fix = if part.kind == "coordinator" {
        "Coordinator state is always inline. Have the source forget finished splits or files, and \
         give the JobManager heap for it."
    } else if part.share.inline_bytes > part.share.bytes / 2 {
        "Most of it is inline data: lower execution.checkpointing.data-inline-threshold \
         (state.storage.fs.memory-threshold in older versions) to move it into files, and give the \
         JobManager heap for the rest."
    } else {
        "Most of it is offsets and handles, which no setting moves out: keep fewer and larger \
         elements, or use keyed state, and give the JobManager heap for it."
    };
    let state = part.state.map(|state| state.name.as_str());
    let operator_id = &part.operator.id;
    Advice { case: Case::LargeState, operator_id, state, finding, fix: fix.into() }
}

fn quoted(name: &str) -> String {
    format!("`{}`", printable(name, 80))
}
