//! The message for operators: the size, the limit, which limit it is, and the fix.

use weir_sdk::metadata::{Input, Occasion};

use crate::flink::Message;
use crate::gauge::Gauge;
use crate::split::{MAX_BATCHES, Obstacle};
use crate::union::Multiplying;

pub fn over(input: &Input, gauge: &Gauge, multiplying: Option<Multiplying>) -> String {
    let fix = match multiplying {
        Some(state) => format!("Its {}. {UNION_FIX}", history(&state)),
        None => fix(input),
    };
    fitted(format!("{} {}. {fix}", subject(input, gauge), excess(gauge)))
}

pub fn unsplittable(input: &Input, whole: &Gauge, obstacle: &Obstacle) -> String {
    fitted(match obstacle {
        Obstacle::Item { run, gauge } => format!(
            "an item in run {run} of {} has {}. An item is never cut: make it smaller",
            name(input),
            excess(gauge),
        ),
        Obstacle::TooManyBatches => format!(
            "{} {}. It would take more than {MAX_BATCHES} batches: ask about a part at a time",
            subject(input, whole),
            excess(whole),
        ),
    })
}

pub fn nearing(input: &Input, gauge: &Gauge, soonest: Option<(u64, Gauge)>) -> String {
    let forecast = soonest.map_or_else(String::new, |(ms, first)| {
        let limit = match first.limit == gauge.limit {
            true => "it",
            false => short(&first.limit.setting),
        };
        format!(", and at its present growth will meet {limit} in {}", duration(ms))
    });
    fitted(format!(
        "{} {} {}, {}% of {}{forecast}. {}",
        subject(input, gauge),
        gauge.size,
        gauge.unit,
        gauge.size.saturating_mul(100) / gauge.limit.value.max(1),
        limit(gauge),
        fix(input),
    ))
}

pub fn may_not_fit(input: &Input, largest: &Message, ms_to_limit: Option<u64>) -> String {
    let gauge = Gauge::of_restore(largest.restore);
    let forecast = ms_to_limit.map_or_else(String::new, |ms| {
        format!(", and at its present growth will meet a limit in {}", duration(ms))
    });
    fitted(format!(
        "{} at least {} bytes. With its chained operators and its code the message can have {}, so \
         it may not fit {}{forecast}. {}",
        subject(input, &gauge),
        gauge.size,
        largest.upper_bytes,
        limit(&gauge),
        fix(input),
    ))
}

pub fn multiplying(input: &Input, state: &Multiplying) -> String {
    let limit = input.restore.as_ref().map_or(0, |restore| restore.limit.value);
    let is_acknowledgement = Message::of(input).is_some_and(|it| it.is_acknowledgement);
    let forecast = match state.restores_left(input) {
        None => String::new(),
        Some(0) if is_acknowledgement => format!(
            ". If each subtask keeps it all at the next restore, no checkpoint will complete: its \
             acknowledgement will pass {limit} bytes"
        ),
        Some(0) => format!(". The next restore may not fit {limit} bytes"),
        Some(1) => {
            format!(". After one more such leap, what a subtask receives may pass {limit} bytes")
        }
        Some(restores) => {
            format!(
                ". In about {restores} restores, what a subtask receives will pass {limit} bytes"
            )
        }
    };
    let (name, history) = (name(input), history(state));
    fitted(format!("{name} has {} bytes, and its {history}{forecast}. {UNION_FIX}", input.bytes))
}

pub fn large(input: &Input) -> String {
    let subject = name(input);
    fitted(format!(
        "{subject} has {} bytes: valid, but slow to restore. {}",
        input.bytes,
        fix(input)
    ))
}

fn history(Multiplying { part, first, middle, .. }: &Multiplying) -> String {
    let growth = match first {
        Some(first) => format!("multiplies with each restore: {first}, {middle}, then"),
        None => format!("has leapt from {middle} to"),
    };
    let (name, owner) = (short(&part.name), short(&part.owner));
    format!("union state `{name}` of `{owner}` {growth} {} elements", part.records)
}

const UNION_FIX: &str = "Make each subtask keep only its own elements, or use split list state. \
    `weir flink drop-state --help` says how to drop the state";

fn name(input: &Input) -> String {
    let (name, target) = (tail(&input.name), short(&input.target));
    let atomic = if input.atomic { "atomic " } else { "" };
    match input.occasion {
        Occasion::Commit if name.is_empty() => format!("the {atomic}commit to `{target}`"),
        Occasion::Commit => format!("the {atomic}commit `{name}` to `{target}`"),
        Occasion::ZnodeWrite => format!("the write to `{name}`"),
        Occasion::Artifact => format!("`{name}`"),
    }
}

fn subject(input: &Input, gauge: &Gauge) -> String {
    match gauge.receiver {
        Some(owner) if Message::of(input).is_some_and(|it| it.is_acknowledgement) => {
            format!(
                "after a restore of {}, a subtask of `{}` acknowledges",
                name(input),
                short(owner)
            )
        }
        Some(owner) => format!("restoring {} sends a subtask of `{}`", name(input), short(owner)),
        None => name(input) + " has",
    }
}

fn excess(gauge: &Gauge) -> String {
    let over = gauge.size.saturating_sub(gauge.limit.value);
    format!("{} {}, {over} over {}", gauge.size, gauge.unit, limit(gauge))
}

fn limit(gauge: &Gauge) -> String {
    format!("the limit of {} ({})", gauge.limit.value, short(&gauge.limit.setting))
}

fn fix(input: &Input) -> String {
    match (input.occasion, input.parts.as_slice()) {
        (Occasion::Commit, _) if input.atomic => "It cannot be split without losing data: have \
            its writer put less in one commit, or raise the server's limit and then Weir's"
            .into(),
        (Occasion::Commit, _) => "Send it in smaller batches".into(),
        (Occasion::ZnodeWrite, [largest, _, ..]) => format!(
            "Send fewer operations in one multi (the largest, on `{}`, has {} bytes), {RAISE_JUTE}",
            tail(&largest.name),
            largest.bytes,
        ),
        (Occasion::ZnodeWrite, _) => format!("Store less in the znode, {RAISE_JUTE}"),
        (Occasion::Artifact, [largest, ..]) => format!(
            "Shrink its largest part, {} state `{}` of `{}` ({} bytes); `weir flink inspect FILE` says how",
            short(&largest.kind),
            short(&largest.name),
            short(&largest.owner),
            largest.bytes,
        ),
        (Occasion::Artifact, []) => "`weir flink inspect FILE` shows what to shrink".into(),
    }
}

const RAISE_JUTE: &str = "or raise jute.maxbuffer on every server and client and then in Weir";

fn duration(ms: u64) -> String {
    match ms / 1000 {
        0 => "under a second".into(),
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Foreign text is cut, so that it cannot push the figures or the fix out of a message.
fn short(text: &str) -> &str {
    text.get(..text.floor_char_boundary(96)).unwrap_or(text)
}

/// A path keeps its end, which says the most.
fn tail(path: &str) -> String {
    match path.len().checked_sub(200) {
        None | Some(0) => path.into(),
        Some(cut) => ["…", path.get(path.ceil_char_boundary(cut)..).unwrap_or("")].concat(),
    }
}

/// The host refuses a message of more than 1,024 bytes.
fn fitted(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(1024));
    message
}
