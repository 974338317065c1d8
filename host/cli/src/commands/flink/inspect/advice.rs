//! What to do about a snapshot. The bounds and the policy say whether anything is wrong with it.

use serde::Serialize;
use weir_base::text::{printable, size};
use weir_flink::cluster::Cluster;
use weir_flink::fit::{Fit, Messages};
use weir_flink::format::{Mode, Operator, Report, StatePart};

use crate::commands::flink::restore::Restore;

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
    MayNotFit,
    UnionGrowth,
    LargeState,
}

/// `message` is the policy's, if it warns or rejects.
pub(super) fn advise<'a>(
    report: &'a Report,
    restore: &Restore,
    cluster: &Cluster,
    message: Option<&str>,
) -> Vec<Advice<'a>> {
    let misfit = frame_size(report, restore, cluster);
    // A policy names a state in its message. Otherwise the largest part is the one to shrink.
    let parts = report.parts();
    let subject = message.and_then(|message| {
        let is_named = |part: &&StatePart| {
            [part.name(), part.operator.label()].iter().all(|name| message.contains(&quoted(name)))
        };
        parts.iter().find(is_named).or(parts.first())
    });
    let lasting = match subject {
        Some(part) if part.state.is_some_and(|it| it.mode == Mode::Union) => Some(union(part)),
        Some(part) if misfit.is_none() => Some(large_state(part)),
        _ => None,
    };
    misfit.into_iter().chain(lasting).collect()
}

fn frame_size<'a>(report: &'a Report, restore: &Restore, cluster: &Cluster) -> Option<Advice<'a>> {
    let Messages { deployment, acknowledgement } = restore.messages;
    let parallelism = Some(restore.parallelism);
    let operator = match acknowledgement.result > deployment.result {
        true if acknowledgement.result == Fit::DoesNotFit => {
            report.largest_acknowledgement(parallelism)
        }
        _ => report.largest_restore(parallelism),
    }?;
    let name = quoted(operator.label());
    let finding = match (deployment.result, acknowledgement.result) {
        (Fit::Fits, Fit::Fits) => return None,
        (Fit::DoesNotFit, _) => format!(
            "A subtask of {name} receives at least {} at restore, {} over the RPC frame size. Flink \
             fails to deploy it.",
            size(restore.bytes),
            size(deployment.size.lower_bytes - cluster.frame_size),
        ),
        (_, Fit::DoesNotFit) => format!(
            "A subtask of {name} acknowledges each checkpoint with at least {}, over the RPC frame \
             size. The job restores, but never completes a checkpoint.",
            size(acknowledgement.size.lower_bytes),
        ),
        (Fit::Fits, _) => format!(
            "A subtask of {name} receives at least {} at restore. If it keeps all that, as code that \
             only adds to union state does, or shares a task with other large operators, it cannot \
             acknowledge a checkpoint, and none completes.",
            size(restore.bytes),
        ),
        _ => format!(
            "A subtask of {name} receives at least {} at restore. Its deployment also has the job's \
             code and any operators chained to it, which the file does not show.",
            size(restore.bytes),
        ),
    };
    let case =
        if restore.result == Fit::DoesNotFit { Case::OverFrameSize } else { Case::MayNotFit };
    let fix = ways_to_fit(operator, restore, cluster);
    Some(Advice { case, operator_id: &operator.id, state: None, finding, fix })
}

fn ways_to_fit(operator: &Operator, restore: &Restore, cluster: &Cluster) -> String {
    let Messages { deployment, acknowledgement } = restore.messages;
    // A quarter more, since the allowance for the job's code grows with the frame.
    let needed = deployment.size.max(acknowledgement.size).upper_bytes / 4 * 5;
    let mut fix = format!(
        "Raise pekko.framesize (akka.framesize before 1.18) to {}b or more, on the JobManager and \
         every TaskManager.",
        needed.next_multiple_of(1 << 20),
    );
    if let Some(fitting) = restore.parallelisms() {
        fix += &format!(" Or restore at a parallelism of {fitting}.");
    }
    let largest = operator.states.first().filter(|state| state.share.bytes > operator.keyed.bytes);
    if let Some(state) = largest.filter(|state| !state.raw) {
        fix +=
            &format!(" Or, if the job can do without it, {}.", drop_command(operator, &state.name));
    }
    if !cluster.offloads_state() && deployment.result != Fit::Fits {
        fix += match acknowledgement.result {
            Fit::Fits => " Flink 2.2 and later deploy it through the blob store.",
            _ => {
                " Moving to Flink 2.2 or later is no fix by itself: it deploys the job, but a \
                subtask that keeps this much cannot acknowledge a checkpoint."
            }
        };
    }
    if cluster.version.is_none() {
        fix += " If Flink is 2.2 or later already, say so with --flink-version.";
    }
    fix
}

fn union<'a>(part: &StatePart<'a>) -> Advice<'a> {
    let parallelism = part.operator.parallelism;
    let finding = format!(
        "Union state {} of {} has {} elements, and each of {parallelism} subtasks receives them all \
         at restore. If they keep what they receive, it multiplies by {parallelism} each time.",
        quoted(part.name()),
        quoted(part.operator.label()),
        part.elements(),
    );
    let fix = format!(
        "Make each subtask keep only its own elements, or use split list state. State that no code \
         reads any more, as when a changed uid leaves an operator behind, is written back whole: {}. \
         A lower inline threshold does not help.",
        drop_command(part.operator, part.name()),
    );
    let operator_id = &part.operator.id;
    Advice { case: Case::UnionGrowth, operator_id, state: Some(part.name()), finding, fix }
}

fn drop_command(operator: &Operator, state: &str) -> String {
    let state = printable(state, 128);
    let state = shlex::try_quote(&state).unwrap_or_default();
    format!(
        "drop it with `weir flink drop-state SRC DST --operator {} --state {state}`",
        operator.id
    )
}

fn large_state<'a>(part: &StatePart<'a>) -> Advice<'a> {
    let what = match part.state {
        Some(state) => format!("{} state {}", part.kind, quoted(&state.name)),
        None if part.kind == "overhead" => "overhead".to_owned(),
        None => format!("{} state", part.kind),
    };
    let finding = format!(
        "The {what} of {} takes {} of the file. It fits the frame size, but \
         the JobManager holds it all in memory at each checkpoint and restore.",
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
