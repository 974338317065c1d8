//! The `backoff` decision. `wit/backoff.wit` documents its types.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

use super::{Decision, DecisionKind, OnFault};

pub enum Backoff {}

impl Decision for Backoff {
    type Input = Input;
    type Answer = Ruling;

    const KIND: DecisionKind = DecisionKind::Backoff;
    const ON_FAULT: OnFault = OnFault::FallBack;
    const BUILTIN: &'static [u8] = include_bytes!("../../builtin/backoff.wasm");

    fn trials() -> Vec<Input> {
        let first = Input { random: 0.5, max_delay_ms: 10_000, ..Input::default() };
        let numbered = Input { table_id: Some(7), bucket_id: Some(0), ..first.clone() };
        // A shift or a product that overflows shows only after a long outage, so try one now.
        let table_name = Some("orders".into());
        let late = Input { attempt: u32::MAX, previous_delay_ms: 10_000, table_name, ..first };
        vec![
            Input { cause: Cause::Pressure, pressure: 0.5, ..numbered.clone() },
            Input { cause: Cause::Pressure, pressure: 1.0, error_code: Some(72), ..late.clone() },
            Input { cause: Cause::DiskLocked, error_code: Some(70), ..numbered.clone() },
            Input { cause: Cause::DiskLocked, error_code: Some(70), ..late.clone() },
            Input { cause: Cause::Retry, error_code: Some(25), ..numbered },
            Input { cause: Cause::Retry, ..late },
        ]
    }

    /// Any delay will do, because the guard caps it.
    fn check(_: &Input, _: &Ruling) -> Result<(), String> {
        Ok(())
    }

    fn elements(_: &Input) -> usize {
        0
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ComponentType, Lower,
)]
#[component(enum)]
#[repr(u8)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[default]
    #[component(name = "pressure")]
    Pressure,
    #[component(name = "disk-locked")]
    DiskLocked,
    #[component(name = "retry")]
    Retry,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub cause: Cause,
    #[component(name = "error-code")]
    pub error_code: Option<i32>,
    pub attempt: u32,
    #[component(name = "previous-delay-ms")]
    pub previous_delay_ms: u64,
    pub pressure: f32,
    pub random: f64,
    #[component(name = "max-delay-ms")]
    pub max_delay_ms: u64,
    #[component(name = "table-id")]
    pub table_id: Option<i64>,
    #[component(name = "bucket-id")]
    pub bucket_id: Option<u32>,
    #[component(name = "table-name")]
    pub table_name: Option<Arc<str>>,
    #[component(name = "unix-ms")]
    pub unix_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Ruling {
    #[component(name = "delay-ms")]
    pub delay_ms: u64,
}
