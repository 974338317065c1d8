//! Numbers by name, which the host measures or an operator feeds in. `wit/facts.wit` lists them.

use crate::glue::wit::facts;
pub use facts::Fact;

/// What the host knows under this name. In a unit test, which has no host, it is unknown.
pub fn get(name: &str) -> Fact {
    if cfg!(target_arch = "wasm32") { facts::get(name) } else { Fact::Unknown }
}

/// The value, unless it is unknown or stale.
pub fn known(name: &str) -> Option<f64> {
    match get(name) {
        Fact::Known(value) => Some(value),
        Fact::Unknown | Fact::Stale(_) => None,
    }
}
