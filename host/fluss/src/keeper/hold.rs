//! Why a host that is set to trim must only observe: it may not know all that is to be kept.

use std::time::Duration;

use weir_base::settings::Settings;
use weir_zookeeper::client::ZkError;

use crate::trim::shared;
use crate::trim::trimmer::Trimmer;

/// How often a hold is looked at again. Nothing announces that a broken file has been removed.
pub(super) const RECHECK: Duration = Duration::from_secs(2);

/// The alert, if there is a hold. Only a fault of the connection is an error.
pub(super) async fn find(
    trimmer: &Trimmer,
    settings: &Settings,
) -> Result<Option<String>, ZkError> {
    let until = if trimmer.policy.has_failed_file() {
        "`retention.wasm` is mended or removed: the built-in policy could drop what it would keep"
            .to_owned()
    } else {
        match shared::read(&trimmer.session).await {
            Ok(pairs) if shared::are_in_force(&pairs, settings) => return Ok(None),
            Ok(_) => "it has applied the shared settings, some of which bear on trims".to_owned(),
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => format!("it can read the shared settings: {error}"),
        }
    };
    Ok(Some(format!("this host does not trim until {until}")))
}
