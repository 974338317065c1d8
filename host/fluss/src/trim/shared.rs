//! The settings that `weir config set` has shared. One of them may be all that keeps an entry, so
//! nothing is trimmed before they are read.

use std::time::Duration;

use weir_base::settings::{Layer, Pairs, Settings, SettingsWatch};
use weir_zookeeper::client::{Session, ZkError};
use weir_zookeeper::keys::{FLUSS_MAX_REPLY, MAX_REPLY, MAX_REQUEST};

use crate::keys::MODE;

/// Reads the shared settings that affect trims.
pub async fn read(session: &Session) -> Result<Pairs, ZkError> {
    let mut pairs = session.shared_settings().await?;
    pairs.retain(|key, _| affects_trims(key));
    Ok(pairs)
}

/// Whether a host has them, and none that has since been unset. It may have refused them over a key
/// that has nothing to do with trims.
pub(crate) fn are_in_force(pairs: &Pairs, settings: &Settings) -> bool {
    let Ok(wanted) = settings.schema().settings(pairs).map(|wanted| wanted.shown()) else {
        return false;
    };
    let own = settings.shown();
    let has = |key: &String| {
        let both = own.get(key).zip(wanted.get(key));
        both.is_some_and(|(own, wanted)| own.layer > Layer::Shared || own.value == wanted.value)
    };
    let mut shared =
        own.iter().filter(|(key, own)| own.layer == Layer::Shared && affects_trims(key));
    pairs.keys().all(has) && shared.all(|(key, _)| pairs.contains_key(key))
}

/// Gives a host that has just connected time to apply them, so that it need not put trims on hold.
pub(crate) async fn catch_up(session: &Session, settings: &mut SettingsWatch) {
    let Ok(pairs) = read(session).await else { return };
    let applied = settings.wait_for(|settings| are_in_force(&pairs, settings));
    let _ = tokio::time::timeout(TIMEOUT, applied).await;
}

pub(crate) fn affects_trims(key: &str) -> bool {
    key.starts_with("weir.policy.retention.")
        || [MODE.name(), MAX_REQUEST.name(), MAX_REPLY.name(), FLUSS_MAX_REPLY.name()]
            .contains(&key)
}

const TIMEOUT: Duration = Duration::from_secs(3);
