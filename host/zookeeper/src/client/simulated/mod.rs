//! An ensemble in memory, so that tests can run the real loops through many schedules of faults.
//!
//! It has versions, multis, ephemeral nodes and persistent watches. Each connection reads from a
//! follower that lags until a write or a sync. It has no ACLs and no chroot.
//!
//! The seed decides every delay and every fault. It does not decide the order of two tasks that are
//! ready at the same instant, which is Tokio's choice.

mod requests;
mod server;
#[cfg(test)]
mod tests;
mod transport;
mod znodes;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use self::server::Leader;
use self::transport::Transport;
pub use self::znodes::Znodes;
use super::{Mode, Op, Options, Session, ZkError};

/// Runs a scenario on a virtual clock, with an empty ensemble. The seed also sets the jitter of the
/// code under test.
pub fn run<T>(seed: u64, scenario: impl AsyncFnOnce(Ensemble) -> T) -> T {
    let mut rng = Rng::with_seed(seed);
    fastrand::seed(rng.u64(..));
    let inner = EnsembleInner { leader: Leader::default(), rates: FaultRates::default(), rng };
    weir_base::clock::simulated::run(scenario(Ensemble(Arc::new(Mutex::new(inner)))))
}

/// Calls `schedule` with as many seeds as `WEIR_SCHEDULES` says, or else with `quick` many. A
/// failure names its seed.
pub fn for_each_seed(quick: u64, mut schedule: impl FnMut(u64)) {
    let count = std::env::var("WEIR_SCHEDULES").ok().and_then(|count| count.parse().ok());
    for seed in 0..count.unwrap_or(quick) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| schedule(seed))) {
            eprintln!("the schedule with seed {seed} failed");
            resume_unwind(panic);
        }
    }
}

/// The servers. A test reads and writes their data directly, with no delay and no fault.
#[derive(Clone)]
pub struct Ensemble(Arc<Mutex<EnsembleInner>>);

struct EnsembleInner {
    leader: Leader,
    rates: FaultRates,
    rng: Rng,
}

/// How often a request breaks its connection, from 0 to 1. Half of those requests are carried out,
/// and lose only their reply.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultRates {
    /// The chance for each read, sync or watch.
    pub reads: f64,
    /// The chance for each write.
    pub writes: f64,
    /// The share of these breaks that are a [`Fault::Expire`].
    pub expiries: f64,
    /// The share of these breaks that are a [`Fault::Crash`].
    pub crashes: f64,
}

/// What can happen to one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The connection breaks for this long. Past the session timeout, the session expires.
    Disconnect(Duration),
    /// Nothing moves for this long, but the client still believes that it is connected, even once
    /// its session has expired.
    Stall(Duration),
    /// The session ends now, and the client opens another.
    Expire,
    /// The client's session reports `Closed`. Its ephemeral nodes stay until the session timeout.
    Crash,
}

impl FaultRates {
    /// From no faults to one write in five.
    pub fn random() -> Self {
        let (reads, writes) = (fastrand::f64() * 0.02, fastrand::f64() * 0.2);
        Self { reads, writes, expiries: 0.25, crashes: 0.25 }
    }
}

impl Fault {
    /// Any fault. Some last longer than `session_timeout`.
    pub fn random(session_timeout: Duration) -> Self {
        let length = session_timeout.mul_f64(1.5 * fastrand::f64().powi(3));
        match fastrand::u8(..4) {
            0 => Self::Disconnect(length),
            1 => Self::Stall(length),
            2 => Self::Expire,
            _ => Self::Crash,
        }
    }
}

/// What one client has asked of the ensemble.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Of any kind.
    pub requests: u64,
    /// The data of the nodes that it has read.
    pub bytes_read: u64,
    /// Requests that were carried out, but not answered.
    pub lost_replies: u64,
}

/// One process that is connected to the ensemble.
pub struct Client {
    session: Session,
    faults: mpsc::UnboundedSender<Fault>,
    traffic: Arc<Mutex<Traffic>>,
}

impl Ensemble {
    /// Starts a client, which connects in the background. The address in `options` is not used.
    pub fn client(&self, options: Options) -> Client {
        let session_timeout = options.session_timeout;
        let (session, publisher) = Session::unconnected(options);
        let (faults, injected) = mpsc::unbounded_channel();
        let traffic = Arc::default();
        let transport = Transport {
            ensemble: self.clone(),
            publisher,
            session_timeout,
            injected,
            traffic: Arc::clone(&traffic),
            rng: self.0.lock().rng.fork(),
        };
        tokio::spawn(transport.run());
        Client { session, faults, traffic }
    }

    /// Sets the rates for all clients. At the start they are zero.
    pub fn set_fault_rates(&self, rates: FaultRates) {
        self.0.lock().rates = rates;
    }

    /// Looks at the leader's data.
    pub fn read<T>(&self, read: impl FnOnce(&Znodes) -> T) -> T {
        read(&self.0.lock().leader.znodes)
    }

    /// Calls `observer` after each transaction. It must not call the ensemble.
    pub fn observe(&self, observer: impl FnMut(&Znodes) + Send + 'static) {
        self.0.lock().leader.observers.push(Box::new(observer));
    }

    /// Makes all of the writes or none, in a session that never ends.
    pub fn write(&self, ops: &[Op]) -> Result<(), ZkError> {
        self.0.lock().leader.commit(-1, ops)
    }

    /// Gives a node this data, whatever its version. It creates the node and all above it if need be.
    pub fn put(&self, path: &str, data: &[u8]) -> Result<(), ZkError> {
        if self.read(|znodes| znodes.get(path).is_some()) {
            return self.write(&[Op::Set { path, data, version: -1 }]);
        }
        let parent = znodes::parent(path);
        if self.read(|znodes| znodes.get(parent).is_none()) {
            self.put(parent, &[])?;
        }
        self.write(&[Op::Create { path, data, mode: Mode::Persistent }])
    }

    /// Restarts the ensemble from a copy, or from [`Znodes::default`]. Every session expires, and
    /// the zxid goes back to the copy's.
    pub fn restore(&self, znodes: Znodes) {
        self.0.lock().leader.restore(znodes);
    }
}

impl Client {
    /// The session to give to the code under test.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Makes a fault happen. One that comes during a stall waits for its end.
    pub fn inject(&self, fault: Fault) {
        // A client that has crashed is past any fault.
        let _ = self.faults.send(fault);
    }

    /// Its requests so far.
    pub fn traffic(&self) -> Traffic {
        *self.traffic.lock()
    }
}
