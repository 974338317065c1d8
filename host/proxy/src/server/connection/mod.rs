//! Moves bytes between a client and a member, as the relay says.
//!
//! Each direction reads only once it has written all that it may, so a slow peer slows its own
//! connection and fills no memory. Requests may wait for a reply, but not while replies wait for
//! the client: one that sends before it reads would wait for ever.

mod buffer;
mod requests;
#[cfg(test)]
mod tests;

use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::poll_immediate;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::task::coop::{consume_budget, unconstrained};
use tokio::time::timeout;
use weir_base::clock;

use self::buffer::{Buffer, Filled};
use self::requests::Requests;
use super::observer::{ConnectionObserver, PolicyAccess};
use super::stats::RouteStats;
use crate::memory::MemoryBudget;
use crate::relay::{Handshake, NotZooKeeperError, Relay, Step, StepContext};
use crate::rules::LiveRules;

/// How long the member's last replies are waited for, once the client has no more to say.
const LINGER: Duration = Duration::from_secs(10);

/// A peer may take no byte for this long, or for twice the session's timeout if that is longer.
const MIN_STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Why a connection ended other than by a clean close.
#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectionError {
    #[error(transparent)]
    Hangup(#[from] io::Error),
    /// The client could not be read.
    #[error(transparent)]
    Reset(io::Error),
    #[error("the client sent no handshake in time")]
    Silent,
    #[error("the client does not speak ZooKeeper's protocol")]
    Garbage,
    #[error(transparent)]
    Unreachable(io::Error),
    #[error("it closed the connection during the handshake")]
    HandshakeRefused,
    #[error(transparent)]
    NotZooKeeper(#[from] NotZooKeeperError),
    #[error("one end stopped reading for longer than the session timeout")]
    Stalled,
    #[error(
        "its write was too slow to arrive or to be taken by the member, and other writes were \
         waiting for the memory (`weir.proxy.max-memory`)"
    )]
    HeldMemory,
}

pub(super) struct Connection<'a> {
    /// Both directions run in one task, so the lock is never contended.
    relay: Mutex<Relay>,
    /// Wakes the requests that are held.
    retry: Notify,
    observer: ConnectionObserver<'a>,
    memory: &'a MemoryBudget,
    stats: &'a RouteStats,
}

impl<'a> Connection<'a> {
    pub(super) fn new(
        handshake: Handshake,
        observer: ConnectionObserver<'a>,
        memory: &'a MemoryBudget,
        stats: &'a RouteStats,
    ) -> Self {
        let relay = Mutex::new(Relay::new(handshake, memory.loan()));
        Self { relay, retry: Notify::new(), observer, memory, stats }
    }

    /// Runs until either end closes, and then closes the other: the client reconnects by itself,
    /// and brings back its session, auth and watches. `early` is what the client has sent and the
    /// member has yet to get.
    pub(super) async fn run(
        &self,
        early: Vec<u8>,
        (from_client, to_client): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
        (from_member, to_member): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
        rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        let requests = Requests::new(self, early, from_client, to_member, rules.clone()).carry();
        let mut replies = pin!(self.carry_replies(from_member, to_client, rules));
        tokio::select! {
            ended = &mut replies => ended,
            ended = requests => {
                // Only a client that half-closed, or whose member hung up, still wants replies.
                // Any other would keep one of the few connections that the member allows.
                if matches!(ended, Ok(()) | Err(ConnectionError::Hangup(_))) {
                    // Later errors only follow from the close.
                    let _ = timeout(LINGER, replies).await;
                }
                ended
            }
        }
    }

    async fn carry_replies(
        &self,
        mut member: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
        mut rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        let mut buffer = Buffer::new(Vec::new(), self.memory.loan(), &self.stats.reply_bytes);
        let observer = &self.observer.with(PolicyAccess::BuiltinOnly);
        loop {
            while !buffer.rest().is_empty() {
                let step = {
                    let mut relay = self.relay.lock();
                    if relay.awaits_replies() {
                        self.retry.notify_one();
                    }
                    let context =
                        StepContext { rules: rules.current(), observer, now: clock::now() };
                    relay.on_replies(buffer.rest(), &context)?
                };
                if step.is_idle() {
                    break;
                }
                self.deliver(&step, &mut buffer, &mut client).await?;
                // Delivering is exempt from the task's budget, and a buffer can take many steps.
                consume_budget().await;
            }
            if buffer.fill(&mut member, 0).await? == Filled::Closed {
                return Ok(());
            }
        }
    }

    /// Takes a step towards the client, and lets held requests go for as long as that is stuck.
    async fn deliver(
        &self,
        step: &Step,
        buffer: &mut Buffer<'_>,
        client: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), ConnectionError> {
        let mut writing = pin!(self.take_step(step, buffer, client));
        // A task that has used up its turn must not be taken for a full socket.
        if let Some(done) = poll_immediate(unconstrained(&mut writing)).await {
            return done;
        }
        self.relay.lock().set_client_behind(true);
        self.retry.notify_one();
        let done = writing.await;
        self.relay.lock().set_client_behind(false);
        done
    }

    async fn take_step(
        &self,
        step: &Step,
        buffer: &mut Buffer<'_>,
        peer: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), ConnectionError> {
        let (passed, _) = buffer.rest().split_at(step.pass);
        for mut bytes in [passed, &step.insert] {
            while !bytes.is_empty() {
                // Not `write_buf`, whose vectored call costs the kernel more than a plain send.
                match self.with_timeout(peer.write(bytes)).await?? {
                    0 => return Err(io::Error::from(io::ErrorKind::WriteZero).into()),
                    written => bytes = bytes.split_at(written).1,
                }
            }
        }
        buffer.consume(step.pass + step.discard);
        Ok(self.with_timeout(peer.flush()).await??)
    }

    /// Sets a timer only if it has to wait.
    async fn with_timeout<T>(&self, work: impl Future<Output = T>) -> Result<T, ConnectionError> {
        let mut work = pin!(work);
        if let Some(done) = poll_immediate(&mut work).await {
            return Ok(done);
        }
        let session = self.relay.lock().session_timeout().unwrap_or_default();
        let limit = MIN_STALL_TIMEOUT.max(session * 2);
        timeout(limit, work).await.map_err(|_| ConnectionError::Stalled)
    }
}
