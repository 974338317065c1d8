//! The `write` decision. `wit/write.wit` documents its types.

use super::wit::{cases, records};
use super::{Decision, DecisionKind, DedupKey, OnFault, Seed, check_message};
use crate::call::Requests;

pub enum Write {}

impl Decision for Write {
    type Input = Input;
    type Answer = Ruling;

    const KIND: DecisionKind = DecisionKind::Write;
    const ON_FAULT: OnFault = OnFault::FallBack;
    const BUILTIN: &'static [u8] = include_bytes!("../../builtin/write.wasm");

    fn trials() -> Vec<Input> {
        let locked = Verdict::Reject(Rejection { cause: Cause::Space, message: "locked".into() });
        let volume = |percent_free: u64| Volume {
            device: "/dev/trial".into(),
            dirs: vec!["/trial".into()],
            total_bytes: 100 << 30,
            available_bytes: percent_free << 30,
            free_bytes: percent_free << 30,
            total_inodes: 1 << 20,
            available_inodes: 1 << 19,
            ..Volume::default()
        };
        let unseen = Volume { dirs: vec!["/unseen".into()], stale: true, ..Volume::default() };
        [
            (vec![volume(60)], Verdict::Allow),
            (vec![volume(60), volume(10)], Verdict::Throttle(1 << 20)),
            (vec![volume(0)], locked.clone()),
            (vec![unseen], locked),
        ]
        .into_iter()
        .map(|(volumes, last)| Input { class: "client".into(), volumes, last, ..Input::default() })
        .collect()
    }

    fn check(_: &Input, ruling: &Ruling) -> Result<(), String> {
        match &ruling.verdict {
            Verdict::Throttle(0) => Err("it throttles to 0 bytes a second: reject instead".into()),
            Verdict::Reject(rejection) => check_message(&rejection.message),
            Verdict::Allow | Verdict::Throttle(_) => Ok(()),
        }
    }

    fn elements(input: &Input) -> usize {
        input.volumes.len()
    }

    fn seed(input: &Input) -> Seed {
        Seed::of(input.unix_ms, &input.class)
    }

    fn check_requests(input: &Input, requests: &Requests) -> Result<(), String> {
        let volumes = input.volumes.len();
        match requests.limits.iter().find(|stated| stated.volume as usize >= volumes) {
            Some(stated) => {
                Err(format!("it states a limit for volume {} of {volumes}", stated.volume))
            }
            None => Ok(()),
        }
    }

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        matches!((&one.verdict, &other.verdict), (Verdict::Reject(_), Verdict::Reject(_)))
            || one.verdict == other.verdict
    }

    /// A sample repeats the last until a volume moves into another thousandth of its size.
    fn dedup_key(input: &Input, ruling: &Ruling) -> Option<DedupKey> {
        let coarse = |volume: &Volume| {
            let bytes = volume.available_bytes / (volume.total_bytes / 1000).max(1);
            let inodes = volume.available_inodes / (volume.total_inodes / 1000).max(1);
            (volume.stale, volume.read_only, volume.total_bytes, bytes, inodes)
        };
        let volumes: Vec<_> = input.volumes.iter().map(coarse).collect();
        // Beside Kafka, each volume is decided separately.
        let subject = (&input.class, input.volumes.first().map(|volume| &volume.dirs));
        Some(DedupKey::of(subject, (std::mem::discriminant(&ruling.verdict), volumes)))
    }
}

records! {
    Volume: Lower {
        device: String,
        dirs: Vec<String>,
        total_bytes as "total-bytes": u64,
        available_bytes as "available-bytes": u64,
        free_bytes as "free-bytes": u64,
        total_inodes as "total-inodes": u64,
        available_inodes as "available-inodes": u64,
        read_only as "read-only": bool,
        fill_rate as "fill-rate": f64,
        sample_age_ms as "sample-age-ms": u64,
        stale: bool,
    }

    Rejection: Lift, Lower {
        cause: Cause,
        message: String,
    }

    Input: Lower {
        server_id as "server-id": String,
        class: String,
        volumes: Vec<Volume>,
        last: Verdict,
        last_age_ms as "last-age-ms": Option<u64>,
        unix_ms as "unix-ms": u64,
    }

    Ruling: Lift {
        verdict: Verdict,
        next_sample_ms as "next-sample-ms": u64,
    }
}

cases!(enum Cause: Lift, Lower {
    Space as "space",
    Inodes as "inodes",
    ReadOnly as "read-only",
    Other as "other",
});

cases!(variant Verdict: Lift, Lower {
    Allow as "allow",
    Throttle(u64) as "throttle",
    Reject(Rejection) as "reject",
});
