//! What every feature of Weir builds on: the clock, threads, the state folder, the settings parser,
//! the audit log, and the shapes of alerts, headroom and metrics. It knows no feature.

pub mod alerts;
pub mod audit;
pub mod clock;
pub mod folder_watch;
pub mod format;
pub mod headroom;
pub mod log_rate;
pub mod metrics;
pub mod runtime;
#[cfg(feature = "schema")]
pub mod schema;
pub mod settings;
pub mod state;
pub mod status_builder;
pub mod supervisor;
pub mod text;
pub mod time_limit;
pub mod trend;
pub mod wait;
pub mod worker;
