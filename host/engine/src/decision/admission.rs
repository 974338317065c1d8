//! The `admission` decision. `wit/admission.wit` documents its types.

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

use super::{Decision, DecisionKind, Gist, OnFault, check_message};

pub enum Admission {}

impl Decision for Admission {
    type Input = Input;
    type Answer = Ruling;

    const KIND: DecisionKind = DecisionKind::Admission;
    const ON_FAULT: OnFault = OnFault::Abstain;
    const BUILTIN: &'static [u8] = include_bytes!("../../builtin/admission.wasm");

    fn trials() -> Vec<Input> {
        let server = Server { id: "1".into(), memory_bytes: Some(32 << 30), ..Server::default() };
        let create = |kind| {
            let (name, database) = ("trial.table".into(), "trial".into());
            Request::Create(Creation { name, database, kind, buckets: 16 })
        };
        let lead = Request::Lead(Leadership { candidate: server.clone(), ..Leadership::default() });
        let busy =
            [Request::Capacity, create(Kind::Kv), create(Kind::Log), lead].map(|request| Input {
                request,
                servers: vec![server.clone(), Server { id: "2".into(), ..Server::default() }],
                in_use: 100,
                databases: vec![Database { name: "trial".into(), in_use: 100 }],
                ..Input::default()
            });
        let serverless = Input { request: create(Kind::Kv), ..Input::default() };
        busy.into_iter().chain([serverless]).collect()
    }

    fn check(_: &Input, ruling: &Ruling) -> Result<(), String> {
        match &ruling.verdict {
            Verdict::Reject(rejection) => check_message(&rejection.message),
            Verdict::Allow => Ok(()),
        }
    }

    fn elements(input: &Input) -> usize {
        input.servers.len() + input.databases.len()
    }

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        let cause = |ruling: &Ruling| match &ruling.verdict {
            Verdict::Allow => None,
            Verdict::Reject(rejection) => Some(rejection.cause),
        };
        cause(one) == cause(other) && one.capacity == other.capacity
    }

    /// Status asks for the capacity every second or two.
    fn gist(input: &Input, ruling: &Ruling) -> Option<Gist> {
        (input.request == Request::Capacity).then(|| Gist::of((), (input.in_use, ruling.capacity)))
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ComponentType, Lower,
)]
#[component(enum)]
#[repr(u8)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    #[component(name = "kv")]
    Kv,
    #[component(name = "log")]
    Log,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Creation {
    pub name: String,
    pub database: String,
    pub kind: Kind,
    pub buckets: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Leadership {
    pub candidate: Server,
    pub kind: Kind,
    #[component(name = "refused-ms-ago")]
    pub refused_ms_ago: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(variant)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    #[default]
    #[component(name = "capacity")]
    Capacity,
    #[component(name = "create")]
    Create(Creation),
    #[component(name = "lead")]
    Lead(Leadership),
}

/// A live server. Status shows it as the policy sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// Its id.
    pub id: String,
    /// Its rack, if it gives one.
    pub rack: Option<String>,
    /// The memory that it advertises.
    #[component(name = "memory-bytes")]
    pub memory_bytes: Option<u64>,
    /// The processor cores that it advertises.
    #[component(name = "cpu-cores")]
    pub cpu_cores: Option<f64>,
    /// The usage of its fullest disk, if a Weir host reports it.
    #[component(name = "disk-usage-ratio")]
    pub disk_usage_ratio: Option<f64>,
    /// Whether it refuses client writes.
    #[component(name = "disk-locked")]
    pub disk_locked: bool,
    /// Whether it is tagged as temporarily offline.
    #[component(name = "temporarily-offline")]
    pub temporarily_offline: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Database {
    pub name: String,
    #[component(name = "in-use")]
    pub in_use: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub request: Request,
    pub servers: Vec<Server>,
    #[component(name = "in-use")]
    pub in_use: u64,
    pub reserved: u64,
    pub databases: Vec<Database>,
    #[component(name = "unix-ms")]
    pub unix_ms: u64,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ComponentType, Lift,
)]
#[component(enum)]
#[repr(u8)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    #[component(name = "capacity")]
    Capacity,
    #[component(name = "disk-locked")]
    DiskLocked,
    #[component(name = "later")]
    Later,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Rejection {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(variant)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    #[component(name = "allow")]
    Allow,
    #[component(name = "reject")]
    Reject(Rejection),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Ruling {
    pub verdict: Verdict,
    pub capacity: Option<u64>,
}
