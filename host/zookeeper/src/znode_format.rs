//! The JSON of Weir's own znodes. `docs/formats.md` describes them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_base::format::{self, DecodeError};

/// The znode with what `weir config set` has given to all hosts.
pub const SETTINGS: &str = "settings";
/// The znode that records a loss of data, until `weir cluster recover` is run.
pub const RECOVERY: &str = "recovery";
const VERSION: u32 = 1;

/// The content with its format version.
pub fn encode(content: &impl Serialize) -> Vec<u8> {
    format::encode(content, VERSION)
}

/// Reads a znode that this host may rewrite, which it must not do to one of a later version.
pub fn decode<T: DeserializeOwned>(data: &[u8]) -> Result<T, String> {
    format::decode(data, VERSION).map_err(|error| match error {
        DecodeError::Newer(newer) => newer.to_string(),
        corrupt => format!("it is corrupt ({corrupt}): fix it, or delete it to start again"),
    })
}

/// Whether the znode `recovery` records a loss of shared settings. `weir-cluster` has its whole type.
#[cfg(feature = "client")]
pub(crate) fn has_lost_settings(recovery: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Record {
        loss: Option<Loss>,
    }
    #[derive(serde::Deserialize)]
    struct Loss {
        settings: Option<serde::de::IgnoredAny>,
    }
    decode::<Record>(recovery).is_ok_and(|it| it.loss.is_some_and(|loss| loss.settings.is_some()))
}
