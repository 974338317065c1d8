//! The limits that a server gives with its commit, because it knows them better than a setting.

use super::status::LimitSource;
use super::{Commit, CommitError, MetadataGuard, Verdict, limit};
use crate::decision::metadata::Limit;
use crate::settings::keys::metadata::{MAX_BYTES, MAX_RECORDS};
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
        let mut source = LimitSource::Settings;
        let mut lower = |key, servers: Option<u64>| {
            let configured = limit(&settings, key, &input.target);
            let Some(value) = servers else { return configured };
            let is_lower =
                |limit: &Limit| limit.value < value && settings.is_set_for(key, &input.target);
            configured.filter(is_lower).or_else(|| {
                source = LimitSource::Caller;
                Some(Limit { value, setting: "the server's own".to_owned() })
            })
        };
        input.record_limit = lower(&MAX_RECORDS, limits.max_records);
        input.byte_limit = lower(&MAX_BYTES, limits.max_bytes);
        // Only the settings name targets, so they bound what status keeps.
        let is_known = [MAX_RECORDS, MAX_BYTES]
            .iter()
            .any(|key| settings.get_for(key, &input.target).is_some());
        if !is_known {
            return Err(CommitError::UnknownTarget { target: text::printable(&input.target, 128) });
        }
        Ok(self.decide(input, source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::guard::metadata::Item;
    use crate::policy::testing;

    #[test]
    fn a_servers_limit_replaces_the_default_and_only_a_lower_setting_wins() {
        const KEY: &str = "weir.metadata.kraft.max-records";
        for (setting, expected) in [(None, 25_000), (Some("30000"), 25_000), (Some("500"), 500)] {
            let settings = Vec::from_iter(setting.map(|value| (KEY, value)));
            let watch = tokio::sync::watch::channel(testing::parse(&settings)).1;
            let guard = MetadataGuard::new(testing::builtin(&[]), watch, Default::default());
            let limits = ServerLimits { max_records: Some(25_000), max_bytes: None };
            let commit = Commit::atomic("kraft", [Item::new(40_000, 1)]);
            let refusal =
                guard.check_within(&commit, limits).unwrap().rejection().unwrap().to_string();
            let digits = refusal.replace(',', "");
            assert!(digits.contains(&format!("limit of {expected} ")), "{refusal}");
            assert_eq!(refusal.contains(KEY), expected == 500, "{refusal}");
        }
    }
}
