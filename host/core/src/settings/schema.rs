//! The list of all keys.

use weir_base::settings::{Schema, Settings, SettingsError};
use weir_guards::{admission, agents, backoff, metadata, server, write};

use super::keys;

/// Every key that Weir reads, under its heading in the manual.
pub static SCHEMA: Schema = Schema {
    areas: &[
        ("Host", server::KEYS),
        ("Host", weir_engine::keys::KEYS),
        ("Host", keys::KEYS),
        ("Disk", write::keys::KEYS),
        ("Disk", server::folders::KEYS),
        ("Kafka", server::kafka::KEYS),
        ("Verdict page", write::page::keys::KEYS),
        ("Agent", agents::keys::KEYS),
        ("Admission", admission::keys::KEYS),
        ("ZooKeeper", weir_zookeeper::keys::KEYS),
        ("Fleet", weir_fleet::keys::KEYS),
        ("Backoff", backoff::keys::KEYS),
        ("Commits", metadata::keys::KEYS),
        ("Proxy", weir_proxy::keys::KEYS),
        ("Retention", weir_fluss::keys::KEYS),
        ("Flink", weir_flink::keys::KEYS),
        ("Policies", weir_engine::decision::KEYS),
    ],
    checks: &[
        server::check,
        write::keys::check,
        server::folders::check,
        agents::keys::check,
        weir_zookeeper::keys::check,
        weir_fleet::keys::check,
        weir_proxy::keys::check,
        check_keeper,
        weir_flink::keys::check,
    ],
};

fn check_keeper(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    let has_ensemble = weir_proxy::keys::zookeeper_address(settings).is_some();
    weir_fluss::keys::check(settings, has_ensemble, warnings);
    Ok(())
}
