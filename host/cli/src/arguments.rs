//! Settings and paths as people type them on a command line or in JSON.

use clap::builder::{OsStringValueParser, TypedValueParser};
use serde_json::Value;
use weir_base::settings::quantity;
use weir_engine::facts;
use weir_engine::policy::is_builtin_name;
use weir_storage::Location;

/// Splits a `KEY=VALUE` argument. `KEY: VALUE`, as copied from a file, is also accepted.
pub(crate) fn parse_assignment(argument: &str) -> Result<(String, String), &'static str> {
    let spaced_colon = argument.split_once(": ").filter(|(key, _)| !key.contains('='));
    let parts = spaced_colon.or_else(|| argument.split_once('='));
    let (key, value) = parts.filter(|(key, _)| !key.trim().is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// Splits a `NAME=VALUE` argument whose value is that of a fact.
pub(crate) fn parse_fact(argument: &str) -> Result<(String, f64), String> {
    let (name, value) = parse_assignment(argument).map_err(|_| "write NAME=VALUE")?;
    Ok((name, facts::parse_value(&value)?))
}

/// A duration that goes to a host as it was typed.
pub(crate) fn checked_duration(text: &str) -> Result<String, String> {
    quantity::duration(text).map(|_| text.to_owned())
}

/// A module's hash, its first digits, or `builtin`. A `+` adds the hash of its settings.
pub(crate) fn module_name(text: &str) -> Result<String, &'static str> {
    let is_digits =
        |it: &str| (6..=64).contains(&it.len()) && it.bytes().all(|it| it.is_ascii_hexdigit());
    let is_hash = text.splitn(2, '+').all(is_digits);
    let fix = "write at least the first 6 digits of the module's hash, or `builtin`";
    (is_hash || is_builtin_name(text)).then(|| text.to_owned()).ok_or(fix)
}

/// A value that was typed in JSON, where people leave the quotes off numbers and flags.
pub(crate) fn text_of(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Reads a path or a URL.
pub(crate) fn location() -> impl TypedValueParser<Value = Location> {
    OsStringValueParser::new().try_map(Location::from_argument)
}
