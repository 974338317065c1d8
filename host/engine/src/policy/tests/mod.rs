//! The life of a policy, with real files and real guests. Time is moved by hand.

mod logging;
mod published;
mod restart;
mod rollout;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use weir::settings::SCHEMA;
use weir_base::audit::Author;
use weir_base::clock;
use weir_base::settings::{Settings, SettingsError};
use weir_base::state::StateDir;
use weir_test_guests::{Guest, SPIN};

use super::offline::PolicyModule;
use super::status::{OverrideKind, PolicyStatus, Source};
use super::*;
use crate::decision::backoff::Backoff;
use crate::decision::configure::Setting;
use crate::decision::retention::Retention;
use crate::decision::{DecisionKind, backoff, retention};

fn parse(settings: &[(&str, &str)]) -> Arc<Settings> {
    Arc::new(SCHEMA.settings(settings.iter().copied()).unwrap())
}

/// Folders, and a host's policies that can be restarted on them.
struct TestHost {
    root: TempDir,
    policies: Policies,
    now: Instant,
}

/// What the built-in policy gives for [`TestHost::delay`]'s input with the default settings.
const BUILTIN: u64 = 750;

impl TestHost {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("policies")).unwrap();
        Self { policies: Self::start(root.path(), &[]), root, now: clock::now() }
    }

    fn start(root: &Path, settings: &[(&str, &str)]) -> Policies {
        let state = StateDir::open(&root.join("state"), &[]).unwrap();
        Policies::load(&parse(settings), PolicySources::new(Some(root.join("policies")), state))
            .unwrap()
    }

    fn operate(&self, step: &OperatorStep) -> Result<PolicyStatus, RolloutError> {
        self.policies.operate(DecisionKind::Backoff, step, &Author::new("an operator"))
    }

    fn restart(&mut self) {
        self.policies.context.state.release();
        self.policies = Self::start(self.root.path(), &[]);
    }

    fn advance(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.policies.poll(true, self.now);
        while self.policies.slots.iter().any(|slot| slot.is_compiling()) {
            self.policies.context.reload_signal.wait(Duration::MAX);
            self.policies.poll(true, self.now);
        }
        // Writes are done in order.
        let _ = self.policies.context.state.submit("last", |_| Ok(())).wait();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.root.path().join("policies").join(name)
    }

    fn state_file(&self, name: &str) -> PathBuf {
        self.root.path().join("state").join(name)
    }

    fn put(&mut self, name: &str, bytes: &[u8]) {
        fs::write(self.file(name), bytes).unwrap();
        self.advance(0);
    }

    fn serve(&mut self, guest: Guest) {
        self.put("backoff.wasm", &guest.build());
    }

    fn set(&mut self, settings: &[(&str, &str)]) -> Result<(), SettingsError> {
        self.policies.stage(&parse(settings))?.commit();
        self.advance(0);
        Ok(())
    }

    fn delay(&self, attempt: u32) -> u64 {
        let input =
            backoff::Input { attempt, pressure: 0.5, max_delay_ms: 3000, ..Default::default() };
        self.policies.get::<Backoff>().decide(&input).unwrap().delay_ms
    }

    fn status(&self) -> PolicyStatus {
        self.policies.get::<Backoff>().status()
    }
}

fn flaky(ms: u64) -> Guest {
    Guest::delaying(ms).on_attempt_13("unreachable")
}

/// Refuses its settings when it is given more than the defaults.
fn strict(ms: u64) -> Guest {
    let defaults = Setting::list(&SCHEMA.defaults(), DecisionKind::Backoff).len();
    Guest::delaying(ms).configuring(&format!(
        "(i32.store8 (i32.const 64) (i32.gt_u (local.get 1) (i32.const {defaults})))"
    ))
}

#[test]
fn every_builtin_passes_its_trials_with_the_default_settings() {
    for &kind in DecisionKind::ALL {
        let runner = PolicyModule::builtin(kind).validate(kind, &SCHEMA.defaults());
        let report = runner.unwrap().report;
        assert_eq!(report.warnings, Vec::<String>::new());
        assert!(report.fuel > 0 && report.fuel < report.fuel_limit / 10, "{report:?}");
    }
}

#[test]
fn a_file_replaces_the_builtin_until_it_is_removed_for_good() {
    let mut host = TestHost::new();
    assert_eq!((host.delay(0), host.status().generation), (BUILTIN, 1));
    host.serve(Guest::delaying(1));
    let status = host.status();
    assert_eq!((host.delay(0), status.source, status.generation), (1, Source::File, 2));
    host.serve(Guest::delaying(1));
    assert_eq!(host.status().generation, 2);

    fs::remove_file(host.file("backoff.wasm")).unwrap();
    host.advance(0);
    assert_eq!(host.delay(0), 1);
    host.advance(2);
    assert_eq!((host.delay(0), host.status().source), (BUILTIN, Source::Builtin));
}

#[test]
fn a_bad_file_changes_nothing_and_status_says_why_even_after_a_restart() {
    let mut host = TestHost::new();
    let good = Guest::delaying(1).build();
    host.put("backoff.wasm", &good);
    let looping = Guest::delaying(2).deciding(SPIN).build();
    for (bytes, why) in [
        (&[][..], "it is empty"),
        (&good[..good.len() / 2], "cut short"),
        (&looping, "endless loop"),
    ] {
        host.put("backoff.wasm", bytes);
        host.advance(60);
        for _ in 0..2 {
            assert_eq!(host.delay(0), 1);
            assert!(host.status().last_error.unwrap().contains(why));
            host.restart();
        }
    }
    host.put("backoff.wasm", &good);
    assert_eq!(host.status().last_error, None);
}

#[test]
fn a_deferral_goes_to_the_builtin_and_not_to_the_previous_module() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    host.serve(Guest::new(DecisionKind::Backoff));
    assert_eq!(host.delay(0), BUILTIN);
}

#[test]
fn a_fault_falls_back_and_a_module_that_keeps_faulting_is_rolled_back_for_good() {
    let mut host = TestHost::new();
    host.serve(flaky(1));
    assert_eq!((host.delay(13), host.delay(0)), (BUILTIN, 1));
    host.serve(Guest::delaying(2));
    host.serve(flaky(3));
    let delays = [13, 0, 13, 13, 13, 0, 13, 0].map(|attempt| host.delay(attempt));
    assert_eq!(delays, [2, 3, 2, 2, 2, 3, 2, 2]);

    host.advance(0);
    for _ in 0..2 {
        let status = host.status();
        assert_eq!((host.delay(0), status.override_.unwrap().kind), (2, OverrideKind::Faulting));
        assert!(status.last_error.unwrap().contains("rolled back after 5 faults"));
        host.restart();
    }
    host.serve(Guest::delaying(4));
    assert_eq!(host.delay(0), 4);
    assert_eq!((host.status().override_, host.status().last_error), (None, None));
}

#[test]
fn a_retention_policy_has_no_fallback() {
    let mut host = TestHost::new();
    let on_budget_13 = "(if (i64.eq (local.get 7) (i64.const 13)) (then unreachable))";
    host.put("retention.wasm", &Guest::new(DecisionKind::Retention).deciding(on_budget_13).build());
    let policy = host.policies.get::<Retention>();
    let input = retention::Input { budget_bytes: 13, ..Default::default() };
    for _ in 0..10 {
        assert!(policy.decide(&input).is_err());
        host.advance(1);
    }
    assert_eq!((policy.status().source, policy.status().faults.count), (Source::File, 10));
}

#[test]
fn settings_change_whole_or_not_at_all() {
    let mut host = TestHost::new();
    let slower = ("client.writer.kv-backpressure.max-throttle", "4s");
    let refused = host.set(&[slower, ("server.data-disk.write-recover-ratio", "0.9")]).unwrap_err();
    assert!(refused.to_string().contains("Invalid disk write-limit configuration:"), "{refused}");
    assert_eq!(host.status().generation, 1);

    host.set(&[slower]).unwrap();
    assert_eq!(host.status().generation, 2);
    assert_eq!(host.policies.get::<crate::decision::write::Write>().status().generation, 1);
}

#[test]
fn the_serving_module_can_refuse_settings_and_the_previous_one_cannot() {
    let mut host = TestHost::new();
    let extra = [("weir.policy.backoff.extra", "1")];
    host.serve(strict(1));
    assert!(host.set(&extra).is_err());

    host.serve(flaky(2));
    host.set(&extra).unwrap();
    assert_eq!(host.delay(13), BUILTIN);
}

#[test]
fn a_file_that_refused_the_settings_serves_once_they_are_fixed() {
    let mut host = TestHost::new();
    host.set(&[("weir.policy.backoff.extra", "1")]).unwrap();
    assert!(host.status().warnings[0].contains("does not read this key"));
    host.serve(strict(1));
    assert!(host.status().last_error.unwrap().contains("refuses the setting"));
    host.set(&[]).unwrap();
    assert_eq!(host.delay(0), 1);
}

#[test]
fn a_state_folder_that_hangs_blocks_no_swap_setting_or_rollback() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    // The write of the manifest waits for this pipe's reader, and then fails.
    let pipe = host.state_file(".policy-backoff.json.tmp");
    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, rustix::fs::Mode::RWXU).unwrap();
    host.serve(Guest::delaying(2));
    assert_eq!((host.delay(0), host.status().unsaved), (2, true));
    host.set(&[("client.writer.kv-backpressure.max-throttle", "4s")]).unwrap();
    host.operate(&OperatorStep::RollBack).unwrap();
    assert_eq!((host.delay(0), host.status().unsaved), (1, true));

    fs::read(pipe).unwrap();
    while host.status().unsaved {
        std::thread::yield_now();
    }
    host.restart();
    assert_eq!(host.delay(0), 1);
}
