//! Holds: a host that is set to trim only observes while it may not know what must be kept.

use weir_base::settings::Settings;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_zookeeper::client::ZkError;

use crate::trim::shared;
use crate::trim::trimmer::Trimmer;

/// The alert, if there is a hold. Only a fault of the connection is an error.
pub(super) async fn find(
    trimmer: &Trimmer,
    settings: &Settings,
) -> Result<Option<String>, ZkError> {
    let until = if let Some(until) = of_policy(&trimmer.policy) {
        until.to_owned()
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

/// What trims wait for, if the policy that serves may not be the one that is meant to.
pub(super) fn of_policy(policy: &Policy<Retention>) -> Option<&'static str> {
    let holds = [
        (policy.is_folder_missing(), FOLDER_IS_BACK),
        (policy.is_store_unread(), STORE_IS_READ),
        (policy.is_starting() || policy.is_compiling(), MODULE_IS_COMPILED),
        (policy.has_failed_file(), FILE_IS_FIXED),
    ];
    holds.into_iter().find_map(|(applies, until)| applies.then_some(until))
}

const FOLDER_IS_BACK: &str = "its policy folder is back: a `retention.wasm` in it could keep more \
                              than the policy that serves";
const STORE_IS_READ: &str =
    "it has read the fleet's store, whose `retention` policy could keep more";
const MODULE_IS_COMPILED: &str = "its `retention` module is compiled";
const FILE_IS_FIXED: &str =
    "`retention.wasm` is fixed or removed: the built-in policy could drop too much";
