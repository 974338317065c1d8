use std::time::Duration;

use serde_json::json;
use weir_base::clock;
use weir_base::status_builder::StatusBuilder;

use super::*;

const HOST: HostView<'_> = HostView { page_id: Some("1f"), misses_fluss: false };

fn agents(settings: &[(&str, &str)]) -> Agents {
    Agents::new(watch::channel(crate::testing::parse(settings)).1, <_>::default())
}

fn report(instance: &str, server_id: Option<&str>) -> AgentReport {
    AgentReport {
        instance: instance.into(),
        server: "fluss".into(),
        role: "tablet-server".into(),
        server_id: server_id.map(Into::into),
        version_known: true,
        stores_data: true,
        page: PageReport { state: "live".into(), id: Some("1f".into()), error: None },
        ..AgentReport::default()
    }
}

fn shown(agents: &Agents, now: Instant) -> (Vec<AgentStatus>, Vec<String>) {
    let mut builder = StatusBuilder::default();
    let status = agents.status(HOST, now, &mut builder);
    (status, builder.alerts.into_iter().map(|alert| alert.message).collect())
}

#[test]
fn an_agent_that_goes_quiet_is_an_alert_until_its_server_is_back() {
    let agents = agents(&[("tablet-server.id", "3")]);
    let start = clock::now();
    agents.on_report(report("a", None), start);
    agents.on_report(report("a", Some("3")), start);
    agents.on_report(report("misaddressed", Some("4")), start - Duration::from_secs(1));
    let (status, alerts) = shown(&agents, start + Duration::from_secs(9));
    assert_eq!((status.len(), status[0].healthy, alerts.len()), (1, true, 0));

    let later = start + Duration::from_secs(10);
    let (status, alerts) = shown(&agents, later);
    assert!(status[0].quiet && !status[0].healthy);
    assert!(alerts[0].starts_with("the agent in fluss tablet-server 3 has not reported for 10s"));

    agents.on_report(report("b", None), later);
    agents.on_report(report("b", Some("3")), later);
    let (status, alerts) = shown(&agents, later);
    assert_eq!((status.len(), alerts.len()), (1, 0));
}

#[test]
fn whatever_leaves_a_server_unguarded_is_an_alert_that_names_the_cause() {
    let good = || report("a", Some("3"));
    let hook = |bound| {
        [("kv-write".into(), HookReport { bound, faults: 0, error: Some("why".into()) })].into()
    };
    let absent =
        PageReport { state: "absent".into(), id: None, error: Some("no such file".into()) };
    let foreign = PageReport { id: Some("2e".into()), ..good().page };
    for (report, expected) in [
        (AgentReport { page: foreign, ..good() }, "it reads the page of another host"),
        (AgentReport { hooks: hook(false), ..good() }, "could not bind its hook `kv-write`"),
        (AgentReport { hooks: hook(true), ..good() }, "its hook `kv-write` failed: why"),
        (AgentReport { version_known: false, ..good() }, "does not know version"),
        (AgentReport { page: absent, ..good() }, "no such file. Set `weir.page.file`"),
        (AgentReport { metadata_dir: Some("/m".into()), ..good() }, "writes to `/m`, which this"),
        (report("a", Some("4")), "reports to the host of server `3`"),
    ] {
        let agents = agents(&[("tablet-server.id", "3")]);
        agents.on_report(report, clock::now());
        let (status, alerts) = shown(&agents, clock::now());
        assert!(!status[0].healthy && alerts.len() == 1, "{alerts:?}");
        assert!(alerts[0].contains(expected), "{alerts:?}");
    }

    let agents = agents(&[]);
    agents.on_report(good(), clock::now());
    let mut builder = StatusBuilder::default();
    agents.status(HostView { misses_fluss: true, ..HOST }, clock::now(), &mut builder);
    assert!(builder.alerts[0].message.contains("Set `weir.server-id`"));
    assert!(builder.alerts[1].message.contains("sees no Fluss cluster"));
}

#[test]
fn a_pause_of_half_the_delivery_timeout_is_an_alert_on_a_healthy_broker() {
    let agents = agents(&[("node.id", "3"), ("log.dirs", "/data/")]);
    for (paused_ms, alerts) in [(59_999, 0), (60_000, 1)] {
        let (server, data_dirs) = ("kafka".into(), vec!["/data".into()]);
        let report = AgentReport { server, data_dirs, paused_ms, ..report("a", Some("3")) };
        agents.on_report(report, clock::now());
        let (status, raised) = shown(&agents, clock::now());
        assert_eq!((status[0].healthy, raised.len()), (true, alerts), "{raised:?}");
    }
}

#[test]
fn only_this_hosts_own_data_server_stands_for_its_memory() {
    let agents = agents(&[("tablet-server.id", "3")]);
    let local = agents.local_server();
    let coordinator = || AgentReport { stores_data: false, ..report("a", None) };
    agents.on_report(report("b", Some("4")), clock::now());
    assert_eq!(*local.borrow(), LocalServer::Unknown);
    agents.on_report(coordinator(), clock::now());
    assert_eq!(*local.borrow(), LocalServer::Coordinator);
    agents.on_report(report("c", Some("3")), clock::now());
    agents.on_report(coordinator(), clock::now());
    assert!(matches!(*local.borrow(), LocalServer::Data(_)));
}

#[test]
fn reports_are_bounded_and_their_text_stays_text() {
    let agents = agents(&[]);
    for id in 0..100 {
        let classes = (0..100).map(|n| (format!("\x1b{n}"), WriteCounts::default())).collect();
        let id = format!("{id}\n");
        agents.on_report(AgentReport { classes, ..report(&id, Some(&id)) }, clock::now());
    }
    let (status, _) = shown(&agents, clock::now());
    assert_eq!((status.len(), status[15].report.classes.len()), (16, 32));
    assert_eq!(status[15].name, "fluss tablet-server 99\\n");
    assert!(status[15].report.classes.contains_key("\\u{1b}0"));
}

#[test]
fn the_reply_gives_the_patterns_in_the_order_of_the_classes() {
    let agents = agents(&[
        ("weir.write.classes", "vip,bulk"),
        ("weir.write.class.bulk.tables", "logs.*, *.tmp"),
        ("weir.write.class.vip.principals", "billing"),
        ("weir.write.class.vip.client-ids", "pay-*"),
        ("weir.write.class.bulk.topics", "logs"),
        ("weir.write.exempt-topics", "*-changelog"),
    ]);
    let classes = json!([
        {"name": "vip", "tables": [], "topics": [], "principals": ["billing"],
         "client_ids": ["pay-*"]},
        {"name": "bulk", "tables": ["logs.*", "*.tmp"], "topics": ["logs"], "principals": [],
         "client_ids": []},
    ]);
    assert_eq!(
        json!(agents.on_report(report("a", None), clock::now())),
        json!({"classes": classes, "max_held_replies": 10_000, "exempt_topics": ["*-changelog"]})
    );
}

#[test]
fn patterns_that_could_never_apply_are_refused() {
    for (key, value, cause) in [
        ("weir.write.class.bluk.tables", "logs.*", "`bluk` is not in `weir.write.classes`"),
        ("weir.write.class.replication.principals", "*", "`replication` is not in"),
        ("weir.write.class.bulk.tables", "logs", "`logs` can match no table"),
    ] {
        let error = weir::settings::SCHEMA.settings([("weir.write.classes", "bulk"), (key, value)]);
        let error = error.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
