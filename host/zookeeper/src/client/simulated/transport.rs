//! The network between one simulated client and the ensemble: its delays and its faults.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::requests::{Request, SimulatedConnection};
use super::server::Follower;
use super::{Ensemble, Fault, Traffic};
use crate::client::ZkError;
use crate::client::link::Publisher;

pub(super) struct Transport {
    pub(super) ensemble: Ensemble,
    pub(super) publisher: Publisher,
    pub(super) session_timeout: Duration,
    pub(super) injected: mpsc::UnboundedReceiver<Fault>,
    pub(super) traffic: Arc<Mutex<Traffic>>,
    pub(super) rng: Rng,
}

/// The server's end of one connection.
struct Socket {
    follower: Follower,
    requests: mpsc::UnboundedReceiver<Request>,
    /// The oldest request that has not been carried out, and when it reaches the server.
    next: Option<(Request, Instant)>,
}

const MAX_LATENCY: Duration = Duration::from_millis(8);
/// Longer than a round trip, so that a read without a sync is often stale.
const MAX_FOLLOWER_LAG: Duration = Duration::from_millis(30);

impl Transport {
    pub(super) async fn run(mut self) {
        let mut session_id = 0;
        loop {
            sleep(self.up_to(MAX_LATENCY)).await;
            let mut socket = self.connect(session_id);
            session_id = socket.follower.session_id;
            let fault = self.serve(&mut socket).await;
            self.cut(socket);
            if matches!(fault, Some(Fault::Expire) | None) {
                self.ensemble.0.lock().leader.end_session(session_id);
            }
            let is_running = match fault {
                Some(Fault::Disconnect(outage)) => self.wait(outage, session_id).await,
                Some(Fault::Expire | Fault::Stall(_)) => true,
                Some(Fault::Crash) | None => false,
            };
            if !is_running {
                break;
            }
        }
        self.publisher.closed();
        sleep(self.session_timeout).await;
        self.ensemble.0.lock().leader.end_session(session_id);
    }

    /// Resumes the session if it is alive, and otherwise opens another.
    fn connect(&self, session_id: i64) -> Socket {
        let leader = &mut self.ensemble.0.lock().leader;
        let is_alive = leader.sessions.contains(&session_id);
        let session_id = if is_alive { session_id } else { leader.open_session() };
        let (sender, requests) = mpsc::unbounded_channel();
        let traffic = Arc::clone(&self.traffic);
        let connection = SimulatedConnection { requests: sender, traffic };
        self.publisher.connected(session_id, Arc::new(connection));
        Socket { follower: leader.follower(session_id), requests, next: None }
    }

    /// Serves until a fault ends the connection, or with `None` until the session is closed.
    async fn serve(&mut self, socket: &mut Socket) -> Option<Fault> {
        let session_id = socket.follower.session_id;
        let backlog = Arc::clone(&socket.follower.backlog);
        let mut catch_up_at = None;
        while self.ensemble.0.lock().leader.sessions.contains(&session_id) {
            let arrival = socket.next.as_ref().map(|(_, arrival)| *arrival);
            tokio::select! {
                biased;
                Some(fault) = self.injected.recv() => match fault {
                    Fault::Stall(length) => self.stall(length, session_id).await,
                    fault => return Some(fault),
                },
                () = self.publisher.closing() => return None,
                () = backlog.grown.notified(), if catch_up_at.is_none() => {
                    catch_up_at = Some(Instant::now() + self.up_to(MAX_FOLLOWER_LAG));
                }
                () = until(catch_up_at) => {
                    catch_up_at = None;
                    socket.follower.catch_up();
                }
                Some(request) = socket.requests.recv(), if arrival.is_none() => {
                    let arrival = request.sent + self.up_to(MAX_LATENCY);
                    socket.next = Some((request, arrival));
                }
                () = until(arrival) => if let Some(fault) = self.execute(socket) {
                    return Some(fault);
                },
            }
        }
        Some(Fault::Expire)
    }

    /// Carries out the next request, unless chance brings a fault.
    fn execute(&mut self, socket: &mut Socket) -> Option<Fault> {
        let (request, _) = socket.next.take()?;
        let shared = &mut *self.ensemble.0.lock();
        let rates = shared.rates;
        let chance = if request.is_write { rates.writes } else { rates.reads };
        let is_alive = shared.leader.sessions.contains(&socket.follower.session_id);
        if is_alive && self.rng.f64() >= chance {
            (request.execute)(&mut shared.leader, &mut socket.follower)();
            return None;
        }
        if is_alive && self.rng.bool() {
            self.traffic.lock().lost_replies += 1;
            drop((request.execute)(&mut shared.leader, &mut socket.follower));
        } else {
            // What was sent after a lost request is lost with it.
            socket.requests.close();
            while socket.requests.try_recv().is_ok() {}
        }
        Some(match self.rng.f64() {
            roll if roll < rates.crashes => Fault::Crash,
            roll if roll < rates.crashes + rates.expiries => Fault::Expire,
            _ => Fault::Disconnect(Duration::from_millis(self.rng.u64(..500))),
        })
    }

    /// Ends a connection. Some of what was in flight is still carried out, with no reply.
    fn cut(&mut self, mut socket: Socket) {
        self.publisher.disconnected(ZkError::ConnectionLost);
        socket.follower.watches.clear();
        let leader = &mut self.ensemble.0.lock().leader;
        let first = socket.next.take().map(|(request, _)| request);
        let rest = std::iter::from_fn(|| socket.requests.try_recv().ok());
        for request in first.into_iter().chain(rest) {
            if !leader.sessions.contains(&socket.follower.session_id) || self.rng.bool() {
                break;
            }
            self.traffic.lock().lost_replies += 1;
            drop((request.execute)(leader, &mut socket.follower));
        }
    }

    /// Waits out an outage, and says whether the client is still running.
    async fn wait(&mut self, outage: Duration, session_id: i64) -> bool {
        let end = Instant::now() + outage;
        let mut expiry = Some(Instant::now() + self.session_timeout);
        loop {
            tokio::select! {
                biased;
                Some(fault) = self.injected.recv() => match fault {
                    Fault::Crash => return false,
                    Fault::Expire => expiry = Some(Instant::now()),
                    Fault::Disconnect(_) | Fault::Stall(_) => {}
                },
                () = self.publisher.closing() => return false,
                () = until(expiry) => {
                    expiry = None;
                    self.ensemble.0.lock().leader.end_session(session_id);
                }
                () = sleep_until(end) => return true,
            }
        }
    }

    async fn stall(&mut self, length: Duration, session_id: i64) {
        sleep(length.min(self.session_timeout)).await;
        if let Some(rest) = length.checked_sub(self.session_timeout) {
            self.ensemble.0.lock().leader.end_session(session_id);
            sleep(rest).await;
        }
    }

    /// Never zero, so that a loop of requests lets time pass.
    fn up_to(&mut self, longest: Duration) -> Duration {
        Duration::from_millis(self.rng.u64(1..=weir_base::clock::millis(longest)))
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
