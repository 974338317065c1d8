//! Settings as people type them on a command line or in JSON.

use serde_json::Value;

/// Splits a `KEY=VALUE` argument. `KEY: VALUE`, as copied from a file, is also accepted.
pub(crate) fn parse_assignment(argument: &str) -> Result<(String, String), &'static str> {
    let spaced_colon = argument.split_once(": ").filter(|(key, _)| !key.contains('='));
    let parts = spaced_colon.or_else(|| argument.split_once('='));
    let (key, value) = parts.filter(|(key, _)| !key.trim().is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A value that was typed in JSON, where people leave the quotes off numbers and flags.
pub(crate) fn text_of(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
