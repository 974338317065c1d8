//! This host in brief, as the other hosts see it.

use std::sync::Arc;

use weir_base::clock;
use weir_base::settings::{Layer, Pairs};
use weir_base::status_builder::overall_health;
use weir_base::text::printable;
use weir_engine::decision::DecisionKind;
use weir_engine::policy::offline::sha256;
use weir_engine::policy::status::Source;
use weir_fleet::alerts::DRIFT;
use weir_fleet::manifest::Release;
use weir_fleet::report::{HostReport, PolicyReport};
use weir_fleet::view::FleetView;
use weir_guards::admission::keys::RESERVATION_TTL;
use weir_guards::server;
use weir_zookeeper::keys::{MAX_REPLY, MAX_REQUEST, max_reply, max_request};

use crate::Host;
use crate::audit::describe_lock;
use crate::host::Parts;
use crate::status::{Headroom, Status};

/// Every host reads every report, so each list and each text in one is cut.
const MAX_LISTED: usize = 5;
const MAX_SETTINGS: usize = 32;
const MAX_CHARS: usize = 300;

/// The binary carries the reports of hosts that have no ZooKeeper.
#[doc(hidden)]
impl Host {
    pub fn fleet_report(&self) -> HostReport {
        self.parts.report()
    }

    pub fn listed_hosts(&self) -> Vec<String> {
        self.parts.context.settings.current().get(&weir_fleet::keys::HOSTS)
    }

    pub fn fleet_view(&self) -> Arc<FleetView> {
        self.parts.context.fleet.view()
    }

    pub fn on_fleet_view(&self, view: FleetView) -> Arc<FleetView> {
        self.parts.context.fleet.on_view(view, clock::now())
    }
}

impl Parts {
    pub(crate) fn report(&self) -> HostReport {
        let mut status = self.status();
        status.alerts.retain(|alert| alert.kind != DRIFT.name);
        let policies = status.policies.iter().map(|(decision, policy)| {
            let builtin = policy.source == Source::Builtin;
            (decision.name().to_owned(), PolicyReport { sha256: policy.sha256.clone(), builtin })
        });
        let agents = status.agents.iter().map(|it| format!("{}: {}", it.name, it.words.state));
        HostReport {
            hostname: server::hostname(),
            started: Some(status.started),
            weir_version: Some(status.version.to_owned()),
            health: Some(overall_health(&status.headroom, &status.alerts, &status.failures)),
            locked: status.disk.locked,
            nearest_limit: status.headroom.iter().find(|it| it.rank == 0).map(describe_headroom),
            agents: abridged(agents),
            policies: policies.collect(),
            settings: self.compared_settings(&status),
            overrides: abridged(overrides(&status)),
            alerts: abridged(status.alerts.iter().map(|alert| alert.message.clone())),
            alert_count: status.alerts.len(),
            name: status.fleet.name,
            server_id: status.server_id,
            store: status.fleet.store,
        }
    }

    /// What bears on admission or trims, and what a published module has of its own.
    fn compared_settings(&self, status: &Status) -> Pairs {
        let settings = self.context.settings.current();
        let shown = settings.shown();
        let mut compared = Pairs::new();
        for (decision, given) in self.context.policies.given_settings() {
            let is_shared = matches!(decision, DecisionKind::Admission | DecisionKind::Retention);
            let is_published = status.policies.get(&decision).is_some_and(|it| it.published);
            for (key, text) in given {
                if is_shared || (is_published && Release::may_have(decision, &key)) {
                    let usual = shown.get(&key).map_or(&text, |it| &it.value);
                    compared.insert(key.clone(), settings.schema().shown(&key, usual));
                }
            }
        }
        let mut compared = with_rest_hashed(compared);
        let ttl = RESERVATION_TTL.name();
        compared.extend(shown.get(ttl).map(|it| (ttl.to_owned(), it.value.clone())));
        compared.insert(MAX_REQUEST.name().to_owned(), max_request(&settings).to_string());
        compared.insert(MAX_REPLY.name().to_owned(), max_reply(&settings).to_string());
        compared
    }
}

fn with_rest_hashed(mut settings: Pairs) -> Pairs {
    if let Some(first) = settings.keys().nth(MAX_SETTINGS).cloned() {
        let rest = format!("{:?}", settings.split_off(&first));
        settings.insert("other keys".to_owned(), format!("{:.12}", sha256(rest.as_bytes())));
    }
    settings
}

/// What an operator has changed on this host alone.
fn overrides(status: &Status) -> impl Iterator<Item = String> {
    let lock = status.disk.override_.as_ref().map(|it| format!("writes {}", describe_lock(it)));
    let policies = status.policies.iter().filter_map(|(decision, policy)| {
        Some(format!("{decision} policy {}", policy.words.override_.as_ref()?))
    });
    let local = status.settings.overrides.iter().filter(|(_, it)| it.layer == Layer::Local);
    lock.into_iter().chain(policies).chain(local.map(|(key, it)| format!("{key}={}", it.value)))
}

fn describe_headroom(item: &Headroom) -> String {
    let fullness = item.words.share.as_ref().unwrap_or(&item.words.usage);
    format!("{} {}: {fullness}", item.kind, printable(&item.name, MAX_CHARS))
}

fn abridged(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut texts = texts.map(|text| printable(&text, MAX_CHARS));
    let mut listed: Vec<_> = texts.by_ref().take(MAX_LISTED).collect();
    listed.extend(Some(texts.count()).filter(|&more| more > 0).map(|it| format!("and {it} more")));
    listed
}
