//! The `backoff` decision. `wit/backoff.wit` documents its types.

use std::sync::Arc;

use super::wit::{cases, records};
use super::{Decision, DecisionKind, OnFault, Seed};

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

    fn seed(input: &Input) -> Seed {
        Seed { unix_ms: input.unix_ms, salt: input.random.to_bits() }
    }
}

records! {
    Input: Lower {
        cause: Cause,
        error_code as "error-code": Option<i32>,
        attempt: u32,
        previous_delay_ms as "previous-delay-ms": u64,
        pressure: f32,
        random: f64,
        max_delay_ms as "max-delay-ms": u64,
        table_id as "table-id": Option<i64>,
        bucket_id as "bucket-id": Option<u32>,
        table_name as "table-name": Option<Arc<str>>,
        unix_ms as "unix-ms": u64,
    }

    Ruling: Lift {
        delay_ms as "delay-ms": u64,
    }
}

cases!(enum Cause: Lower {
    Pressure as "pressure",
    DiskLocked as "disk-locked",
    Retry as "retry",
});
