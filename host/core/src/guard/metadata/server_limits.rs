//! The limits that a server gives with its commit, because it knows them better than a setting.

use super::{Commit, CommitError, MetadataGuard, Verdict, limit};
use crate::decision::metadata::Limit;
use crate::settings::keys::metadata::{MAX_BYTES, MAX_RECORDS};
use crate::settings::{Key, Settings};
use crate::text;

/// The most that a server takes in one batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerLimits {
    /// Records.
    pub max_records: Option<u64>,
    /// Bytes.
    pub max_bytes: Option<u64>,
}

impl MetadataGuard {
    /// Like [`Self::check`]. The server's limits replace the defaults, and a setting can lower them.
    pub(crate) fn check_within(
        &self,
        commit: &Commit,
        limits: ServerLimits,
    ) -> Result<Verdict, CommitError> {
        let mut input = commit.to_input()?;
        let settings = self.settings();
        input.record_limit = lower(&settings, &MAX_RECORDS, &input.target, limits.max_records);
        input.byte_limit = lower(&settings, &MAX_BYTES, &input.target, limits.max_bytes);
        // Only the settings name targets, so they bound what status keeps.
        let is_known = [MAX_RECORDS, MAX_BYTES]
            .iter()
            .any(|key| settings.get_for(key, &input.target).is_some());
        if !is_known {
            return Err(CommitError::UnknownTarget { target: text::printable(&input.target, 128) });
        }
        Ok(self.decide(input))
    }
}

fn lower(
    settings: &Settings,
    key: &Key<Option<u64>>,
    target: &str,
    servers: Option<u64>,
) -> Option<Limit> {
    let configured = limit(settings, key, target);
    let Some(value) = servers else { return configured };
    let lower = configured.filter(|limit| limit.value < value && settings.is_set_for(key, target));
    lower.or_else(|| Some(Limit { value, setting: "the server's own".to_owned() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_limit_replaces_the_default_and_only_a_lower_setting_wins() {
        const KEY: &str = "weir.metadata.kraft.max-records";
        for (setting, expected) in [(None, 25_000), (Some("30000"), 25_000), (Some("500"), 500)] {
            let settings = Settings::from_pairs(setting.map(|value| (KEY, value))).unwrap();
            let limit = lower(&settings, &MAX_RECORDS, "kraft", Some(25_000)).unwrap();
            assert_eq!((limit.value, limit.setting == KEY), (expected, expected == 500));
        }
    }
}
