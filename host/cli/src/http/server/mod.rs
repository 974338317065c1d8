//! Accepts connections, and limits their number, their memory and their idle time.

mod activity;
mod connection;
mod listener;

use std::collections::HashMap;
use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::Errno;
use tokio::sync::watch;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};
use tokio::time::{Instant, MissedTickBehavior};
use weir_base::log_rate::LogRateLimiter;
use weir_base::supervisor;

use self::activity::{Activity, Phase};
use self::connection::Service;
pub(crate) use self::listener::Listener;
use super::access::Access;
use super::routes::Routers;

/// Serves one listener. Each has its own connection limit, so a full one never blocks another.
pub(crate) struct Server<L> {
    listener: L,
    service: Arc<Service>,
    capacity: usize,
    tasks: JoinSet<()>,
    connections: HashMap<task::Id, Connection>,
    /// Given up when descriptors run out, so that a caller gets an answer instead of a wait.
    spare_descriptor: Option<File>,
    log_rate: LogRateLimiter,
}

struct Connection {
    task: AbortHandle,
    activity: Arc<Mutex<Activity>>,
}

impl<L: Listener> Server<L> {
    pub(crate) fn new(listener: L, access: Access, routers: Routers, capacity: usize) -> Self {
        Self {
            listener,
            service: Arc::new(Service { access, routers }),
            capacity,
            tasks: JoinSet::new(),
            connections: HashMap::new(),
            spare_descriptor: spare_descriptor(),
            log_rate: LogRateLimiter::new(1, Duration::from_secs(60)),
        }
    }

    /// Serves until `stop` changes or is dropped, then finishes the requests in progress.
    pub(crate) async fn run(mut self, mut stop: watch::Receiver<()>) {
        while supervisor::needs_restart("http-listener", self.accept(&mut stop)).await {}
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.drain()).await;
    }

    async fn accept(&mut self, stop: &mut watch::Receiver<()>) {
        let mut sweeps = tokio::time::interval(SWEEP_INTERVAL);
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = stop.changed() => break,
                Some(ended) = self.tasks.join_next_with_id() => self.forget(ended),
                _ = sweeps.tick(), if !self.connections.is_empty() => {
                    let now = Instant::now();
                    self.close(|activity| activity.is_overdue(now));
                }
                accepted = poll_fn(|cx| self.listener.poll_accept(cx)) => match accepted {
                    Ok(stream) if self.connections.len() < self.capacity => self.serve(stream),
                    Ok(stream) => self.make_room_for(stream, "every connection is in use").await,
                    Err(error) => self.recover(&error).await,
                },
            }
        }
    }

    fn serve(&mut self, stream: L::Stream) {
        let Some(origin) = L::prepare(&stream) else { return };
        let activity = Arc::new(Mutex::new(Activity::new(Phase::Opened, Instant::now())));
        let task = self.tasks.spawn(self.service.clone().serve(stream, origin, activity.clone()));
        self.connections.insert(task.id(), Connection { task, activity });
    }

    /// Evicts a connection to serve the new one, or else answers `503` at once.
    async fn make_room_for(&mut self, stream: L::Stream, shortage: &str) {
        self.warn(format_args!(
            "{shortage}: closing the longest idle connection, or refusing new ones"
        ));
        if self.close_idlest().await { self.serve(stream) } else { connection::refuse(stream) }
    }

    /// Closes the connection with the lowest eviction rank, unless all are busy.
    async fn close_idlest(&mut self) -> bool {
        let now = Instant::now();
        let ranked = self.connections.iter().filter_map(|(&id, connection)| {
            Some((connection.activity.lock().eviction_rank(now)?, id, &connection.task))
        });
        let Some((_, idlest, task)) = ranked.min_by_key(|&(rank, ..)| rank) else { return false };
        task.abort();
        while self.connections.contains_key(&idlest)
            && let Some(ended) = self.tasks.join_next_with_id().await
        {
            self.forget(ended);
        }
        true
    }

    async fn recover(&mut self, error: &io::Error) {
        let errno = Errno::from_io_error(error);
        let no_descriptor = matches!(errno, Some(Errno::MFILE | Errno::NFILE));
        if no_descriptor && self.spare_descriptor.take().is_some() {
            let waiting = poll_fn(|cx| Poll::Ready(self.listener.poll_accept(cx)));
            if let Poll::Ready(Ok(stream)) = waiting.await {
                self.make_room_for(stream, "no file descriptor is left").await;
            }
        } else if errno != Some(Errno::CONNABORTED) {
            self.warn(format_args!("cannot accept a connection: {error}"));
            // Another thread may have taken the spare in the moment that it was free.
            if !(no_descriptor && self.close_idlest().await) {
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
        self.spare_descriptor = self.spare_descriptor.take().or_else(spare_descriptor);
    }

    async fn drain(&mut self) {
        while !self.connections.is_empty() {
            self.close(|activity| activity.phase != Phase::Answering);
            let next = tokio::time::timeout(ACCEPT_PAUSE, self.tasks.join_next_with_id());
            if let Ok(Some(ended)) = next.await {
                self.forget(ended);
            }
        }
    }

    fn close(&self, is_due: impl Fn(&Activity) -> bool) {
        for connection in self.connections.values().filter(|c| is_due(&c.activity.lock())) {
            connection.task.abort();
        }
    }

    fn forget(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        self.connections.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    fn warn(&mut self, message: std::fmt::Arguments<'_>) {
        if self.log_rate.allows(Instant::now().into_std()) {
            tracing::warn!(connections = self.connections.len(), "{message}");
        }
    }
}

fn spare_descriptor() -> Option<File> {
    File::open("/dev/null").ok()
}

/// One timer for all connections is far cheaper than one for each request.
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
