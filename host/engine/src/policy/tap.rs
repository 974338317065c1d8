//! Copies decisions off the serving path, for the log or a shadow. It is bounded, never waits for
//! its reader, and counts what does not fit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use weir_base::clock;
use weir_base::worker::Bell;

use super::lineup::{Identity, Outcome, Role};
use super::shards::Shards;
use crate::decision::Decision;

/// Readers pause this long between drains. With [`ROOM`], that bounds the CPU they can take from
/// the server in a storm of decisions.
pub(super) const DRAIN_PAUSE: Duration = Duration::from_millis(100);

/// For each shard, in decisions. One with long lists counts as several.
const ROOM: usize = 1024;
const ELEMENTS_PER_DECISION: usize = 64;

pub(super) struct Tap<D: Decision> {
    open: AtomicBool,
    buffers: Shards<Buffer<D>>,
    bell: Arc<Bell>,
}

pub(super) struct Tapped<D: Decision> {
    pub(super) at: Timestamp,
    pub(super) identity: Arc<Identity>,
    pub(super) input: D::Input,
    pub(super) answer: Option<D::Answer>,
    pub(super) by: Role,
    pub(super) fault: Option<String>,
}

struct Buffer<D: Decision> {
    decisions: Vec<Tapped<D>>,
    weight: usize,
    dropped: u64,
}

impl<D: Decision> Default for Buffer<D> {
    fn default() -> Self {
        Self { decisions: Vec::new(), weight: 0, dropped: 0 }
    }
}

impl<D: Decision> Tap<D> {
    /// It starts closed.
    pub(super) fn new(bell: &Arc<Bell>) -> Self {
        Self { open: AtomicBool::new(false), buffers: Shards::default(), bell: Arc::clone(bell) }
    }

    pub(super) fn set_open(&self, open: bool) {
        self.open.store(open, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.open.load(Ordering::Relaxed)
    }

    pub(super) fn offer(&self, identity: &Arc<Identity>, input: &D::Input, outcome: &Outcome<D>) {
        let mut buffer = self.buffers.lock();
        if buffer.weight >= ROOM {
            buffer.dropped += 1;
            return;
        }
        buffer.weight += 1 + D::elements(input) / ELEMENTS_PER_DECISION;
        buffer.decisions.push(Tapped {
            at: clock::wall(),
            identity: Arc::clone(identity),
            input: input.clone(),
            answer: outcome.answer.clone(),
            by: outcome.by,
            fault: outcome.fault.as_ref().map(ToString::to_string),
        });
        if buffer.decisions.len() == 1 {
            drop(buffer);
            self.bell.ring();
        }
    }

    /// The decisions since the last drain, each thread's in order, and how many were dropped.
    pub(super) fn drain(&self) -> (Vec<Tapped<D>>, u64) {
        let buffers: Vec<_> =
            self.buffers.each().map(|mut buffer| std::mem::take(&mut *buffer)).collect();
        let dropped = buffers.iter().map(|buffer| buffer.dropped).sum();
        (buffers.into_iter().flat_map(|buffer| buffer.decisions).collect(), dropped)
    }
}
