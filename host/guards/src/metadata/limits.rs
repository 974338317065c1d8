//! The hard limits of a commit: from the settings, or from a server that knows them better.

use weir_base::settings::{Key, Settings};
use weir_base::text;
use weir_engine::decision::metadata::{Input, Limit};

use super::commit::{Commit, CommitError};
use super::keys::{MAX_BYTES, MAX_RECORDS};
use super::status::LimitSource;

/// A target's hard limit, if it has one.
pub fn limit(settings: &Settings, key: &Key<Option<u64>>, target: &str) -> Option<Limit> {
    settings.get_for(key, target).map(|value| Limit { value, setting: key.name_for(target) })
}

/// The policy's input. A server's limits replace the defaults, and a setting can lower them.
pub(super) fn policy_input(
    settings: &Settings,
    commit: &Commit,
) -> Result<(Input, LimitSource), CommitError> {
    let mut input = commit.to_input()?;
    let mut source = LimitSource::Settings;
    let mut lower = |key, from_server: Option<u64>| {
        let configured = limit(settings, key, &input.target);
        let Some(value) = from_server else { return configured };
        let is_lower =
            |limit: &Limit| limit.value < value && settings.is_set_for(key, &input.target);
        configured.filter(is_lower).or_else(|| {
            source = LimitSource::Caller;
            Some(Limit { value, setting: "the server's own".to_owned() })
        })
    };
    input.record_limit = lower(&MAX_RECORDS, commit.max_records);
    input.byte_limit = lower(&MAX_BYTES, commit.max_bytes);
    if let Some(limit) = &mut input.byte_limit {
        // Each batch has a header, however the commit is split.
        limit.value = limit.value.saturating_sub(commit.framing().batch_bytes);
    }
    // Only the settings name targets, so they bound what status keeps.
    let is_known =
        [MAX_RECORDS, MAX_BYTES].iter().any(|key| settings.get_for(key, &input.target).is_some());
    if !is_known {
        return Err(CommitError::UnknownTarget { target: text::printable(&input.target, 128) });
    }
    Ok((input, source))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn a_servers_limit_replaces_the_default_and_only_a_lower_setting_wins() {
        const KEY: &str = "weir.metadata.kraft.max-records";
        for (setting, expected) in [(None, 25_000), (Some("30000"), 25_000), (Some("500"), 500)] {
            let settings = testing::parse(&Vec::from_iter(setting.map(|value| (KEY, value))));
            let commit = Commit::atomic("kraft", []).within(Some(25_000), None);
            let (input, source) = policy_input(&settings, &commit).unwrap();
            let limit = input.record_limit.unwrap();
            assert_eq!((limit.value, limit.setting == KEY), (expected, expected == 500));
            assert_eq!(source == LimitSource::Settings, expected == 500);
        }
    }
}
