//! The one task through which a host takes part in the cluster.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use weir_base::clock;
use weir_guards::admission::local_resources::LocalResources;
use weir_guards::admission::queue::RequestQueue;
use weir_guards::write::peers::PeerLocks;
use weir_zookeeper::client::{Session, State, ZkError};

use crate::connection::Connection;
use crate::layers::ClusterLayers;
use crate::view::{Report, View};

pub(super) struct Member {
    pub(super) session: Session,
    pub(super) queue: RequestQueue,
    pub(super) local_resources: Arc<LocalResources>,
    pub(super) peer_locks: Arc<PeerLocks>,
    pub(super) layers: ClusterLayers,
    pub(super) report: watch::Sender<Report>,
    /// Whether ZooKeeper has ever been out of reach.
    pub(super) was_disconnected: bool,
    /// Whether this host has been asked to reserve or release, or a coordinator reports to it.
    pub(super) admits: bool,
}

impl Member {
    /// Runs until the session is closed or the host has gone. It can be called again after a panic.
    pub(super) async fn run(&mut self) {
        let mut pause = FIRST_PAUSE;
        while self.await_connection().await {
            let began = clock::now();
            let Err(error) = self.serve().await else { return };
            self.mark_stale(&error.to_string());
            let was_brief = clock::now().saturating_duration_since(began) < LONGEST_PAUSE;
            pause = if was_brief { LONGEST_PAUSE.min(pause * 2) } else { FIRST_PAUSE };
            sleep(pause.mul_f64(fastrand::f64())).await;
        }
    }

    pub(super) fn mark_stale(&self, cause: &str) {
        self.peer_locks.expire_at(clock::now() + self.session.options().session_timeout);
        self.report.send_modify(|report| report.is_current = false);
        self.queue.publish(|snapshot| {
            snapshot.set_outage(Some(cause.to_owned()));
            snapshot.servers.get_or_insert_default();
        });
    }

    async fn await_connection(&mut self) -> bool {
        let mut states = self.session.states();
        loop {
            let state = states.borrow_and_update().clone();
            match state {
                State::Connected { .. } => return true,
                State::Closed => return false,
                State::Disconnected { cause } => {
                    self.was_disconnected = true;
                    self.mark_stale(&cause.to_string());
                }
                State::Connecting => {}
            }
            tokio::select! {
                biased;
                changed = states.changed() => if changed.is_err() { return false },
                () = sleep(self.layers.next_expiry()) => self.layers.follow(None, None).await,
            }
        }
    }

    /// Serves one connection. It returns `Ok` only when the host has stopped.
    async fn serve(&mut self) -> Result<(), ZkError> {
        self.mark_stale("the cluster's znodes are being read");
        self.await_turn().await;
        let view = View::load(&self.session).await?;
        self.queue.wait_for_servers(self.session.options().session_timeout, self.was_disconnected);
        if self.local_resources.awaits_agent() {
            // Its report brings the server's memory, without which there may be no limit.
            self.queue.blockers.awaiting_servers_until.get_or_insert(clock::now() + FIRST_REPORT);
        }
        // If the session changes after this, the view's watches end.
        let session_id = self.session.state().session_id().ok_or(ZkError::Disconnected)?;
        Connection::new(self, view, session_id).serve().await
    }

    /// After an outage all hosts connect at once, so each waits for a random time before it reads.
    /// A request ends the wait.
    async fn await_turn(&mut self) {
        let hosts = match self.report.borrow().hosts.len() {
            0 if self.was_disconnected => ASSUMED_HOSTS,
            hosts => hosts,
        };
        let _ = tokio::time::timeout(spread(hosts), self.queue.wait_for_request()).await;
    }

    pub(super) fn publish_peer_locks(&self, view: &View) {
        let own_id = self.local_resources.server_id();
        let others = view.locks.iter().filter(|lock| Some(&lock.server_id) != own_id.as_ref());
        self.peer_locks.set(others.cloned().collect());
    }
}

/// A random wait, which spreads the reads of so many hosts.
pub(super) fn spread(hosts: usize) -> Duration {
    SPACING.mul_f64(hosts as f64).min(LONGEST_SPREAD).mul_f64(fastrand::f64())
}

pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An agent tries five times a second to reach a host that is away.
const FIRST_REPORT: Duration = Duration::from_secs(2);
const SPACING: Duration = Duration::from_millis(25);
/// Followers' locks are not followed meanwhile, so it is well under a session timeout.
const LONGEST_SPREAD: Duration = Duration::from_secs(2);
/// For a host that started during an outage, and has not seen the others.
const ASSUMED_HOSTS: usize = 40;
