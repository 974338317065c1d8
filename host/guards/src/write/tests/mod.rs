//! The volume tracker, the guard and the real built-in policy together, on a virtual clock.

mod custom;
mod manual;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use weir_base::headroom::{Headroom, Health};
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_engine::decision::write::Write;
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::disk::DiskSample;
use super::volumes::{HANG_TIMEOUT, VolumeTracker};
use super::*;
use crate::testing::Guest;
use crate::{HostRef, testing};

const TOTAL: u64 = 2_000_000_000;
const DIRS: (&str, &str) = ("data.dirs", "/a,/b");

/// What a folder's disk does when it is sampled.
#[derive(Clone, Copy)]
enum Disk {
    /// Its device, and the share that is used.
    At(u32, f64),
    Fails,
    Hangs,
}
use Disk::{At, Fails, Hangs};

struct Rig {
    tracker: VolumeTracker,
    guard: WriteGuard,
    now: Instant,
    calls: [u32; 2],
}

impl Rig {
    fn new(settings: &[(&str, &str)], state: &StateDir) -> Self {
        Self::with(testing::builtin(&[&[DIRS], settings].concat()), state)
    }

    fn with(policy: Policy<Write>, state: &StateDir) -> Self {
        let guard = WriteGuard::new(policy, state, Refusals::default());
        let tracker = VolumeTracker::new(&["/a", "/b"].map(PathBuf::from));
        Self { tracker, guard, now: weir_base::clock::now(), calls: [0; 2] }
    }

    /// One round, and the wait that follows it.
    fn round(&mut self, disks: [Disk; 2]) -> Duration {
        for index in self.tracker.begin_round(self.now) {
            self.calls[index] += 1;
            let result = match disks[index] {
                At(device, usage) => Ok(DiskSample {
                    device_number: (8, device),
                    total_bytes: TOTAL,
                    available_bytes: TOTAL - (TOTAL as f64 * usage).round() as u64,
                    ..DiskSample::default()
                }),
                Fails => Err(io::ErrorKind::NotFound.into()),
                Hangs => continue,
            };
            self.tracker.on_sample(index, result, self.now);
        }
        let wait = self.guard.on_volumes(self.tracker.volumes(self.now), self.now);
        self.now += wait;
        wait
    }

    fn locked_after(&mut self, disks: [Disk; 2]) -> bool {
        self.round(disks);
        self.guard.is_locked()
    }

    fn locked_at(&mut self, usage: f64) -> bool {
        self.locked_after([At(1, usage); 2])
    }

    fn gate(&self, class: &str) -> WriteGate {
        self.guard.gate(class, HostRef::default()).unwrap()
    }

    /// The headroom of the first volume.
    fn headroom(&self) -> Headroom {
        let mut builder = StatusBuilder::default();
        self.guard.status(&mut builder, self.now);
        builder.take_headroom().remove(0)
    }

    fn status(&self) -> status::DiskStatus {
        self.guard.status(&mut StatusBuilder::default(), self.now)
    }
}

fn rig(settings: &[(&str, &str)]) -> Rig {
    Rig::new(settings, &StateDir::default())
}

#[test]
fn it_locks_at_the_limit_and_unlocks_at_recover_without_flapping() {
    let mut rig = rig(&[("tablet-server.id", "3")]);
    let locked = [0.849, 0.85, 0.84, 0.86, 0.81, 0.80, 0.84].map(|usage| rig.locked_at(usage));
    assert_eq!(locked, [false, true, true, true, true, false, false]);

    rig.locked_at(0.90625);
    assert_eq!(
        rig.gate("client").rejection().unwrap().message(),
        "TabletServer 3 has rejected writes because the data disk usage reached 90.63% (limit: \
         85.00%). Free up space or scale the cluster."
    );
    assert_eq!(rig.gate("replication").check(), Verdict::Allow);
}

#[test]
fn the_fullest_filesystem_decides_and_each_counts_once() {
    let mut rig = rig(&[]);
    assert!(rig.locked_after([At(1, 0.60), At(2, 0.95)]));
    assert_eq!((rig.status().volumes.len(), rig.status().usage_ratio), (2, 0.95));
    rig.round([At(1, 0.60), At(1, 0.60)]);
    assert_eq!(rig.status().volumes[0].dirs, ["/a", "/b"]);
}

#[test]
fn a_hung_disk_has_one_call_out_is_stale_and_blocks_no_other() {
    let mut rig = rig(&[]);
    rig.round([At(1, 0.1), At(2, 0.1)]);
    for _ in 0..100 {
        assert!(rig.locked_after([Hangs, At(2, 0.9)]));
    }
    assert_eq!(rig.calls, [2, 101]);
    let stale: Vec<_> = rig.status().volumes.into_iter().filter(|volume| volume.stale).collect();
    assert_eq!((stale.len(), stale[0].dirs[0].as_str()), (1, "/a"));
    assert!(!rig.locked_after([Hangs, At(2, 0.5)]));
}

#[test]
fn a_full_disk_that_stops_answering_stays_locked_unless_the_limit_is_off() {
    for silence in [Fails, Hangs] {
        let mut rig = rig(&[]);
        assert!(rig.locked_after([At(1, 0.9), At(2, 0.1)]));
        rig.now += 10 * HANG_TIMEOUT;
        assert!((0..10).all(|_| rig.locked_after([silence, At(2, 0.1)])));
    }
    let off = ("server.data-disk.write-limit-ratio", "1.0");
    assert!(!rig(&[off]).locked_after([At(1, 1.0), Fails]));
}

#[test]
fn a_missing_folder_does_not_pin_old_figures_of_a_disk_that_another_folder_shows() {
    let mut rig = rig(&[]);
    assert!(rig.locked_at(0.9));
    assert!(!rig.locked_after([Fails, At(1, 0.5)]));
    let mut errors = rig.status().volumes.into_iter().filter_map(|volume| volume.error);
    assert!(errors.any(|error| error.contains("does not exist")));
}

#[test]
fn folders_of_one_device_are_one_volume_only_while_they_agree_and_then_the_fuller_counts() {
    for disks in [[At(1, 0.99), At(1, 0.1)], [At(1, 0.1), At(1, 0.99)]] {
        let mut rig = rig(&[]);
        assert!(rig.locked_after(disks));
        assert_eq!(rig.status().volumes.len(), 2);
    }
    for disks in [[At(1, 0.8501), At(1, 0.8499)], [At(1, 0.8499), At(1, 0.8501)]] {
        let mut rig = rig(&[]);
        assert!(rig.locked_after(disks));
        assert_eq!(rig.status().volumes[0].dirs, ["/a", "/b"]);
    }
    let mut rig = rig(&[]);
    rig.round([At(1, 0.99), At(1, 0.1)]);
    assert!(rig.locked_after([Fails, At(1, 0.1)]), "the other folder's figures are not its own");
}

#[test]
fn the_headline_is_the_disk_that_is_about_to_fill_until_that_stops() {
    let mut rig = rig(&[("server.data-disk.check-interval", "100ms")]);
    let headline = |rig: &Rig| {
        let mut builder = StatusBuilder::default();
        rig.guard.status(&mut builder, rig.now);
        let mut headroom = builder.take_headroom();
        headroom.sort_by_key(|item| item.rank);
        headroom.iter().map(|it| format!("{} {}", it.name, it.words.forecast)).collect::<Vec<_>>()
    };
    let start = rig.now;
    let usage = |rig: &Rig| 0.2 + 0.01 * (rig.now - start).as_secs_f64().min(40.0);
    while rig.now - start < Duration::from_secs(40) {
        rig.round([At(1, 0.81), At(2, usage(&rig))]);
    }
    assert_eq!(headline(&rig), ["/b in 25s", "/a not in sight"]);
    while rig.now - start < Duration::from_secs(101) {
        rig.round([At(1, 0.81), At(2, usage(&rig))]);
    }
    assert_eq!(headline(&rig), ["/a not in sight", "/b not in sight"]);
    rig.round([At(1, 0.81), Fails]);
    assert_eq!(headline(&rig)[1], "/b unknown");
}

#[test]
fn a_lock_on_two_disks_says_so_and_one_that_fills_under_it_is_an_alert() {
    let mut rig = rig(&[]);
    let alerts = |rig: &Rig| {
        rig.gate("client").check();
        let mut builder = StatusBuilder::default();
        rig.guard.status(&mut builder, rig.now);
        builder.alerts.into_iter().map(|alert| alert.message).collect::<String>()
    };
    // The second disk's step comes within the grace.
    for usage in [0.1, 0.2, 0.2, 0.2, 0.2, 0.2, 0.2] {
        rig.round([At(1, 0.9), At(2, usage)]);
    }
    assert!(!alerts(&rig).contains("still fills"));
    rig.round([At(1, 0.82), At(2, 0.81)]);
    assert!(alerts(&rig).contains("`/b` still fills"));
    assert!(alerts(&rig).contains("until 80%: free 39 MiB more in /a, and space on 1 more."));
}

#[test]
fn samples_come_sooner_as_headroom_shrinks_and_stop_any_writer_near_the_limit() {
    let mut idle = rig(&[]);
    let waits = [0.0, 0.5, 0.8, 0.8499].map(|usage| {
        assert!((0..2000).all(|_| !idle.locked_at(usage)));
        idle.round([At(1, usage); 2]).as_millis()
    });
    assert_eq!(waits, [527, 217, 31, 10]);
    assert!(idle.round([At(1, 0.9); 2]) <= Duration::from_secs(1));

    for bytes_per_second in [1e7, 1e9, 3e9] {
        let (mut rig, mut usage) = (rig(&[]), 0.0);
        let mut rounds = 0..100_000;
        while !rig.guard.is_locked() {
            assert!(rounds.next().is_some() && usage < 0.87, "{usage} at {bytes_per_second} B/s");
            usage += rig.round([At(1, usage); 2]).as_secs_f64() * bytes_per_second / TOTAL as f64;
        }
    }
}

#[test]
fn status_has_the_marks_that_a_floor_or_a_headroom_gives() {
    let marks = |settings: &[(&str, &str)]| {
        let mut rig = rig(settings);
        rig.locked_at(0.1);
        let headroom = rig.headroom();
        [headroom.limit.unwrap(), headroom.marks[0].value]
            .map(|used| (TOTAL - used).div_ceil(1000) / 10)
    };
    let off = ("server.data-disk.write-limit-ratio", "1.0");
    assert_eq!(marks(&[]), [30_000, 40_000]);
    assert_eq!(marks(&[("weir.policy.write.max-headroom", "30000000")]), [3000, 4000]);
    assert_eq!(marks(&[("weir.policy.write.min-free", "600000000")]), [60_000, 80_000]);
    assert_eq!(marks(&[off, ("weir.policy.write.min-free", "3000000")]), [300, 400]);
}

#[test]
fn the_check_interval_is_the_longest_wait() {
    let slow = ("weir.policy.write.fastest-fill", "1kb");
    assert_eq!(rig(&[slow]).round([At(1, 0.1); 2]), Duration::from_secs(30));
    let short = ("server.data-disk.check-interval", "5ms");
    assert_eq!(rig(&[short]).round([At(1, 0.1); 2]), Duration::from_millis(5));
}

/// Writes are done in order.
fn wait_for_writes(state: &StateDir) {
    let last = state.submit("last", |_| Ok(()));
    while last.wait().is_err() {}
}

#[test]
fn a_sampler_that_stops_is_a_failure_of_the_host() {
    let mut rig = rig(&[]);
    let due = rig.now + rig.round([At(1, 0.1); 2]);
    let failures_after = |seconds| {
        let mut builder = StatusBuilder::default();
        rig.guard.status(&mut builder, due + Duration::from_secs(seconds));
        builder.failures.len()
    };
    assert_eq!([0, 2, 3].map(failures_after), [0, 0, 1]);
}

#[test]
fn a_lock_survives_a_restart_and_a_corrupt_record_counts_as_one() {
    let dir = tempfile::tempdir().unwrap();
    let state = StateDir::open(dir.path(), &[]).unwrap();
    let restart = |before: Rig| {
        drop(before);
        wait_for_writes(&state);
        Rig::new(&[], &state)
    };
    let mut rig = Rig::new(&[], &state);
    assert!(!rig.locked_at(0.82));
    rig = restart(rig);
    assert_eq!([0.82, 0.9].map(|usage| rig.locked_at(usage)), [false, true]);
    rig = restart(rig);
    assert!(rig.locked_after([Fails, At(2, 0.1)]), "the failing folder may be the full one");
    assert_eq!([0.82, 0.80].map(|usage| rig.locked_at(usage)), [true, false]);

    wait_for_writes(&state);
    std::fs::write(dir.path().join("write-lock"), "garbage").unwrap();
    rig = restart(rig);
    assert_eq!([0.82, 0.80].map(|usage| rig.locked_at(usage)), [true, false]);
    assert!(!restart(rig).locked_at(0.82));
}

#[test]
fn a_lock_is_advisory_until_a_server_asks_and_again_after_a_minute() {
    let mut rig = rig(&[]);
    rig.locked_at(0.9);
    rig.gate("replication").check();
    assert!(rig.status().advisory);
    rig.gate("client").check();
    assert!(!rig.status().advisory);
    rig.locked_at(0.9);
    assert!(!rig.status().advisory);
    rig.now += Duration::from_secs(60);
    assert!(rig.status().advisory);
}

#[test]
fn whatever_a_policy_says_replication_passes_and_its_words_stay_text() {
    let policy =
        testing::serving(&Guest::rejecting("no\\0a", 3), &[DIRS, ("weir.write.classes", "bulk")]);
    let mut rig = Rig::with(policy, &StateDir::default());
    rig.locked_at(0.1);
    assert_eq!(rig.gate("bulk").rejection().unwrap().message(), "no\\n");
    assert_eq!(rig.gate("replication").check(), Verdict::Allow);
    let error = rig.guard.gate("bilk", HostRef::default()).unwrap_err();
    assert!(error.to_string().contains("`client`, `replication`, `bulk`"));
}

#[tokio::test]
async fn a_change_wakes_tasks_and_threads() {
    let mut rig = rig(&[]);
    let gate = rig.gate("client");
    let (for_task, for_thread) = (gate.clone(), gate.clone());
    let task = tokio::spawn(async move { for_task.changed(Verdict::Allow).await });
    let thread =
        std::thread::spawn(move || for_thread.changed_blocking(Verdict::Allow, Duration::MAX));
    tokio::task::yield_now().await;
    assert_eq!(gate.changed_blocking(Verdict::Allow, Duration::ZERO), Verdict::Allow);
    rig.locked_at(0.9);
    assert_eq!((task.await.unwrap(), thread.join().unwrap()), (Verdict::Reject, Verdict::Reject));
}

const KAFKA: (&str, &str) = ("node.id", "3");

/// The page's text for the folders, with their names in place of their ids.
fn open_folders(rig: &Rig) -> String {
    let text = folders::page_text(&rig.guard.class_verdicts()).unwrap();
    ["/a", "/b"].iter().fold(text, |text, dir| text.replace(&folders::id(dir.as_ref()), dir))
}

#[test]
fn beside_kafka_each_folder_locks_and_unlocks_by_itself_also_across_a_restart() {
    let home = tempfile::tempdir().unwrap();
    let state = StateDir::open(home.path(), &[]).unwrap();
    let mut rig = Rig::new(&[KAFKA], &state);
    assert!(rig.locked_after([At(1, 0.9), At(2, 0.82)]));
    assert_eq!(
        rig.gate("client").rejection().unwrap().message(),
        "Broker 3 has rejected writes because the data disk usage reached 90.00% (limit: 85.00%) \
         in /a. Weir lets producers in again at 80.00%. Delete topics, lower their retention or \
         add space."
    );
    wait_for_writes(&state);

    let mut rig = Rig::new(&[KAFKA], &state);
    assert!(rig.locked_after([At(1, 0.82), At(2, 0.82)]));
    assert_eq!(open_folders(&rig), "client /b\n");
    assert!(!rig.locked_after([At(1, 0.80), At(2, 0.82)]));
    assert_eq!(open_folders(&rig), "client /a /b\n");
    assert_eq!(folders::id("/data/./1/".as_ref()), "7d242b31", "the agent has the same id");
}

#[test]
fn beside_kafka_one_folder_is_paced_while_another_is_locked() {
    let ramp = ("weir.policy.write.throttle-from-ratio", "0.75");
    let mut rig = rig(&[KAFKA, ramp, ("weir.write.classes", "bulk")]);
    assert!(rig.locked_after([At(1, 0.75), At(2, 0.9)]));
    assert_eq!(open_folders(&rig), "client /a=67108864\n");
}

#[test]
fn a_full_metadata_volume_is_critical_and_pauses_nobody() {
    let mut rig = rig(&[KAFKA, ("data.dirs", "/a"), ("metadata.log.dir", "/b")]);
    assert!(!rig.locked_after([At(1, 0.1), At(2, 0.9)]));
    let mut builder = StatusBuilder::default();
    rig.guard.status(&mut builder, rig.now);
    let kinds: Vec<_> = builder.headroom.iter().map(|it| (it.kind.as_str(), it.health)).collect();
    assert_eq!(kinds, [("disk", Health::Ok), ("metadata-log", Health::Critical)]);
    assert!(builder.alerts[0].message.contains("KRaft metadata log `/b`"));
}
