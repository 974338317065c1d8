//! Write a Weir policy in Rust: implement [`Policy`], then hand the type to its decision's
//! `export!`.
//!
//! ```
//! use weir_sdk::backoff::{self, Cause, Input, Ruling};
//! use weir_sdk::{Invalid, Policy, Settings};
//!
//! struct FixedRetry {
//!     delay_ms: u64,
//! }
//!
//! impl Policy for FixedRetry {
//!     type Input = Input;
//!     type Answer = Ruling;
//!
//!     fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
//!         Ok(Self { delay_ms: settings.millis("weir.policy.backoff.delay")?.unwrap_or(250) })
//!     }
//!
//!     fn decide(&self, input: &Input) -> Option<Ruling> {
//!         // The built-in policy decides the other causes.
//!         (input.cause == Cause::Retry).then_some(Ruling { delay_ms: self.delay_ms })
//!     }
//! }
//!
//! backoff::export!(FixedRetry);
//! ```

#![warn(missing_docs)]

mod bindings;
pub mod facts;
#[doc(hidden)]
pub mod glue;
pub mod log;
mod settings;
pub mod write_control;

pub use bindings::{admission, backoff, metadata, retention, write};
pub use settings::{Invalid, Settings};

/// Uniform from 0 up to 1. It follows from the call's input, so a replay draws the same numbers. A
/// unit test, which has no host, gets 0.5.
pub fn random() -> f64 {
    if cfg!(target_arch = "wasm32") { glue::wit::random::next() } else { 0.5 }
}

/// A function of its settings, its input and the facts that it reads. The host may drop it and
/// configure a new one at any time, so it cannot remember anything between calls.
pub trait Policy: Sized + 'static {
    /// The `Input` of the decision's module.
    type Input;
    /// What the decision's `decide` returns.
    type Answer;

    /// Reads the settings. An error keeps the change, or this module, out of service.
    fn configure(settings: &mut Settings) -> Result<Self, Invalid>;

    /// Decides, or with `None` defers to the built-in policy.
    fn decide(&self, input: &Self::Input) -> Option<Self::Answer>;
}
