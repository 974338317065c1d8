//! Holds: a host that is set to trim only observes while it may not know what must be kept.

use std::time::Duration;

use weir_base::settings::Settings;
use weir_zookeeper::client::ZkError;

use crate::trim::shared;
use crate::trim::trimmer::Trimmer;

/// How often a hold is checked again. Nothing announces that a broken file has been removed.
pub(super) const RECHECK: Duration = Duration::from_secs(2);

/// The alert, if there is a hold. Only a fault of the connection is an error.
pub(super) async fn find(
    trimmer: &Trimmer,
    settings: &Settings,
) -> Result<Option<String>, ZkError> {
    let until = if trimmer.policy.has_failed_file() {
        "`retention.wasm` is fixed or removed: the built-in policy could drop too much".to_owned()
    } else {
        match shared::read(&trimmer.session).await {
            Ok(pairs) if shared::are_in_force(&pairs, settings) => return Ok(None),
            Ok(_) => "it has applied the shared settings, some of which affect trims".to_owned(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => format!("it can read the shared settings: {error}"),
        }
    };
    Ok(Some(format!("this host does not trim until {until}")))
}
