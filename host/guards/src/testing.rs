//! Policies for the tests of guards.

use std::sync::Arc;

use weir_base::settings::Settings;
use weir_engine::decision::Decision;
use weir_engine::policy::Policy;
pub(crate) use weir_test_guests::{Guest, SPIN};

/// The built-in policy with these settings.
pub(crate) fn builtin<D: Decision>(settings: &[(&str, &str)]) -> Policy<D> {
    Policy::load(&parse(settings), None).unwrap()
}

/// A policy that runs this guest, which must pass its test calls.
pub(crate) fn serving<D: Decision>(guest: &Guest, settings: &[(&str, &str)]) -> Policy<D> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join(format!("{}.wasm", D::KIND)), guest.build()).unwrap();
    let policy = Policy::load(&parse(settings), Some(dir.path().into())).unwrap();
    assert_eq!(policy.status().last_error, None);
    policy
}

pub(crate) fn parse(settings: &[(&str, &str)]) -> Arc<Settings> {
    Arc::new(weir::settings::SCHEMA.settings(settings.iter().copied()).unwrap())
}
