//! A table's bookkeeping, on a virtual clock. `simulation` and `tests/e2e/retention` cover the
//! loop.

use std::time::{Duration, Instant};

use weir_base::headroom::Health;
use weir_base::settings::Schema;
use weir_zookeeper::client::{Node, Options, Stat};

use super::table::Table;
use super::*;
use crate::keys;
use crate::laketable::LakeTable;
use crate::laketable::tests::{entry, node};
use crate::status::TableStatus;
use crate::trim::table_plan::{self, TablePlan};

static SCHEMA: Schema =
    Schema { areas: &[("", keys::KEYS), ("", weir_engine::decision::KEYS)], checks: &[] };

fn builtin(settings: &[(&str, &str)]) -> Policy<Retention> {
    Policy::load(&Arc::new(SCHEMA.settings(settings.iter().copied()).unwrap()), None).unwrap()
}

/// One table as the keeper sees it, with a commit every three minutes.
struct Scene {
    policy: Policy<Retention>,
    table: Table,
    entries: Vec<String>,
    version: i32,
    next_id: i64,
    now: Instant,
}

const BUDGET: u64 = 100_000;

impl Scene {
    fn new() -> Self {
        Self {
            policy: builtin(&[("weir.policy.retention.max-entries", "4")]),
            table: Table::default(),
            entries: vec![entry(1000, true)],
            version: 0,
            next_id: 1001,
            now: weir_base::clock::now(),
        }
    }

    fn table_plan(&self) -> TablePlan {
        let stat = Stat { version: self.version, ..Stat::default() };
        TablePlan::new(&self.policy, 7, Node { data: node(&self.entries), stat }, BUDGET)
    }

    fn observe(&mut self) -> bool {
        self.table.on_plan(self.now, &self.table_plan())
    }

    fn commit(&mut self, readable: bool) -> bool {
        self.entries.push(entry(self.next_id, readable));
        (self.next_id, self.version) = (self.next_id + 1, self.version + 1);
        self.now += Duration::from_secs(180);
        self.observe()
    }

    /// Gives the list that it trimmed.
    fn trim(&mut self) -> Vec<String> {
        let (table_plan, before) = (self.table_plan(), self.entries.clone());
        if let Some(list) = table_plan.to_trim() {
            list.plan.dropped().iter().rev().for_each(|&at| drop(self.entries.remove(at)));
            self.table.on_trim(list, self.version);
            self.version += 1;
            assert!(!self.observe());
        }
        before
    }

    fn status(&self) -> TableStatus {
        self.table.status(7, 20)
    }
}

#[test]
fn trims_hide_neither_a_stall_nor_growth() {
    let mut scene = Scene::new();
    for commits in 1..=20 {
        assert!(!scene.status().stalled);
        scene.commit(false);
        scene.trim();
        assert_eq!(scene.status().commits_since_readable, Some(commits));
    }
    let status = scene.status();
    assert_eq!((status.entries, status.stalled, status.health), (Some(4), true, Health::Warning));
    let rate = (entry(1000, false).len() + 1) as f64 / 180.0;
    assert!((status.growth_bytes_per_second.unwrap() / rate - 1.0).abs() < 1e-9, "{status:?}");
    let seconds = status.headroom_bytes.unwrap() as f64 / rate;
    assert!((status.seconds_to_limit.unwrap() / seconds - 1.0).abs() < 1e-9, "{status:?}");

    scene.commit(true);
    assert_eq!((scene.status().commits_since_readable, scene.status().stalled), (Some(0), false));
}

#[test]
fn a_list_that_fluss_keeps_short_does_not_grow() {
    let mut scene = Scene::new();
    for _ in 0..10 {
        scene.entries.clear();
        scene.commit(true);
    }
    let status = scene.status();
    assert_eq!((status.growth_bytes_per_second, status.seconds_to_limit), (Some(0.0), None));
    assert!(!scene.table.has_history());
}

#[test]
fn a_run_of_lost_trims_ends_when_a_commit_builds_on_one_or_none_comes() {
    for builds_on_it in [true, false] {
        let mut scene = Scene::new();
        (0..5).for_each(|_| assert!(!scene.commit(false)));
        for lost in 1..=5 {
            scene.entries = scene.trim();
            assert!(scene.commit(false));
            assert_eq!(scene.status().lost_trims, lost);
        }
        scene.trim();
        scene.table.on_tick(scene.now + Duration::from_secs(60));
        assert_eq!(scene.status().lost_trims, 5);
        if builds_on_it {
            assert!(!scene.commit(false));
        } else {
            scene.table.on_tick(scene.now + Duration::from_secs(180));
        }
        assert_eq!(scene.status().lost_trims, 0);
    }
}

#[test]
fn a_null_for_readable_offsets_is_protected_under_both_readings() {
    let null = entry(4, false).replace('}', r#","readable_offsets":null}"#);
    let [a, b, c] = [(1, true), (2, false), (3, false)].map(|(id, readable)| entry(id, readable));
    let policy = builtin(&[("weir.policy.retention.max-entries", "1")]);
    let data = node(&[a.clone(), b, c.clone(), null.clone()]);
    let table = LakeTable::parse(&data).unwrap();
    let plan = table_plan::plan(&policy, 0, &table, BUDGET, None).unwrap();
    assert_eq!(table.without(plan.dropped()), node(&[a, c, null]));
}

#[test]
fn a_report_of_many_tables_is_bounded_and_leads_with_the_worst() {
    let (mut scene, mut state) = (Scene::new(), RetentionState::default());
    let healthy = scene.table_plan();
    scene.entries = vec!["{}".to_owned()];
    let broken = scene.table_plan();
    for id in 0..1_500 {
        let table_plan = if id < 1_400 { &healthy } else { &broken };
        state.tables.entry(id).or_default().on_plan(scene.now, table_plan);
    }
    let mut builder = StatusBuilder::default();
    let settings = SCHEMA.defaults();
    let status = state.report(&settings, &Options::new("zk:2181".into(), &settings), &mut builder);
    assert_eq!((status.table_count, status.tables.len()), (1_500, 1_000));
    assert_eq!(status.tables[0].id, 1_400);
    assert_eq!((builder.headroom.len(), builder.alerts.len()), (20, 21));
    assert!(builder.alerts[20].message.starts_with("80 more alerts"));
}
