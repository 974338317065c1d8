//! The `admission` decision. `wit/admission.wit` documents its types.

use super::wit::{cases, records};
use super::{Decision, DecisionKind, DedupKey, OnFault, Seed, check_message, first_half};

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

    fn halved(input: &Input) -> Option<Input> {
        let (servers, databases) = (first_half(&input.servers), first_half(&input.databases));
        Some(Input { servers, databases, ..input.clone() })
    }

    fn seed(input: &Input) -> Seed {
        let subject = match &input.request {
            Request::Capacity => "",
            Request::Create(creation) => &creation.name,
            Request::Lead(leadership) => &leadership.candidate.id,
        };
        Seed::of(input.unix_ms, subject)
    }

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        let cause = |ruling: &Ruling| match &ruling.verdict {
            Verdict::Allow => None,
            Verdict::Reject(rejection) => Some(rejection.cause),
        };
        cause(one) == cause(other) && one.capacity == other.capacity
    }

    /// Status asks for the capacity every second or two.
    fn dedup_key(input: &Input, ruling: &Ruling) -> Option<DedupKey> {
        (input.request == Request::Capacity)
            .then(|| DedupKey::of((), (input.in_use, ruling.capacity)))
    }
}

records! {
    Creation: Lower {
        name: String,
        database: String,
        kind: Kind,
        buckets: u64,
    }

    Leadership: Lower {
        candidate: Server,
        kind: Kind,
        refused_ms_ago as "refused-ms-ago": Option<u64>,
    }

    /// A live server. Status shows it as the policy sees it.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    Server: Lower {
        /// Its id.
        id: String,
        /// Its rack, if it gives one.
        rack: Option<String>,
        /// The memory that it advertises.
        memory_bytes as "memory-bytes": Option<u64>,
        /// The processor cores that it advertises.
        cpu_cores as "cpu-cores": Option<f64>,
        /// The usage of its fullest disk, if a Weir host reports it.
        disk_usage_ratio as "disk-usage-ratio": Option<f64>,
        /// Whether it refuses client writes.
        disk_locked as "disk-locked": bool,
        /// Whether it is tagged as temporarily offline.
        temporarily_offline as "temporarily-offline": bool,
    }

    Database: Lower {
        name: String,
        in_use as "in-use": u64,
    }

    Input: Lower {
        request: Request,
        servers: Vec<Server>,
        in_use as "in-use": u64,
        reserved: u64,
        databases: Vec<Database>,
        unix_ms as "unix-ms": u64,
    }

    Rejection: Lift {
        cause: Cause,
        message: String,
    }

    Ruling: Lift {
        verdict: Verdict,
        capacity: Option<u64>,
    }
}

cases!(enum Kind: Lower {
    Kv as "kv",
    Log as "log",
});

cases!(variant Request: Lower {
    Capacity as "capacity",
    Create(Creation) as "create",
    Lead(Leadership) as "lead",
});

cases!(enum Cause: Lift {
    Capacity as "capacity",
    DiskLocked as "disk-locked",
    Later as "later",
});

cases!(variant Verdict: Lift {
    Allow as "allow",
    Reject(Rejection) as "reject",
});
