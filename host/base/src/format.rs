//! Format versions. Everything that Weir stores has one, and is left alone if it is newer than this
//! release knows.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A later release of Weir wrote the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it has format version {found}, and this Weir knows {known}: upgrade Weir")]
pub struct NewerFormatError {
    found: u64,
    known: u32,
}

/// Why stored JSON cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// A later release wrote it.
    #[error(transparent)]
    Newer(#[from] NewerFormatError),
    /// It does not have the shape of its version.
    #[error(transparent)]
    Corrupt(#[from] serde_json::Error),
}

/// Refuses a version that is later than `known`.
pub fn check(found: impl Into<u64>, known: u32) -> Result<(), NewerFormatError> {
    let found = found.into();
    if found > known.into() { Err(NewerFormatError { found, known }) } else { Ok(()) }
}

/// Reads a JSON object that has a `version` field.
pub fn decode<T: DeserializeOwned>(json: &[u8], known: u32) -> Result<T, DecodeError> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    // The version is read alone first, because a newer format may have any shape.
    let Header { version } = serde_json::from_slice(json)?;
    check(version, known)?;
    Ok(serde_json::from_slice(json)?)
}

/// A JSON object with `version` and the fields of `content`.
pub fn encode(content: &impl Serialize, version: u32) -> Vec<u8> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        content: T,
    }
    // Only a map whose keys are not text could fail, and Weir stores none.
    serde_json::to_vec(&Versioned { version, content }).unwrap_or_default()
}
