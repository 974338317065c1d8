use std::fs;

use tempfile::TempDir;
use weir::settings::SCHEMA;
use weir_base::settings::FileContent;
use weir_guards::write::keys::{LIMIT_RATIO, RECOVER_RATIO};

use super::*;
use crate::policy::PolicySources;

const LIMIT: &str = LIMIT_RATIO.name();
const RECOVER: &str = RECOVER_RATIO.name();

fn pairs(pairs: &[(&str, &str)]) -> Pairs {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn set(sets: &[(&str, &str)], expires_after: Option<Duration>) -> Edit {
    Edit { set: pairs(sets), expires_after, ..Edit::default() }
}

fn unset(key: &str) -> Edit {
    Edit { unset: vec![key.to_owned()], ..Edit::default() }
}

fn operator() -> Author {
    Author::new("an operator")
}

fn start(sets: &[(&str, &str)], state: &StateDir) -> LiveSettings {
    let sources = Sources::new(None, pairs(sets).into_iter().collect());
    let policies =
        |settings: &_| Policies::load(settings, PolicySources::new(None, StateDir::default()));
    let loaded = LiveSettings::load(&SCHEMA, sources).unwrap();
    loaded.start(state.clone(), Vec::new(), policies).unwrap().0
}

fn marks(live: &LiveSettings) -> (f64, f64) {
    (live.current().get(&LIMIT_RATIO), live.current().get(&RECOVER_RATIO))
}

fn alerts(live: &LiveSettings) -> String {
    let mut builder = StatusBuilder::default();
    live.status(&mut builder);
    builder.alerts.into_iter().map(|alert| alert.message).collect()
}

#[test]
fn a_change_that_a_policy_refuses_changes_nothing() {
    let live = start(&[], &StateDir::default());
    let watch = live.watch();
    let edit = set(&[("weir.decision-log.max-bytes", "0"), (RECOVER, "0.9")], None);
    let refusal = live.edit_local(&edit, &operator()).unwrap_err().to_string();
    assert!(refusal.contains("Invalid disk write-limit configuration"), "{refusal}");
    assert!(live.validate_layer(Layer::Shared, pairs(&[(RECOVER, "0.9")])).is_err());
    live.validate_layer(Layer::Shared, pairs(&[(RECOVER, "0.7")])).unwrap();
    assert!(!watch.has_changed().unwrap());
    assert_eq!((&*live.current(), alerts(&live)), (&SCHEMA.defaults(), String::new()));

    live.edit_local(&set(&[(LIMIT, "95%"), (RECOVER, "0.9")], None), &operator()).unwrap();
    assert!(watch.has_changed().unwrap());
    assert_eq!(marks(&live), (0.95, 0.9));
}

#[test]
fn a_refused_layer_is_reported_until_another_makes_it_valid() {
    let live = start(&[], &StateDir::default());
    live.replace_layer(Layer::Fluss, pairs(&[(LIMIT, "0.7")])).unwrap_err();
    assert!(alerts(&live).contains("Fluss's dynamic config was refused"));
    live.edit_local(&set(&[(RECOVER, "0.6")], None), &operator()).unwrap();
    assert_eq!((marks(&live), alerts(&live)), ((0.7, 0.6), String::new()));
}

#[test]
fn an_emergency_override_applies_no_refused_layer_and_so_can_expire() {
    let (live, hour) = (start(&[], &StateDir::default()), Duration::from_hours(1));
    live.replace_layer(Layer::Fluss, pairs(&[(LIMIT, "0.5")])).unwrap_err();
    live.edit_local(&set(&[(LIMIT, "1")], Some(hour)), &operator()).unwrap();
    live.0.expire(clock::now() + 2 * hour);
    assert_eq!(marks(&live), (0.85, 0.8));
}

#[test]
fn a_stored_override_that_no_longer_fits_does_not_stop_the_start() {
    let folder = TempDir::new().unwrap();
    let state = StateDir::open(folder.path(), &[]).unwrap();
    start(&[(LIMIT, "0.95")], &state)
        .edit_local(&set(&[(RECOVER, "0.9")], None), &operator())
        .unwrap();
    assert_eq!(marks(&start(&[(LIMIT, "0.95")], &state)), (0.95, 0.9));

    let live = start(&[], &state);
    assert_eq!(marks(&live), (0.85, 0.8));
    assert!(alerts(&live).contains(RECOVER));
    live.edit_local(&unset(RECOVER), &operator()).unwrap();
    assert_eq!(alerts(&live), "");
}

#[test]
fn an_override_expires_to_the_one_before_it_also_across_a_restart() {
    let folder = TempDir::new().unwrap();
    let state = StateDir::open(folder.path(), &[]).unwrap();
    let (now, wall, hour) = (clock::now(), clock::wall(), Duration::from_hours(1));
    let lasting =
        Stored::default().edited(&SCHEMA, &set(&[(LIMIT, "0.9")], None), now, wall).unwrap();
    let both = lasting.edited(&SCHEMA, &set(&[(LIMIT, "1")], Some(2 * hour)), now, wall).unwrap();
    both.store(&state).wait().unwrap();

    let limit_at =
        |stored: &Stored, now| stored.without(&stored.due(now)).pairs(&SCHEMA)[LIMIT].clone();
    let restarted = Stored::load(&state, now, wall + hour);
    assert_eq!(restarted.next_wait(now), Some(hour));
    assert_eq!(limit_at(&restarted, now + hour - Duration::from_millis(1)), "1");
    assert_eq!(limit_at(&restarted, now + hour), "0.9");
    assert_eq!(limit_at(&Stored::load(&state, now, wall + 3 * hour), now), "0.9");
}

#[test]
fn an_override_that_cannot_expire_blocks_no_other() {
    const FIRST: &str = "client.writer.retry-backoff";
    let (live, hour) = (start(&[], &StateDir::default()), Duration::from_hours(1));
    live.edit_local(&set(&[("client.writer.retry-backoff-max", "5s")], Some(hour)), &operator())
        .unwrap();
    live.edit_local(&set(&[(FIRST, "2s")], None), &operator()).unwrap();
    live.edit_local(&set(&[(LIMIT, "1")], Some(2 * hour)), &operator()).unwrap();
    // Its worker would expire the overrides by the real clock.
    live.stop();

    live.0.expire(clock::now() + 3 * hour);
    assert_eq!(marks(&live), (0.85, 0.8));
    assert!(alerts(&live).contains("of `client.writer.retry-backoff-max` expired at"));
    assert!(
        live.edit_local(&unset(LIMIT), &operator())
            .unwrap_err()
            .to_string()
            .contains("no override")
    );
    live.edit_local(&unset(FIRST), &operator()).unwrap();
    assert_eq!(live.0.expire(clock::now() + 3 * hour), None);
    assert_eq!((&*live.current(), alerts(&live)), (&SCHEMA.defaults(), String::new()));
}

#[test]
fn keys_that_cannot_change_at_run_time_are_refused_with_the_fix() {
    for (edit, layer, fix) in [
        (set(&[("weir.listen", "1")], None), Layer::Local, "restart Weir"),
        (set(&[("weir.retention.archive-dir", "/a")], None), Layer::Shared, "add --local"),
        (set(&[("weir.retention.mod", "enforce")], None), Layer::Local, "`weir.retention.mode`"),
        (set(&[(LIMIT, "1")], Some(Duration::ZERO)), Layer::Local, "more than 0s"),
    ] {
        assert!(edit.check(&SCHEMA, layer).unwrap_err().to_string().contains(fix), "{edit:?}");
    }
}

/// Rewrites a file, and gives what its follower makes of that, and after how many seconds.
fn follow(before: &str, after: Option<&str>) -> (Result<(), String>, u64) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("server.yaml");
    fs::write(&path, before).unwrap();
    let mut follower =
        FileFollower::new(&SCHEMA, FileContent::read(&SCHEMA, path.clone()).unwrap()).unwrap();
    after.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();

    let start: Instant = clock::now();
    let mut moments = (0..100).map(|step| start + reload::SETTLE * step);
    let found = moments.find_map(|now| Some((follower.poll(now)?, now - start)));
    let Some((Content::File(file), waited)) = found else { panic!("the change went unseen") };
    assert!(moments.all(|now| follower.poll(now).is_none()));
    (file.map(drop).map_err(|error| error.to_string()), waited.as_secs())
}

#[test]
fn a_file_that_may_be_half_written_is_never_taken_for_a_new_one() {
    let before = format!("{RECOVER}: 0.7\n{LIMIT}: 0.95\n");
    let outcome = |after: Option<&str>| follow(&before, after);
    assert_eq!(outcome(Some(&before.replace("0.95", "0.9"))), (Ok(()), 0));
    assert_eq!(outcome(Some(before.trim_end())), (Ok(()), 0));
    assert_eq!(outcome(Some(&format!("{RECOVER}: 0.7\n"))), (Ok(()), 3));
    assert_eq!(outcome(Some("# the defaults\n")), (Ok(()), 3));
    for (after, refusal) in [
        (None, "cannot read"),
        (Some(""), "is empty"),
        (before.strip_suffix("5\n"), "cut short"),
        (before.get(..10), "cut short"),
    ] {
        assert!(outcome(after).0.unwrap_err().contains(refusal), "{after:?}");
    }
}
