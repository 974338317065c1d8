//! A writer that obeys a gate.

use std::io::Write;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use tokio::io::AsyncWrite;

use super::turn::Grant;
use crate::Rejection;
use crate::write::{Verdict, WriteGate, limiter};

/// Wraps a [`Write`] or an [`AsyncWrite`], and paces, refuses and resumes it as its gate says.
///
/// - While throttled, a write waits its turn, and may take only a part of its buffer.
/// - While refused, a write fails with [`io::ErrorKind::StorageFull`] around the [`Rejection`], and
///   takes nothing. The same write succeeds once the gate has opened.
/// - Flushing and shutting down always pass.
///
/// So `write_all` can be refused halfway. Where a record must be whole or absent, call
/// [`WriteGate::pace`] for it and write it directly.
///
/// ```
/// use std::io::Write;
/// use weir::write::Paced;
///
/// let host = weir::Host::builder().build()?;
/// let mut log = Paced::new(Vec::new(), host.write_gate("client")?);
/// log.write_all(b"a record")?;
/// assert_eq!(log.into_inner(), b"a record");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Paced<W> {
    inner: W,
    gate: WriteGate,
    /// Bytes that were granted, and that the inner writer has not taken yet. `None` while writes
    /// are allowed, so that nothing is carried from then into a throttle.
    allowance: Option<u64>,
    /// The turn that an async write is waiting for.
    turn: Option<Pin<Box<dyn Future<Output = Grant> + Send + Sync>>>,
}

impl<W> Paced<W> {
    /// An async writer that is not `Unpin` goes in a `Box::pin` first.
    pub fn new(inner: W, gate: WriteGate) -> Self {
        Self { inner, gate, allowance: None, turn: None }
    }

    /// The gate, for example to wait on after a refusal.
    pub fn gate(&self) -> &WriteGate {
        &self.gate
    }

    /// The inner writer.
    pub fn get_ref(&self) -> &W {
        &self.inner
    }

    /// The inner writer. What is written to it directly bypasses the gate.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.inner
    }

    /// Unwraps the inner writer.
    pub fn into_inner(self) -> W {
        self.inner
    }

    /// Whether a write must get a grant first, which is also how it learns of a refusal.
    fn needs_grant(&mut self) -> bool {
        self.allowance = match self.gate.check() {
            Verdict::Allow => {
                self.turn = None;
                None
            }
            Verdict::Reject => Some(0),
            // Bytes granted at a higher rate must not become a burst.
            Verdict::Throttle { bytes_per_second } => {
                Some(self.allowance.unwrap_or(0).min(limiter::slice(bytes_per_second as f64)))
            }
        };
        self.allowance == Some(0)
    }

    fn allowed<'a>(&self, buffer: &'a [u8]) -> &'a [u8] {
        self.allowance.and_then(|bytes| buffer.get(..bytes.try_into().ok()?)).unwrap_or(buffer)
    }

    fn spend(&mut self, written: usize) -> usize {
        self.allowance = self.allowance.map(|bytes| bytes.saturating_sub(written as u64));
        self.gate.count_written(written as u64);
        written
    }
}

impl<W: Write> Write for Paced<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        if self.needs_grant() {
            self.allowance = Some(self.gate.grant_blocking(buffer.len() as u64).map_err(refusal)?);
        }
        let written = self.inner.write(self.allowed(buffer))?;
        Ok(self.spend(written))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Paced<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        let (this, wanted) = (self.get_mut(), buffer.len() as u64);
        // A turn may be left from a write that was given up, at another rate, so check again.
        while this.needs_grant() {
            let turn = this.turn.get_or_insert_with(|| {
                let gate = this.gate.clone();
                Box::pin(async move { gate.grant(wanted).await })
            });
            let grant = ready!(turn.as_mut().poll(context));
            this.turn = None;
            this.allowance = Some(grant.map_err(refusal)?);
            if wanted == 0 {
                break;
            }
        }
        let allowed = this.allowed(buffer);
        Pin::new(&mut this.inner).poll_write(context, allowed).map_ok(|written| this.spend(written))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().inner).poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().inner).poll_shutdown(context)
    }
}

fn refusal(rejection: Rejection) -> io::Error {
    io::Error::new(io::ErrorKind::StorageFull, rejection)
}

impl<W: fmt::Debug> fmt::Debug for Paced<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut paced = f.debug_struct("Paced");
        paced.field("inner", &self.inner).field("gate", &self.gate).finish_non_exhaustive()
    }
}
