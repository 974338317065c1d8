use std::time::Duration;

use jiff::Timestamp;
use weir_base::settings::Schema;

use super::{release, shadowing};
use crate::manifest::{Canary, Release};
use crate::report::{Halt, HostReport, PolicyReport, Progress, State, StoreReport};
use crate::rollout::{Verdict, choose_canaries};
use crate::view::{Discovery, FleetView, Member};

static SCHEMA: Schema = Schema { areas: &[], checks: &[] };

fn running(decisions: u64) -> Progress {
    Progress { state: State::Running, decisions, ..Progress::default() }
}

fn host(name: &str, progress: Progress) -> HostReport {
    HostReport {
        name: name.to_owned(),
        weir_version: Some("1".to_owned()),
        store: Some(StoreReport {
            policies: [("write".into(), progress)].into(),
            ..<_>::default()
        }),
        ..HostReport::default()
    }
}

fn view(hosts: impl IntoIterator<Item = HostReport>) -> FleetView {
    FleetView::new(Discovery::List, hosts.into_iter().map(Member::live).collect(), None)
}

#[test]
fn a_stage_passes_only_on_its_own_counts_and_once_every_follower_runs_it() {
    let verdict =
        |other| shadowing().verdict("write", &view([host("1", running(60)), other])).unwrap();
    let of_earlier_stage = Progress { changed: Timestamp::MIN, ..running(1000) };
    assert!(matches!(verdict(host("2", running(40))), Verdict::Pass(_)));
    assert!(matches!(verdict(host("2", running(39))), Verdict::Counting(_)));
    assert!(matches!(verdict(host("2", of_earlier_stage)), Verdict::Starting(_)));
    assert!(matches!(verdict(HostReport::default()), Verdict::Counting(_)));

    let partial = FleetView { error: Some("away".into()), ..view([host("1", running(1000))]) };
    assert!(matches!(shadowing().verdict("write", &partial), Some(Verdict::Starting(_))));
}

#[test]
fn a_canary_stage_needs_its_canaries_and_a_halt_outlives_its_host() {
    let canary = host("1", Progress { is_canary: true, ..running(99) });
    let hosts = view([canary.clone(), host("2", running(1000))]);
    let entry = shadowing().advanced("write", &hosts).unwrap();
    assert!(matches!(entry.verdict("write", &hosts), Some(Verdict::Counting(_))));

    let without = |canary| {
        let hosts =
            vec![Member::missing(canary, String::new()), Member::live(host("2", running(1000)))];
        entry.verdict("write", &FleetView::new(Discovery::List, hosts, None)).unwrap()
    };
    assert!(matches!(without(canary), Verdict::Starting(_)));
    let halted = |started| {
        host("1", Progress { halt: Some(Halt { started, why: "bad".into() }), ..running(0) })
    };
    assert_eq!(without(halted(Timestamp::default())), Verdict::Halt("bad".into()));
    assert!(matches!(without(halted(Timestamp::MIN)), Verdict::Starting(_)));
}

#[test]
fn a_share_of_canaries_is_rounded_up_and_prefers_hosts_that_decide() {
    let hosts =
        view((1..=20).map(|number| host(&format!("ts-{number}"), running(u64::from(number > 8)))));
    let chosen = |share| choose_canaries(&Canary::Share(share), "write", &hosts).unwrap();
    assert_eq!(chosen(0.1), ["ts-9", "ts-10"]);
    assert_eq!([0.0, 0.11, 0.15, 1.0].map(|share| chosen(share).len()), [1, 3, 3, 20]);
}

#[test]
fn a_stage_lasts_its_time() {
    let mut entry = shadowing();
    entry.rollout.as_mut().unwrap().plan.auto_ms = Some(5000);
    let after = |ms| entry.time_left(entry.changed + Duration::from_millis(ms)).as_millis();
    assert_eq!([after(4999), after(5000)], [1, 0]);
}

#[test]
fn a_rollback_is_absolute_and_never_to_a_candidate() {
    let entry = shadowing().serving(Some(release('c')));
    let once = entry.rolled_back_to("aaaaaa", &SCHEMA).unwrap();
    assert_eq!((once.stable.clone(), &once.earlier), (Some(release('a')), &vec![release('c')]));
    assert_eq!(once.rolled_back_to("AAAAAA", &SCHEMA).unwrap(), once);
    assert!(shadowing().rolled_back_to("bbbbbb", &SCHEMA).is_err());
}

#[test]
fn a_change_of_settings_alone_can_be_rolled_back() {
    let tuned = Release { settings: [("key".into(), "1".into())].into(), ..release('a') };
    let entry = shadowing().serving(Some(tuned));
    let choices = entry.rolled_back_to("aaaaaa", &SCHEMA).unwrap_err().to_string();
    let earlier = choices.split('`').nth(3).unwrap();
    assert_eq!(entry.rolled_back_to(earlier, &SCHEMA).unwrap().stable, Some(release('a')));
}

#[test]
fn disagreements_that_each_host_allows_halt_it_together() {
    let hosts =
        (1..=100).map(|name| host(&name.to_string(), Progress { disagreed: 1, ..running(1) }));
    assert!(matches!(shadowing().verdict("write", &view(hosts)), Some(Verdict::Halt(_))));
}

#[test]
fn a_canary_is_no_drift_and_without_a_majority_all_hosts_differ() {
    let serving = |name, sha256: &str, is_canary| {
        let policy = PolicyReport { sha256: sha256.to_owned(), builtin: false };
        let host = host(name, Progress { is_canary, ..running(0) });
        HostReport { policies: [("write".into(), policy)].into(), ..host }
    };
    assert_eq!(view([serving("1", "a", false), serving("2", "b", true)]).words, "2 hosts");
    let split = view([serving("1", "a", false), serving("2", "b", false)]);
    assert_eq!(split.words, "2 hosts; 2 different (hosts 1, 2)");
    assert_eq!(split.differences, ["hosts differ in the `write` policy: a on 1; b on 2"]);
}
