//! What a backoff costs, and what it saves.

pub(crate) mod decision;
mod lookup;
mod traffic;

use anyhow::Result;

use crate::measure::Report;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    lookup::run(report)?;
    traffic::during_a_lock(report)?;
    traffic::under_a_throttle(report)
}
