//! Every key that Weir reads, by area. Each area declares its keys with `keys!`, and checks the
//! relations between them in `check`. A policy checks those between the keys that it is given.

pub mod admission;
pub mod agent;
pub mod backoff;
pub mod flink;
pub mod host;
pub mod kafka;
pub mod metadata;
pub mod page;
pub mod policy;
pub mod proxy;
pub mod retention;
pub mod write;
pub mod zookeeper;

use std::path::PathBuf;

use super::{Key, Settings, SettingsError, Spec};

/// The keys of each area, under its heading in the manual.
pub const AREAS: &[(&str, &[Spec])] = &[
    ("Host", host::KEYS),
    ("Disk", write::KEYS),
    ("Kafka", kafka::KEYS),
    ("Verdict page", page::KEYS),
    ("Agent", agent::KEYS),
    ("Admission", admission::KEYS),
    ("ZooKeeper", zookeeper::KEYS),
    ("Backoff", backoff::KEYS),
    ("Commits", metadata::KEYS),
    ("Proxy", proxy::KEYS),
    ("Retention", retention::KEYS),
    ("Flink", flink::KEYS),
    ("Policies", policy::KEYS),
];

pub(super) fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    let checks = [
        host::check,
        write::check,
        kafka::check,
        page::check,
        agent::check,
        admission::check,
        zookeeper::check,
        backoff::check,
        metadata::check,
        proxy::check,
        retention::check,
        flink::check,
    ];
    checks.iter().try_for_each(|check| check(settings, warnings))
}

pub(super) fn all() -> impl Iterator<Item = &'static Spec> {
    AREAS.iter().flat_map(|(_, specs)| *specs)
}

/// The key's entry, or that of its family.
pub fn find(key: &str) -> Option<&'static Spec> {
    let exact = all().find(|spec| spec.name == key);
    exact.or_else(|| all().find(|spec| spec.member(key).is_some()))
}

/// Weir cannot know which of a custom policy's keys are secrets, so it goes by their names.
pub(super) fn is_secret(key: &str) -> bool {
    find(key).is_some_and(|spec| {
        let member = spec.member(key).unwrap_or_default().to_ascii_lowercase();
        spec.secret || ["password", "secret", "token"].iter().any(|word| member.ends_with(word))
    })
}

/// A server's keys that go unread once another is set, and so may hold a placeholder.
pub(super) const SUPERSEDED: [(&str, &str); 8] = [
    (write::DATA_DIR.name(), write::DATA_DIRS.name()),
    (host::TABLET_SERVER_ID.name(), host::SERVER_ID.name()),
    (kafka::LOG_DIR.name(), kafka::LOG_DIRS.name()),
    (kafka::LOG_DIRS.name(), write::DATA_DIRS.name()),
    (kafka::BROKER_ID.name(), kafka::NODE_ID.name()),
    (kafka::BROKER_ID.name(), host::SERVER_ID.name()),
    (kafka::NODE_ID.name(), host::SERVER_ID.name()),
    (zookeeper::FLUSS_ADDRESS.name(), zookeeper::ADDRESS.name()),
];

/// The keys that name a file without which a host does not start.
pub(crate) const FILES_NEEDED: [&Key<Option<PathBuf>>; 5] = [
    &host::TOKEN_FILE,
    &zookeeper::PASSWORD_FILE,
    &zookeeper::TLS_CA_FILE,
    &zookeeper::TLS_CERT_FILE,
    &zookeeper::TLS_KEY_FILE,
];
