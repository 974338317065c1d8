//! What the JSON schemas of the HTTP API need for types of other crates.

/// A time, as RFC 3339 writes it.
#[derive(schemars::JsonSchema)]
#[schemars(inline, description = "", extend("format" = "date-time"))]
pub struct Time(pub String);
