//! The `metadata` decision. `wit/metadata.wit` documents its types.

use weir_base::headroom::Health;

use super::wit::{cases, records};
use super::{Decision, DecisionKind, DedupKey, OnFault, Seed, check_message, first_half};

pub enum Metadata {}

impl Decision for Metadata {
    type Input = Input;
    type Answer = Verdict;

    const KIND: DecisionKind = DecisionKind::Metadata;
    const ON_FAULT: OnFault = OnFault::FallBack;
    const BUILTIN: &'static [u8] = include_bytes!("../../builtin/metadata.wasm");

    fn trials() -> Vec<Input> {
        let limit = |value, setting: &str| Limit { value, setting: setting.to_owned() };
        let commit = |count: u64, atomic| Input {
            target: "kraft".into(),
            bytes: 90 * count,
            records: 2 * count,
            atomic,
            items: vec![Item { records: 2, bytes: 90, count }],
            byte_limit: Some(limit(8 << 20, "weir.metadata.kraft.max-bytes")),
            record_limit: Some(limit(10_000, "weir.metadata.kraft.max-records")),
            ..Input::default()
        };
        let znode = Input {
            occasion: Occasion::ZnodeWrite,
            target: "zookeeper".into(),
            name: "/app/config".into(),
            bytes: 900_000,
            atomic: true,
            byte_limit: Some(limit(1_048_575, "weir.zookeeper.max-request")),
            earlier: Some(Earlier { bytes: 890_000, records: 0, age_ms: 60_000 }),
            growth: Some(Growth { bytes_per_second: 160.0, records_per_second: 0.0 }),
            ..Input::default()
        };
        let checkpoint = Input {
            occasion: Occasion::Artifact,
            target: "flink".into(),
            name: "/checkpoints/chk-7/_metadata".into(),
            bytes: 17_207,
            records: 400,
            atomic: true,
            parts: vec![Part {
                name: "offsets".into(),
                owner: "source".into(),
                kind: "union".into(),
                bytes: 6_480,
                records: 400,
                parallelism: 4,
                earlier: vec![Earlier { bytes: 6_480, records: 400, age_ms: 60_000 }],
            }],
            restore: Some(Restore {
                owner: "source".into(),
                bytes: 10_000,
                limit: limit(10 << 20, "weir.flink.frame-size"),
                bytes_per_second: None,
            }),
            ..Input::default()
        };
        vec![commit(1, true), commit(19_266, true), commit(19_266, false), znode, checkpoint]
    }

    /// Allowing what exceeds a hard limit is not a fault, since a policy may leave the limits to
    /// the guard.
    fn check(input: &Input, verdict: &Verdict) -> Result<(), String> {
        match verdict {
            Verdict::Warn(Warning { message, .. }) | Verdict::Reject(message) => {
                check_message(message)
            }
            Verdict::Split(batches) if input.occasion == Occasion::Commit => {
                check_plan(input, batches)
            }
            Verdict::Allow | Verdict::Split(_) => Ok(()),
        }
    }

    /// One run can need many batches, so batches add fuel too, though far less each.
    fn elements(input: &Input) -> usize {
        let history: usize = input.parts.iter().map(|part| 1 + part.earlier.len()).sum();
        input.items.len() + history + most_batches(input) / 16
    }

    fn halved(input: &Input) -> Option<Input> {
        let items = first_half(&input.items);
        let sum = |size: fn(&Item) -> u64| {
            items
                .iter()
                .fold(0_u64, |sum, run| sum.saturating_add(size(run).saturating_mul(run.count)))
        };
        let (records, bytes) = (sum(|run| run.records), sum(|run| run.bytes));
        Some(Input { records, bytes, items, parts: first_half(&input.parts), ..input.clone() })
    }

    fn seed(input: &Input) -> Seed {
        Seed::of(input.unix_ms, &input.name)
    }

    fn agree(one: &Verdict, other: &Verdict) -> bool {
        match (one, other) {
            (Verdict::Split(one), Verdict::Split(other)) => one == other,
            _ => one.name() == other.name(),
        }
    }

    /// ZooKeeper writes come by the thousand. An allowed one repeats any other of about its size
    /// under the same top three names, and a warning repeats the last until its znode changes by 16
    /// KiB or so.
    fn dedup_key(input: &Input, verdict: &Verdict) -> Option<DedupKey> {
        match (input.occasion, verdict) {
            (Occasion::ZnodeWrite, Verdict::Allow) => {
                let parent = input.name.rsplit_once('/').unwrap_or_default().0;
                let end = parent.match_indices('/').nth(3).map_or(parent.len(), |(at, _)| at);
                Some(DedupKey::of((parent.get(..end), input.bytes.checked_ilog2()), ()))
            }
            (Occasion::ZnodeWrite, Verdict::Warn(_)) => {
                Some(DedupKey::of(&input.name, input.bytes >> 14))
            }
            _ => None,
        }
    }
}

/// The most runs of items in a commit.
pub const MAX_RUNS: usize = 100_000;
/// The most batches in a plan.
pub const MAX_BATCHES: usize = 100_000;

/// Walks the runs and the batches side by side, so the time does not depend on the counts.
fn check_plan(input: &Input, batches: &[u64]) -> Result<(), String> {
    if input.atomic {
        return Err("it splits an atomic commit".into());
    }
    if !(1..=MAX_BATCHES).contains(&batches.len()) {
        return Err(format!("its plan has {} batches, not 1 to {MAX_BATCHES}", batches.len()));
    }
    let mut runs = input.items.iter().filter(|run| run.count > 0).cloned();
    let mut current = runs.next();
    for (number, &items) in (1..).zip(batches) {
        if items == 0 {
            return Err(format!("batch {number} of its plan is empty"));
        }
        // At most 2^64 items of under 2^64 each, so these sums cannot overflow.
        let (mut wanted, mut records, mut bytes) = (items, 0_u128, 0_u128);
        while wanted > 0 {
            let run = current.as_mut().ok_or("its plan has more items than the commit")?;
            let taken = wanted.min(run.count);
            records += u128::from(taken) * u128::from(run.records);
            bytes += u128::from(taken) * u128::from(run.bytes);
            wanted -= taken;
            run.count -= taken;
            if run.count == 0 {
                current = runs.next();
            }
        }
        for (size, limit, unit) in
            [(records, &input.record_limit, "records"), (bytes, &input.byte_limit, "bytes")]
        {
            if let Some(Limit { value, .. }) = limit.as_ref().filter(|l| size > l.value.into()) {
                return Err(format!(
                    "batch {number} of its plan has {size} {unit}, and the limit is {value}"
                ));
            }
        }
    }
    current.map_or(Ok(()), |_| Err("its plan leaves items out".into()))
}

/// No plan needs more, since two neighbours that fit together could be one batch.
fn most_batches(input: &Input) -> usize {
    if input.atomic || input.items.is_empty() {
        return 0;
    }
    let full = |size: u64, limit: &Option<Limit>| {
        let times = limit.as_ref().and_then(|limit| size.checked_div(limit.value));
        times.unwrap_or(0).min(MAX_BATCHES as u64) as usize
    };
    let full = full(input.records, &input.record_limit) + full(input.bytes, &input.byte_limit);
    (2 * full + 1).min(MAX_BATCHES)
}

records! {
    Item: Lower {
        records: u64,
        bytes: u64,
        count: u64,
    }

    Limit: Lower {
        value: u64,
        setting: String,
    }

    Earlier: Lower {
        bytes: u64,
        records: u64,
        age_ms as "age-ms": u64,
    }

    Growth: Lower {
        bytes_per_second as "bytes-per-second": f64,
        records_per_second as "records-per-second": f64,
    }

    Part: Lower {
        name: String,
        owner: String,
        kind: String,
        bytes: u64,
        records: u64,
        parallelism: u32,
        earlier: Vec<Earlier>,
    }

    Restore: Lower {
        owner: String,
        bytes: u64,
        limit: Limit,
        bytes_per_second as "bytes-per-second": Option<f64>,
    }

    Input: Lower {
        occasion: Occasion,
        target: String,
        name: String,
        bytes: u64,
        records: u64,
        atomic: bool,
        items: Vec<Item>,
        byte_limit as "byte-limit": Option<Limit>,
        record_limit as "record-limit": Option<Limit>,
        earlier: Option<Earlier>,
        growth: Option<Growth>,
        parts: Vec<Part>,
        restore: Option<Restore>,
        unix_ms as "unix-ms": u64,
    }

    Warning: Lift {
        message: String,
        ms_to_limit as "ms-to-limit": Option<u64>,
    }
}

cases!(enum Occasion: Lower {
    Commit as "commit",
    ZnodeWrite as "znode-write",
    Artifact as "artifact",
});

cases!(variant Verdict: Lift {
    Allow as "allow",
    Warn(Warning) as "warn",
    Split(Vec<u64>) as "split",
    Reject(String) as "reject",
});

impl Verdict {
    /// The name in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Warn(_) => "warn",
            Self::Split(_) => "split",
            Self::Reject(_) => "reject",
        }
    }

    pub fn message(&self) -> Option<&str> {
        match self {
            Self::Warn(Warning { message, .. }) | Self::Reject(message) => Some(message),
            Self::Allow | Self::Split(_) => None,
        }
    }

    pub fn seconds_to_limit(&self) -> Option<f64> {
        let Self::Warn(warning) = self else { return None };
        warning.ms_to_limit.map(|ms| ms as f64 / 1000.0)
    }

    pub fn health(&self) -> Health {
        match self {
            Self::Allow | Self::Split(_) => Health::Ok,
            Self::Warn(_) => Health::Warning,
            Self::Reject(_) => Health::Critical,
        }
    }
}
