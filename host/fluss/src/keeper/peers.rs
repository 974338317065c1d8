//! The other keepers. Any of them may be the one that is set up as the operator meant, so the leader
//! makes only a trim that all of them would make. It does no I/O.

use weir_base::text::quoted;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;

use crate::laketable::LakeTable;
use crate::trim::election::Candidate;
use crate::trim::table_plan::{self, TablePlan};

/// One for each way of planning that is not this host's.
pub(super) struct Peers(Vec<Peer>);

struct Peer {
    /// How an alert names it.
    title: String,
    /// Or why this host cannot plan as it does.
    planner: Result<(Policy<Retention>, Candidate), &'static str>,
}

impl Peers {
    /// It blocks while the policies are configured.
    pub(super) fn new(
        policy: &Policy<Retention>,
        own: &Candidate,
        others: Vec<Option<Candidate>>,
    ) -> Self {
        let mut seen = vec![Some(Candidate { name: None, ..own.clone() })];
        let mut peers = Vec::new();
        for mut other in others {
            let name = other.as_mut().and_then(|it| it.name.take());
            if !seen.contains(&other) {
                seen.push(other.clone());
                let title =
                    name.map_or("an older Weir".into(), |it| format!("host {}", quoted(&it)));
                peers.push(Peer { title, planner: planner(policy, own, other) });
            }
        }
        Self(peers)
    }

    /// Why this plan must not be written, if a peer would keep an entry that it drops. `path` is the
    /// node's, with any chroot.
    pub(super) fn objection(&self, own: &TablePlan, path: &str) -> Option<String> {
        let dropped = own.to_trim()?.plan.dropped();
        let lake = own.lake.iter().flatten().next().copied();
        self.0.iter().find_map(|Peer { title, planner }| {
            let (policy, candidate) = match planner {
                Ok(planner) => planner,
                Err(why) => return Some(format!("the keeper on {title} {why}")),
            };
            let table = LakeTable::parse(&own.node.data).ok()?;
            let budget = candidate.limits.budget(path);
            let lake = lake.filter(|_| candidate.reads_lake);
            let plan = table_plan::plan(policy, own.table_id, &table, budget, lake).ok()?;
            let kept = dropped.iter().filter(|&&position| !plan.drops(position)).count();
            let count = dropped.len();
            (kept > 0)
                .then(|| format!("the keeper on {title} would keep {kept} of {count} entries"))
        })
    }
}

fn planner(
    policy: &Policy<Retention>,
    own: &Candidate,
    other: Option<Candidate>,
) -> Result<(Policy<Retention>, Candidate), &'static str> {
    let other = other.ok_or("has a znode that this release cannot read")?;
    if other.reads_lake && !own.reads_lake {
        return Err("reads the lake's warehouse, and this one does not");
    }
    let variant = policy.variant(&other.policy_sha256, &other.policy_settings);
    Ok((variant.ok_or("has another `retention` module")?, other))
}
