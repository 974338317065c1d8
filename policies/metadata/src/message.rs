//! The message for operators: the size, the limit, which limit it is, and the fix.

use weir_sdk::metadata::{Input, Occasion};

use crate::Multiplying;
use crate::gauge::Gauge;
use crate::split::{MAX_BATCHES, Obstacle};

pub fn over(input: &Input, gauge: &Gauge, multiplying: Option<Multiplying>) -> String {
    let fix = match multiplying {
        Some(state) => format!("Its {}. {UNION_MEND}", history(&state)),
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

pub fn multiplying(input: &Input, state: &Multiplying) -> String {
    let forecast = restores_left(input, state).map_or_else(String::new, |(restores, limit)| {
        let unit = if restores == 1 { "restore" } else { "restores" };
        format!(". In about {restores} {unit}, what a subtask receives will pass {limit} bytes")
    });
    let (name, history) = (name(input), history(state));
    fitted(format!("{name} has {} bytes, and its {history}{forecast}. {UNION_MEND}", input.bytes))
}

pub fn large(input: &Input) -> String {
    let subject = name(input);
    fitted(format!(
        "{subject} has {} bytes: valid, but slow to restore. {}",
        input.bytes,
        fix(input)
    ))
}

fn history(Multiplying { part, first, middle }: &Multiplying) -> String {
    format!(
        "union state `{}` of `{}` multiplies with each restore: {first}, {middle}, then {} elements",
        short(&part.name),
        short(&part.owner),
        part.records,
    )
}

const UNION_MEND: &str = "Make each subtask keep only its own elements, or use split list state. \
    If a changed uid left the state behind, drop it before the next restore";

/// Every subtask receives all of a union state, so its bytes are a floor for the message.
fn restores_left(input: &Input, state: &Multiplying) -> Option<(u32, u64)> {
    let limit = input.restore.as_ref()?.limit.value;
    let factor = state.part.records as f64 / state.middle as f64;
    let mut bytes = state.part.bytes as f64;
    let restores = (1..64).find(|_| {
        bytes *= factor;
        bytes > limit as f64
    });
    Some((restores?, limit))
}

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
