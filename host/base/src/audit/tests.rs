#![expect(unreachable_pub, reason = "`keys!` makes its keys public")]

use std::time::Duration;

use jiff::Timestamp;

use super::*;
use crate::settings::kind::{Optional, Text};
use crate::settings::{Edit, Overrides};

crate::keys! {
    /// Any key.
    ANY: Optional<Text> = "weir.<key>";
}

static SCHEMA: Schema = Schema { areas: &[("", KEYS)], checks: &[] };

#[derive(Default)]
struct Host {
    log: AuditLog,
    overrides: Overrides,
    now: Timestamp,
}

impl Host {
    fn edit(&mut self, edit: &Edit, author: &Author) {
        self.now += Duration::from_secs(1);
        let old = self.overrides.clone();
        self.overrides.apply(edit, self.now);
        let changes = ValueChange::between(&SCHEMA, &old, &self.overrides, self.now);
        self.log.record(AuditEntry::of_settings(Layer::Shared, author, changes, self.now));
    }

    fn set(&mut self, pairs: &[(&str, &str)], expires_after: Option<Duration>) {
        let set = pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        self.edit(&Edit { set, expires_after, ..Edit::default() }, &Author::new("a"));
    }

    fn roll_back(&mut self, keys: &[&str]) -> Result<Vec<String>, RollbackError> {
        let keys: Vec<_> = keys.iter().map(|&key| key.to_owned()).collect();
        self.edit(&self.log.undo(Layer::Shared, &keys)?, &Author::new("b").rolling_back());
        Ok(self.overrides.pairs().iter().map(|(key, value)| format!("{key}={value}")).collect())
    }
}

#[test]
fn a_rollback_undoes_the_latest_change_and_a_retry_does_nothing() {
    let mut host = Host::default();
    assert_eq!(host.roll_back(&[]), Err(RollbackError::NoChange(Layer::Shared)));
    host.set(&[("weir.a", "1")], None);
    host.set(&[("weir.a", "2")], None);
    host.set(&[("weir.a", "3"), ("weir.b", "1")], None);
    host.set(&[("weir.c", "1")], None);
    for _ in 0..2 {
        assert_eq!(host.roll_back(&[]).unwrap(), ["weir.a=3", "weir.b=1"]);
    }
    for _ in 0..2 {
        assert_eq!(host.roll_back(&["weir.a"]).unwrap(), ["weir.a=2", "weir.b=1"]);
    }
    assert!(matches!(host.roll_back(&["weir.x"]), Err(RollbackError::UnknownKey(..))));
}

#[test]
fn a_rollback_never_makes_a_temporary_value_last() {
    let mut host = Host::default();
    host.set(&[("weir.a", "1")], None);
    host.set(&[("weir.a", "2")], Some(Duration::from_secs(60)));
    host.set(&[("weir.a", "3")], None);
    let old = host.log.entries()[0].changes[0].old.clone();
    assert_eq!(old.unwrap(), "2 until 1970-01-01T00:01:02Z");
    assert_eq!(host.roll_back(&[]).unwrap(), ["weir.a=1"]);
}

#[test]
fn a_secret_is_never_kept() {
    let mut host = Host::default();
    host.set(&[("weir.token", "first")], None);
    host.set(&[("weir.token", "second")], None);
    let listed = serde_json::to_string(&host.log.entries()).unwrap();
    assert_eq!(listed.matches(r#""new":"(hidden)""#).count(), 2);
    assert!(!listed.contains("first") && !listed.contains("second"), "{listed}");
    assert_eq!(host.roll_back(&[]), Err(RollbackError::Secret("weir.token".into())));
}

#[test]
fn a_rollback_does_not_reach_past_a_local_change_or_go_by_a_clock_that_stepped_back() {
    let mut host = Host::default();
    host.set(&[("weir.a", "1")], None);
    host.now -= Duration::from_secs(60);
    host.set(&[("weir.b", "1")], None);
    assert_eq!(host.log.undo(Layer::Shared, &[]).unwrap().unset, ["weir.b"]);

    let local = vec![ValueChange::new("weir.c", None, Some("1".into()))];
    host.log.record(AuditEntry::of_settings(
        Layer::Local,
        &Author::new("a"),
        local,
        Timestamp::MAX,
    ));
    assert_eq!(host.roll_back(&[]), Err(RollbackError::LatestIsLocal));
}

#[test]
fn a_change_of_more_keys_than_an_entry_holds_is_not_rolled_back_in_part() {
    let mut host = Host::default();
    let set = (0..101).map(|number| (format!("weir.{number}"), "1".to_owned())).collect();
    host.edit(&Edit { set, ..Edit::default() }, &Author::new("a"));
    assert_eq!(host.roll_back(&[]), Err(RollbackError::TooManyKeys));
}

#[test]
fn each_kind_is_bounded_by_count_and_by_size() {
    let mut host = Host::default();
    let lock = ValueChange::new("writes", None, Some("locked".into()));
    host.log.record(AuditEntry::new(ChangeKind::Lock, &Author::new("a"), lock, host.now));
    (0..600).for_each(|number| host.set(&[("weir.a", &number.to_string())], None));
    let entries = host.log.entries();
    assert_eq!(entries.len(), MAX_ENTRIES + 1);
    assert_eq!(entries[0].changes[0].new.as_deref(), Some("599"));

    (0..40).for_each(|number| host.set(&[("weir.a", &number.to_string().repeat(8000))], None));
    assert!(serde_json::to_vec(&*host.log.stored.lock()).unwrap().len() < MAX_BYTES + 1024);
    assert_eq!(host.log.entries().last().unwrap().kind, ChangeKind::Lock);
}

#[test]
fn a_shared_change_is_recorded_once_whether_or_not_its_writer_left_an_entry() {
    let mut writer = Host::default();
    let reader = AuditLog::default();
    let mut seen = Overrides::default();
    let mut follow = |writer: &Host, entries: &[AuditEntry]| {
        let found = ValueChange::between(&SCHEMA, &seen, &writer.overrides, writer.now);
        seen = writer.overrides.clone();
        (0..2).for_each(|_| reader.merge_shared(entries, found.clone(), writer.now));
    };
    writer.set(&[("weir.a", "1")], None);
    follow(&writer, &writer.log.entries());
    writer.set(&[("weir.a", "2")], None);
    follow(&writer, &[]);

    let authors: Vec<_> = reader.entries().into_iter().map(|entry| entry.by).collect();
    assert_eq!(authors, ["an older Weir, a recovery or another writer of ZooKeeper", "a"]);
    assert_eq!(reader.undo(Layer::Shared, &[]).unwrap().set["weir.a"], "1");
}
