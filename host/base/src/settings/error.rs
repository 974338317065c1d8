//! Why settings were refused.

use crate::text;

/// Settings that Weir cannot work with. The message names the place, the key and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SettingsError {
    message: String,
}

impl SettingsError {
    /// Escapes control characters in the message, and cuts it if it is very long.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self { message: text::printable(message.as_ref(), 2048) }
    }
}
