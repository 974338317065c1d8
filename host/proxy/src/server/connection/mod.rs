//! Moves bytes between a client and a member, as the relay says.
//!
//! Each direction reads only once it has written all that it may, so a slow peer slows its own
//! connection and fills no memory. Requests may wait for a reply, but not while replies wait for
//! the client: one that sends before it reads would wait for ever.

use std::io;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::poll_immediate;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::task::coop::unconstrained;
use tokio::time::timeout;
use weir_base::clock;

use super::monitor::ConnectionObserver;
use super::stats::RouteStats;
use crate::relay::{Handshake, NotZooKeeperError, Relay, Step, StepContext};
use crate::rules::LiveRules;

/// The usual size of each direction's buffer. The pages that no read reaches cost nothing.
const BUFFER: usize = 64 << 10;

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
}

pub(super) struct Connection<'a> {
    /// Both directions run in one task, so the lock is never contended.
    relay: Mutex<Relay>,
    /// Wakes the requests that are held.
    retry: Notify,
    observer: ConnectionObserver<'a>,
    stats: &'a RouteStats,
}

/// Bytes that have been read and not yet dealt with.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    done: usize,
}

impl<'a> Connection<'a> {
    pub(super) fn new(
        handshake: Handshake,
        observer: ConnectionObserver<'a>,
        stats: &'a RouteStats,
    ) -> Self {
        Self { relay: Mutex::new(Relay::new(handshake)), retry: Notify::new(), observer, stats }
    }

    /// Runs until either end closes, and then closes the other: the client reconnects by itself,
    /// and brings back its session, auth and watches. `early` is what the client has sent so far.
    pub(super) async fn run(
        &self,
        early: Vec<u8>,
        (from_client, to_client): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
        (from_member, to_member): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
        rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        let requests = self.carry_requests(early, from_client, to_member, rules.clone());
        let mut replies = pin!(self.carry_replies(from_member, to_client, rules));
        tokio::select! {
            ended = &mut replies => ended,
            ended = requests => {
                // Only a client that half-closed, or whose member hung up, still wants replies.
                // Any other would keep one of the few connections that the member allows.
                if matches!(ended, Ok(()) | Err(ConnectionError::Hangup(_))) {
                    // Later errors only follow from the close and are ignored, unless the member
                    // closed before it could be sent the handshake.
                    let last = timeout(LINGER, replies).await;
                    let refused = matches!(last, Ok(Err(ConnectionError::HandshakeRefused)));
                    if refused && ended.is_err() {
                        return Err(ConnectionError::HandshakeRefused);
                    }
                }
                ended
            }
        }
    }

    async fn carry_requests(
        &self,
        early: Vec<u8>,
        mut client: impl AsyncRead + Unpin,
        mut member: impl AsyncWrite + Unpin,
        mut rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        let mut buffer = Buffer { bytes: early, done: 0 };
        loop {
            while !buffer.rest().is_empty() {
                let (step, awaits_replies) = {
                    let mut relay = self.relay.lock();
                    let step = relay.on_requests(buffer.rest(), &self.step_context(&mut rules));
                    (step, relay.awaits_replies())
                };
                if !step.is_idle() {
                    self.take_step(&step, &mut buffer, &mut member).await?;
                } else if awaits_replies {
                    self.with_timeout(self.retry.notified()).await?;
                } else {
                    break;
                }
                if !buffer.rest().is_empty() {
                    tokio::task::yield_now().await;
                }
            }
            let filled = buffer.fill(&mut client, &self.stats.request_bytes).await;
            if !filled.map_err(ConnectionError::Reset)? {
                // Half-closed, as `echo ruok | nc` leaves it: an answer may still come.
                return Ok(self.with_timeout(member.shutdown()).await??);
            }
        }
    }

    async fn carry_replies(
        &self,
        mut member: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
        mut rules: LiveRules,
    ) -> Result<(), ConnectionError> {
        let mut buffer = Buffer::default();
        self.await_first_reply(&mut buffer, &mut member).await?;
        loop {
            while !buffer.rest().is_empty() {
                let step = {
                    let mut relay = self.relay.lock();
                    if relay.awaits_replies() {
                        self.retry.notify_one();
                    }
                    relay.on_replies(buffer.rest(), &self.step_context(&mut rules))?
                };
                if step.is_idle() {
                    break;
                }
                self.deliver(&step, &mut buffer, &mut client).await?;
            }
            if !buffer.fill(&mut member, &self.stats.reply_bytes).await? {
                return Ok(());
            }
        }
    }

    /// A member that takes the connection can still refuse the client by closing it.
    async fn await_first_reply(
        &self,
        buffer: &mut Buffer,
        member: &mut (impl AsyncRead + Unpin),
    ) -> Result<(), ConnectionError> {
        match buffer.fill(member, &self.stats.reply_bytes).await {
            Ok(true) => self.stats.on_answer(),
            // In TLS 1.3, this is how it refuses the proxy's certificate.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                return Err(ConnectionError::Unreachable(error));
            }
            _ if self.relay.lock().awaits_handshake() => {
                return Err(ConnectionError::HandshakeRefused);
            }
            Ok(false) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Takes a step towards the client, and lets held requests go for as long as that is stuck.
    async fn deliver(
        &self,
        step: &Step,
        buffer: &mut Buffer,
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
        buffer: &mut Buffer,
        peer: &mut (impl AsyncWrite + Unpin),
    ) -> Result<(), ConnectionError> {
        let (passed, _) = buffer.rest().split_at(step.pass);
        for mut bytes in [passed, &step.insert] {
            while !bytes.is_empty() {
                if self.with_timeout(peer.write_buf(&mut bytes)).await?? == 0 {
                    return Err(io::Error::from(io::ErrorKind::WriteZero).into());
                }
            }
        }
        buffer.done += step.pass + step.discard;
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

    fn step_context<'b>(&'b self, rules: &'b mut LiveRules) -> StepContext<'b> {
        StepContext { rules: rules.current(), observer: &self.observer, now: clock::now() }
    }
}

impl Buffer {
    fn rest(&self) -> &[u8] {
        self.bytes.get(self.done..).unwrap_or_default()
    }

    /// Returns whether there was more to read. It grows past [`BUFFER`] only for a write that the
    /// relay is holding, as that write's bytes come, and shrinks again afterwards.
    async fn fill(
        &mut self,
        peer: &mut (impl AsyncRead + Unpin),
        count: &AtomicU64,
    ) -> io::Result<bool> {
        self.bytes.drain(..std::mem::take(&mut self.done));
        if self.bytes.len() <= BUFFER / 2 {
            self.bytes.shrink_to(BUFFER);
            self.bytes.reserve_exact(BUFFER - self.bytes.len());
        } else {
            self.bytes.reserve(BUFFER / 4);
        }
        let read = peer.read_buf(&mut self.bytes).await?;
        count.fetch_add(read as u64, Relaxed);
        Ok(read > 0)
    }
}

#[cfg(test)]
mod tests;
