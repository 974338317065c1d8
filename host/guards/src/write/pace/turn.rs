//! Waits for a turn at the limiter, while following the gate's verdict.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use weir_base::{clock, wait};

use crate::Rejection;
use crate::write::limiter::{Progress, Turn};
use crate::write::{Verdict, WriteGate};

/// How many of the wanted bytes may be written: at least one, if any were wanted.
pub(super) type Grant = Result<u64, Rejection>;

impl WriteGate {
    /// Waits until `bytes` may be written, or until writes are refused. All writers of the class
    /// share its rate. While writes are allowed it costs a [`check`](Self::check) and a
    /// [`count_written`](Self::count_written).
    ///
    /// Call it before a write that must not be cut, such as a record. It needs no particular
    /// runtime. Dropping the future gives up its place, but not the bytes that it has waited for.
    ///
    /// ```
    /// # use weir::{Rejection, write::WriteGate};
    /// async fn append(gate: &WriteGate, log: &mut Vec<u8>, data: &[u8]) -> Result<(), Rejection> {
    ///     gate.pace(data.len() as u64).await?;
    ///     log.extend(data);
    ///     Ok(())
    /// }
    /// ```
    pub async fn pace(&self, mut bytes: u64) -> Result<(), Rejection> {
        loop {
            let granted = self.grant(bytes).await?;
            self.count_written(granted);
            bytes -= granted;
            if bytes == 0 {
                return Ok(());
            }
        }
    }

    /// [`Self::pace`] for a thread.
    pub fn pace_blocking(&self, mut bytes: u64) -> Result<(), Rejection> {
        loop {
            let granted = self.grant_blocking(bytes)?;
            self.count_written(granted);
            bytes -= granted;
            if bytes == 0 {
                return Ok(());
            }
        }
    }

    pub(super) async fn grant(&self, wanted: u64) -> Grant {
        let mut turn = None;
        loop {
            match self.try_grant(wanted, &mut turn) {
                Break(grant) => return grant,
                Continue((verdict, wait)) => tokio::select! {
                    _ = self.changed(verdict) => {}
                    () = wait::sleep(wait) => {}
                },
            }
        }
    }

    pub(super) fn grant_blocking(&self, wanted: u64) -> Grant {
        let mut turn = None;
        loop {
            match self.try_grant(wanted, &mut turn) {
                Break(grant) => return grant,
                Continue((verdict, wait)) => self.changed_blocking(verdict, wait),
            };
        }
    }

    /// Either the answer, or the verdict that was seen and how long to wait while it holds.
    fn try_grant<'a>(
        &'a self,
        wanted: u64,
        turn: &mut Option<Turn<'a>>,
    ) -> ControlFlow<Grant, (Verdict, Duration)> {
        let verdict = self.check();
        match verdict {
            Verdict::Reject => match self.rejection_of(wanted) {
                Some(rejection) => Break(Err(rejection)),
                // The lock has just been lifted.
                None => Continue((verdict, Duration::ZERO)),
            },
            Verdict::Throttle { .. } if wanted > 0 => {
                let now = clock::now();
                match turn.get_or_insert_with(|| self.cell.limiter.join(wanted, now)).poll(now) {
                    Progress::Granted(bytes) => Break(Ok(bytes)),
                    Progress::Wait(wait) => Continue((verdict, wait)),
                }
            }
            Verdict::Allow | Verdict::Throttle { .. } => Break(Ok(wanted)),
        }
    }
}
