//! The `write` decision. `wit/write.wit` documents its types.

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

use super::{Decision, DecisionKind, Gist, OnFault, check_message};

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

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        matches!((&one.verdict, &other.verdict), (Verdict::Reject(_), Verdict::Reject(_)))
            || one.verdict == other.verdict
    }

    /// A sample is like the last until a volume moves into another thousandth of its size.
    fn gist(input: &Input, ruling: &Ruling) -> Option<Gist> {
        let coarse = |volume: &Volume| {
            let bytes = volume.available_bytes / (volume.total_bytes / 1000).max(1);
            let inodes = volume.available_inodes / (volume.total_inodes / 1000).max(1);
            (volume.stale, volume.read_only, volume.total_bytes, bytes, inodes)
        };
        let volumes: Vec<_> = input.volumes.iter().map(coarse).collect();
        // Beside Kafka, each volume is a question of its own.
        let subject = (&input.class, input.volumes.first().map(|volume| &volume.dirs));
        Some(Gist::of(subject, (std::mem::discriminant(&ruling.verdict), volumes)))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Volume {
    pub device: String,
    pub dirs: Vec<String>,
    #[component(name = "total-bytes")]
    pub total_bytes: u64,
    #[component(name = "available-bytes")]
    pub available_bytes: u64,
    #[component(name = "free-bytes")]
    pub free_bytes: u64,
    #[component(name = "total-inodes")]
    pub total_inodes: u64,
    #[component(name = "available-inodes")]
    pub available_inodes: u64,
    #[component(name = "read-only")]
    pub read_only: bool,
    #[component(name = "fill-rate")]
    pub fill_rate: f64,
    #[component(name = "sample-age-ms")]
    pub sample_age_ms: u64,
    pub stale: bool,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ComponentType, Lift, Lower,
)]
#[component(enum)]
#[repr(u8)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    #[component(name = "space")]
    Space,
    #[component(name = "inodes")]
    Inodes,
    #[component(name = "read-only")]
    ReadOnly,
    #[component(name = "other")]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Rejection {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift, Lower)]
#[component(variant)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    #[component(name = "allow")]
    Allow,
    #[component(name = "throttle")]
    Throttle(u64),
    #[component(name = "reject")]
    Reject(Rejection),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    #[component(name = "server-id")]
    pub server_id: String,
    pub class: String,
    pub volumes: Vec<Volume>,
    pub last: Verdict,
    #[component(name = "last-age-ms")]
    pub last_age_ms: Option<u64>,
    #[component(name = "unix-ms")]
    pub unix_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Ruling {
    pub verdict: Verdict,
    #[component(name = "next-sample-ms")]
    pub next_sample_ms: u64,
}
