//! From the client to the member. Requests may wait for replies, for the policy and for memory,
//! and each of those waits has a limit.

use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use weir_base::clock;

use super::buffer::{Buffer, Filled};
use super::{Connection, ConnectionError};
use crate::relay::{Need, Step, StepContext};
use crate::rules::LiveRules;
use crate::server::observer::PolicyAccess;
use crate::server::policy_queue::PolicyDelay;

/// How long a write may keep its reservation while other writes wait for one.
const MAX_HOLD: Duration = Duration::from_secs(10);

/// How long a sender may pause while others wait, once its write is [`MAX_HOLD`] old. Without
/// this, each stalled sender in the queue would delay those behind it for the full time.
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// The most steps in one turn at the policy. Each refusal ends a step.
const STEPS_PER_TURN: usize = 128;

pub(super) struct Requests<'a, C, M> {
    connection: &'a Connection<'a>,
    client: C,
    member: M,
    buffer: Buffer<'a>,
    rules: LiveRules,
    policy_delay: PolicyDelay,
}

impl<'a, C: AsyncRead + Unpin, M: AsyncWrite + Unpin> Requests<'a, C, M> {
    pub(super) fn new(
        connection: &'a Connection<'a>,
        early: Vec<u8>,
        client: C,
        member: M,
        rules: LiveRules,
    ) -> Self {
        let buffer = Buffer::new(early, connection.memory.loan(), &connection.stats.request_bytes);
        Self { connection, client, member, buffer, rules, policy_delay: PolicyDelay::default() }
    }

    /// Runs until the client has no more to say.
    pub(super) async fn carry(mut self) -> Result<(), ConnectionError> {
        loop {
            let needed = self.relay_buffered().await?;
            let filled = if self.buffer.try_fit(needed) {
                self.read(needed).await?
            } else {
                // Boxed, so that its timers add nothing to the size of every connection.
                Box::pin(self.carry_large_write(needed)).await?
            };
            if filled == Filled::Closed {
                // Half-closed, as `echo ruok | nc` leaves it: an answer may still come.
                return Ok(self.connection.with_timeout(self.member.shutdown()).await??);
            }
        }
    }

    async fn read(&mut self, needed: usize) -> Result<Filled, ConnectionError> {
        let is_between_frames = self.buffer.rest().is_empty();
        let filled = self.buffer.fill(&mut self.client, needed).await;
        let filled = filled.map_err(ConnectionError::Reset)?;
        if is_between_frames && filled == Filled::AfterWaiting {
            self.policy_delay.clear();
        }
        Ok(filled)
    }

    /// Sends on all that it can. Returns the size of the write that must be read whole before more
    /// can be sent, or 0.
    async fn relay_buffered(&mut self) -> Result<usize, ConnectionError> {
        while !self.buffer.rest().is_empty() {
            let (step, need) = self.next_step(0, PolicyAccess::BuiltinOnly);
            match need {
                _ if !step.is_idle() => self.take_step(&step).await?,
                Need::Input => break,
                Need::WholeWrite(bytes) => return Ok(bytes),
                Need::Replies => {
                    self.connection.with_timeout(self.connection.retry.notified()).await?;
                }
                Need::Policy => {
                    for step in self.steps_with_policy().await {
                        self.take_step(&step).await?;
                    }
                }
            }
            if !self.buffer.rest().is_empty() {
                tokio::task::yield_now().await;
            }
        }
        Ok(0)
    }

    /// Takes a turn at the policy, or goes on without the policy if no turn comes in time.
    async fn steps_with_policy(&mut self) -> Vec<Step> {
        let (queue, start) = (&self.connection.observer.monitor.policy_queue, clock::now());
        if let Some(allowance) = self.policy_delay.allowance(start) {
            let turn = timeout(allowance, queue.turn()).await;
            let steps = turn.map(|turn| turn.run(|end| self.steps_until(end)));
            self.policy_delay.add(start, clock::now());
            if let Ok(steps) = steps {
                return steps;
            }
        }
        vec![self.next_step(0, PolicyAccess::Skipped).0]
    }

    fn steps_until(&mut self, end: Instant) -> Vec<Step> {
        let (mut steps, mut offset) = (Vec::new(), 0);
        while steps.len() < STEPS_PER_TURN {
            let (step, _) = self.next_step(offset, PolicyAccess::Until(end));
            if step.is_idle() {
                break;
            }
            offset += step.pass + step.discard;
            steps.push(step);
        }
        steps
    }

    /// Offers the relay the buffer from `offset` on.
    fn next_step(&mut self, offset: usize, access: PolicyAccess) -> (Step, Need) {
        let observer = &self.connection.observer.with(access);
        let context = StepContext { rules: self.rules.current(), observer, now: clock::now() };
        let input = self.buffer.rest().get(offset..).unwrap_or_default();
        let mut relay = self.connection.relay.lock();
        (relay.on_requests(input, &context), relay.need())
    }

    async fn take_step(&mut self, step: &Step) -> Result<(), ConnectionError> {
        self.connection.take_step(step, &mut self.buffer, &mut self.member).await
    }

    /// Waits for memory, reads the rest of a write of `bytes`, and relays it. A slow client or
    /// member is cut off only if another connection is waiting for the memory.
    async fn carry_large_write(&mut self, bytes: usize) -> Result<Filled, ConnectionError> {
        let memory = self.connection.memory;
        let mut old = pin!(sleep(MAX_HOLD));
        let _reservation = self.connection.with_timeout(memory.reserve(bytes)).await?;
        self.buffer.fit_reserved(bytes);

        let carry = async {
            while self.buffer.rest().len() < bytes {
                let paused = async {
                    tokio::join!(sleep(MAX_PAUSE), &mut old);
                    memory.contended().await;
                };
                if unless(paused, self.read(bytes)).await? == Filled::Closed {
                    return Ok(Filled::Closed);
                }
            }
            self.relay_buffered().await.map(|_| Filled::AtOnce)
        };
        let overdue = async {
            sleep(MAX_HOLD).await;
            memory.contended().await;
        };
        let filled = unless(overdue, carry).await?;
        if filled == Filled::Closed {
            self.buffer.consume(self.buffer.rest().len());
        }
        self.buffer.shrink();
        Ok(filled)
    }
}

/// Does `work`, unless `too_slow` comes first.
async fn unless<T>(
    too_slow: impl Future<Output = ()>,
    work: impl Future<Output = Result<T, ConnectionError>>,
) -> Result<T, ConnectionError> {
    tokio::select! {
        biased;
        done = work => done,
        () = too_slow => Err(ConnectionError::HeldMemory),
    }
}
