//! The one task through which a host takes part in the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::sleep;
use weir_base::{clock, text};
use weir_guards::admission::batch::{self, Usage, WriteLimit};
use weir_guards::admission::keys::{MEMORY_RESERVED, RESOURCES_INTERVAL};
use weir_guards::admission::local_resources::LocalResources;
use weir_guards::admission::queue::RequestQueue;
use weir_guards::write::peers::PeerLocks;
use weir_zookeeper::client::{Session, State, ZkError};
use weir_zookeeper::keys::max_request;
use weir_zookeeper::path::join;

use crate::layers::ClusterLayers;
use crate::registrar::Registrar;
use crate::transaction::{self, CommitError};
use crate::view::{Report, View, catalog};
use crate::znodes::{Registration, SETTINGS};

pub(super) struct Member {
    pub(super) session: Session,
    pub(super) queue: RequestQueue,
    pub(super) local_resources: Arc<LocalResources>,
    pub(super) peer_locks: Arc<PeerLocks>,
    pub(super) layers: ClusterLayers,
    pub(super) report: watch::Sender<Report>,
    /// Whether ZooKeeper has ever been out of reach.
    pub(super) was_disconnected: bool,
}

/// What lasts as long as one connection does.
struct SessionState {
    view: View,
    registrar: Registrar,
    /// The zxid of the shared settings that were last offered to the layers.
    offered_zxid: Option<i64>,
    /// When to next remove finished and expired reservations from the ledger.
    sweep_at: Option<Instant>,
    /// How many ledger writes in a row failed because another host wrote first.
    conflicts: u32,
    ledger_fault: Option<String>,
}

impl Member {
    /// Runs until the session is closed or the host has gone.
    pub(super) async fn run(mut self) {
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
                changed = states.changed() => if changed.is_err() { return false },
                () = sleep(self.layers.next_expiry()) => self.layers.follow(None, None).await,
            }
        }
    }

    /// Serves one connection. It returns `Ok` only when the host has stopped.
    async fn serve(&mut self) -> Result<(), ZkError> {
        self.mark_stale("the cluster's znodes are being read");
        let view = View::load(&self.session).await?;
        self.queue.wait_for_servers(self.session.options().session_timeout, self.was_disconnected);
        if self.local_resources.awaits_agent() {
            // Its report brings the server's memory, without which there may be no limit.
            self.queue.blockers.awaiting_servers_until.get_or_insert(clock::now() + FIRST_REPORT);
        }
        // If the session changes after this, the view's watches end.
        let session_id = self.session.state().session_id().ok_or(ZkError::Disconnected)?;
        let registrar = Registrar::new(session_id);
        let mut state = SessionState {
            view,
            registrar,
            offered_zxid: None,
            sweep_at: None,
            conflicts: 0,
            ledger_fault: None,
        };
        let mut settings = self.local_resources.settings.clone();
        let mut disk = self.local_resources.disk.clone();
        let mut local_server = self.local_resources.local_server.clone();
        loop {
            self.step(&mut state).await?;
            let now = clock::now();
            let waits = [
                state.sweep_at.map(|at| at.saturating_duration_since(now)),
                state.registrar.next_try(now),
                Some(self.layers.next_expiry()),
                Some(settings.borrow().get(&RESOURCES_INTERVAL).max(FIRST_PAUSE)),
            ];
            tokio::select! {
                is_open = self.queue.wait_for_request() => if !is_open { return Ok(()) },
                changed = state.view.changed() => changed?,
                Ok(()) = settings.changed() => {}
                Ok(()) = disk.changed() => {}
                Ok(()) = local_server.changed() => {}
                () = sleep(waits.into_iter().flatten().min().unwrap_or_default()) => {}
            }
        }
    }

    async fn step(&mut self, state: &mut SessionState) -> Result<(), ZkError> {
        // Only requests that came before the sync may be decided by what it shows.
        let is_due =
            self.queue.take_waiting() || state.sweep_at.is_some_and(|at| at <= clock::now());
        let version = if is_due { Some(transaction::begin(&self.session).await) } else { None };
        self.catch_up(state).await?;
        let decided = match version {
            Some(Ok(version)) => self.decide(state, version).await,
            Some(Err(error)) => Err(error),
            None => Ok(Vec::new()),
        };
        let is_unreadable = self.unreadable_ledger(&state.view).is_some();
        let refusal = match &decided {
            Err(CommitError::Connection(error)) => return Err(error.clone()),
            Err(CommitError::Refused(why)) if !is_unreadable => Some(why.clone()),
            _ => None,
        };
        if is_due {
            (state.sweep_at, state.ledger_fault) = (None, refusal);
        }
        // A caller who has its answer must find it in status.
        self.publish(state);
        match decided {
            Ok(outcomes) => {
                state.conflicts = 0;
                self.queue.answer(outcomes);
            }
            Err(CommitError::Refused(why)) => self.queue.fail_all(&why),
            Err(_) => {
                state.conflicts += 1;
                sleep(Duration::from_millis(fastrand::u64(..1 << state.conflicts.min(6)))).await;
            }
        }
        Ok(())
    }

    /// Brings the view, then the settings, and then this host's registration up to date.
    async fn catch_up(&mut self, state: &mut SessionState) -> Result<(), ZkError> {
        let SessionState { view, registrar, offered_zxid, .. } = state;
        view.refresh().await?;
        self.publish_peer_locks(view);
        let weir = &view.weir.tree;
        let is_new = offered_zxid.replace(weir.settings_zxid) != Some(weir.settings_zxid);
        let shared = weir.settings.as_ref().filter(|_| is_new);
        self.layers.follow(view.fluss.tree.config(), shared).await;
        let settings = Arc::clone(&self.local_resources.settings.borrow());
        self.session.set_max_request(max_request(&settings));
        self.queue.blockers.pending_limit = self.layers.pending_limit();
        // A limit that an operator has turned off is not one to wait for.
        self.queue.blockers.awaiting_servers_until.take_if(|_| settings.get(&MEMORY_RESERVED) == 0);

        let unreadable = weir.unreadable.get(SETTINGS);
        let unreadable = unreadable.map(|why| format!("cannot use the shared settings: {why}"));
        let error = unreadable.as_deref().or(self.layers.shared_error.as_deref());
        let now = clock::now();
        let wanted = Registration {
            settings_zxid: weir.settings_zxid,
            settings_error: error.map(|error| text::printable(error, 512)),
            ..registrar.describe(&self.local_resources, now)
        };
        if registrar.update(&self.session, &mut self.layers, weir, wanted, now).await? {
            view.refresh().await?;
            self.publish_peer_locks(view);
        }
        Ok(())
    }

    fn publish_peer_locks(&self, view: &View) {
        let own_id = self.local_resources.server_id();
        let others = view.locks.iter().filter(|lock| Some(&lock.server_id) != own_id.as_ref());
        self.peer_locks.set(others.cloned().collect());
    }

    async fn decide(
        &self,
        state: &mut SessionState,
        version: i32,
    ) -> Result<Vec<batch::Outcome>, CommitError> {
        if let Some(why) = self.unreadable_ledger(&state.view) {
            return Err(CommitError::Refused(why));
        }
        let View { weir, fluss, servers, .. } = &mut state.view;
        let facts = self.queue.facts(servers, catalog(&fluss.tree), self.write_limit());
        let outcomes = batch::decide(&mut weir.tree.ledger, &facts, self.queue.requests());
        transaction::commit(&self.session, &mut weir.tree, version).await?;
        Ok(outcomes)
    }

    fn publish(&self, state: &mut SessionState) {
        let SessionState { view, registrar, sweep_at, ledger_fault, .. } = state;
        let (ledger, catalog) = (&view.weir.tree.ledger, catalog(&view.fluss.tree));
        let unregistered = registrar
            .refused
            .as_ref()
            .map(|(error, _)| format!("cannot register this host: {error}"));
        let own_id = self.local_resources.certain_server_id();
        let unknown_id = own_id.filter(|id| view.is_unknown_to_fluss(id)).map(|id| {
            format!(
                "no live server has this host's id, `{id}`, so its disk and memory are not \
                 counted: start that server, or correct the id"
            )
        });
        let withheld = self.queue.blockers.pending_limit.as_ref();
        let withheld = withheld.map(|why| format!("KV creates get a retriable error: {why}"));
        let faults = [unregistered, ledger_fault.clone(), withheld, unknown_id];
        let report = Report {
            faults: faults.into_iter().flatten().collect(),
            expiries: self.layers.expiries(),
            ..view.report(&self.session)
        };
        let unreadable = self.unreadable_ledger(view);

        // Every host sees a reservation become due, and one write is enough, so they spread out.
        let mut delay = SWEEP_SPACING.mul_f64(report.hosts.len() as f64 * fastrand::f64());
        if ledger_fault.is_some() || unreadable.is_some() {
            delay += LONGEST_PAUSE;
        }
        let facts = self.queue.facts(&[], catalog, self.write_limit());
        let due =
            batch::next_due(ledger, &facts).and_then(|due| due.max(facts.now).checked_add(delay));
        *sweep_at = due.map(|due| sweep_at.map_or(due, |planned| planned.min(due)));

        self.report.send_replace(report);
        let usage = Arc::new(Usage::of(ledger, catalog));
        self.queue.publish(|snapshot| {
            (snapshot.servers, snapshot.usage) = (Some(Arc::clone(&view.servers)), usage);
            snapshot.reservations = ledger.len();
            snapshot.set_outage(unreadable);
        });
    }

    /// Why the ledger cannot be used. If one page is unreadable, the total is unknown.
    fn unreadable_ledger(&self, view: &View) -> Option<String> {
        let (path, why) = view.weir.tree.ledger_fault()?;
        let path = join(&self.session.options().weir_root, path);
        Some(format!("cannot use the ledger at `{path}`: {why}"))
    }

    fn write_limit(&self) -> WriteLimit {
        transaction::write_limit(self.session.options(), &self.local_resources.settings.borrow())
    }
}

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// An agent tries five times a second to reach a host that is away.
const FIRST_REPORT: Duration = Duration::from_secs(2);
const SWEEP_SPACING: Duration = Duration::from_millis(20);
