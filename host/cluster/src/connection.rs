//! What a member does while one connection lasts.
//!
//! Whatever wakes it, it takes one step: it reads what has changed, checks that ZooKeeper has lost
//! nothing, applies the settings, updates its registration, decides the waiting requests, and
//! publishes what it now knows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use weir_base::{clock, text};
use weir_guards::admission::batch::{self, WriteLimit};
use weir_guards::admission::keys::{MEMORY_RESERVED, RESOURCES_INTERVAL};
use weir_guards::admission::local_resources::LocalServer;
use weir_zookeeper::client::{Mode, ZkError};
use weir_zookeeper::keys::max_request;
use weir_zookeeper::path::join;

use crate::counter::{self, Counting, Duty, Publisher};
use crate::history::{Observed, Writer};
use crate::loss::{Assessment, Loss, RecoveryRecord, Seen, SeenLayer};
use crate::member::{FIRST_PAUSE, LONGEST_PAUSE, Member, spread};
use crate::registrar::Registrar;
use crate::transaction::{self, CommitError, Head};
use crate::view::{Report, View};
use crate::znodes::{self, Count, RECOVERY, Registration, SETTINGS};

pub(super) struct Connection<'a> {
    member: &'a mut Member,
    view: View,
    counting: Counting,
    publisher: Publisher,
    registrar: Registrar,
    writer: Writer,
    /// What ZooKeeper has lost, as of the last refresh.
    loss: Option<Loss>,
    /// Why the other hosts could not be told of it.
    unrecorded: Option<String>,
    /// The zxid of the shared settings that were last offered to the layers.
    offered_zxid: Option<i64>,
    /// When to next remove finished and expired reservations from the ledger.
    sweep_at: Option<Instant>,
    /// How many ledger writes in a row failed because another host wrote first.
    conflicts: u32,
    ledger_fault: Option<String>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(member: &'a mut Member, view: View, session_id: i64) -> Self {
        Self {
            member,
            view,
            counting: Counting::Off,
            publisher: Publisher::default(),
            registrar: Registrar::new(session_id),
            writer: Writer::random(),
            loss: None,
            unrecorded: None,
            offered_zxid: None,
            sweep_at: None,
            conflicts: 0,
            ledger_fault: None,
        }
    }

    /// Returns `Ok` only when the host has stopped.
    pub(super) async fn serve(mut self) -> Result<(), ZkError> {
        let mut settings = self.member.local_resources.settings.clone();
        let mut disk = self.member.local_resources.disk.clone();
        let mut local_server = self.member.local_resources.local_server.clone();
        loop {
            self.step().await?;
            let now = clock::now();
            let waits = [
                self.sweep_at.map(|at| at.saturating_duration_since(now)),
                self.registrar.next_try(now),
                self.publisher.next_change(now),
                Some(self.member.layers.next_expiry()),
                Some(settings.borrow().get(&RESOURCES_INTERVAL).max(FIRST_PAUSE)),
            ];
            let takes_requests = !matches!(self.counting, Counting::Loading(_));
            // The order is fixed so that a simulated run repeats. Only a load needs to be polled to
            // make progress, since a step attends to all the rest.
            tokio::select! {
                biased;
                changed = self.counting.changed() => changed?,
                is_open = self.member.queue.wait_for_request(), if takes_requests => {
                    if !is_open {
                        return Ok(());
                    }
                }
                changed = self.view.changed() => changed?,
                Ok(()) = settings.changed() => {}
                Ok(()) = disk.changed() => {}
                Ok(()) = local_server.changed() => {}
                () = sleep(waits.into_iter().flatten().min().unwrap_or_default()) => {}
            }
        }
    }

    async fn step(&mut self) -> Result<(), ZkError> {
        // Only requests that came before the sync may be decided by what it shows.
        let has_requests = self.member.queue.take_waiting();
        self.member.admits |= has_requests
            || *self.member.local_resources.local_server.borrow() == LocalServer::Coordinator;
        let is_due = has_requests || self.sweep_at.is_some_and(|at| at <= clock::now());
        let head = if is_due && self.counting.ready().is_some() && self.loss.is_none() {
            Some(transaction::begin(&self.member.session).await)
        } else {
            None
        };
        self.catch_up().await?;
        let duty = self.duty();
        let delay =
            if has_requests { Duration::ZERO } else { spread(self.view.weir.tree.hosts.len()) };
        self.counting.follow(duty, delay, &self.member.session);

        let has_begun = head.is_some();
        let hold = self.hold();
        let decided = match (head, &hold) {
            (Some(Err(CommitError::Connection(error))), _) => return Err(error),
            (_, Some(why)) => Err(CommitError::Refused(why.clone())),
            (Some(Ok(head)), None) => self.decide(head).await,
            (Some(Err(error)), None) => Err(error),
            (None, None) => Ok(Vec::new()),
        };
        let refusal = match &decided {
            Err(CommitError::Connection(error)) => return Err(error.clone()),
            Err(CommitError::Refused(why)) if hold.is_none() => Some(why.clone()),
            _ => None,
        };
        if has_begun {
            (self.sweep_at, self.ledger_fault) = (None, refusal);
        }
        self.plan_sweep(hold.is_some());
        // A caller who has its answer must find it in status.
        self.publish(hold);
        match decided {
            Ok(outcomes) => {
                self.conflicts = 0;
                self.member.queue.answer(outcomes);
            }
            Err(CommitError::Refused(why)) => self.member.queue.fail_all(&why),
            Err(_) => {
                self.conflicts += 1;
                sleep(Duration::from_millis(fastrand::u64(..1 << self.conflicts.min(6)))).await;
            }
        }
        Ok(())
    }

    /// Brings the view, then the settings, and then this host's znodes up to date. After a write it
    /// starts again, so that it never ends with a view that was not checked.
    async fn catch_up(&mut self) -> Result<(), ZkError> {
        loop {
            let with_memory = self.view.servers_with_memory();
            self.view.refresh().await?;
            if self.view.servers_with_memory() < with_memory {
                // A host whose session has expired is about to register again.
                let grace = self.member.session.options().session_timeout;
                self.member.queue.wait_for_servers(grace, false);
            }
            self.member.publish_peer_locks(&self.view);
            if let Some(counter) = self.counting.ready() {
                counter.refresh().await?;
            }
            let record = self.follow_settings().await;
            if !self.record_loss(&record).await? && !self.register().await? {
                return Ok(());
            }
        }
    }

    /// Puts ZooKeeper's settings in force, or the last ones if it has lost them. Gives what the
    /// znode `recovery` should hold.
    async fn follow_settings(&mut self) -> RecoveryRecord {
        let Member { session, queue, layers, local_resources, .. } = &mut *self.member;
        let (weir, fluss) = (&self.view.weir.tree, &self.view.fluss.tree);
        let fluss_config = fluss.config().map(|all| layers.read_from(all));
        let fluss_node = match fluss_config {
            Some(_) => Observed::of(fluss.config_stat()),
            None => Observed::Unreadable,
        };
        let seen = Seen {
            record: &weir.recovery,
            root: &weir.root,
            ledger: &weir.ledger,
            shared: SeenLayer { node: &weir.settings, values: weir.overrides() },
            fluss: SeenLayer { node: &fluss_node, values: fluss_config.as_ref() },
        };
        let Assessment { record, shared, fluss } =
            seen.assess(&layers.stored(), self.registrar.hostname(), queue.is_limit_on());
        if let (None, Some(loss)) = (&self.loss, &record.loss) {
            tracing::error!("{}", loss.message());
        }
        self.loss.clone_from(&record.loss);

        let is_rewritten =
            self.offered_zxid.replace(weir.settings_zxid) != Some(weir.settings_zxid);
        let shared = shared.as_ref().or(seen.shared.values);
        let shared = shared.filter(|shared| is_rewritten || !layers.was_given(shared));
        shared.inspect(|shared| layers.audit(shared, &weir.changes));
        layers.follow(fluss.as_ref().or(seen.fluss.values), shared).await;
        if self.loss.is_none() {
            layers.remember(&seen);
        }

        let settings = Arc::clone(&local_resources.settings.borrow());
        session.set_max_request(max_request(&settings));
        queue.blockers.pending_limit = layers.pending_limit();
        // A limit that an operator has turned off is not one to wait for.
        queue.blockers.awaiting_servers_until.take_if(|_| settings.get(&MEMORY_RESERVED) == 0);
        record
    }

    /// Tells the other hosts what this one misses, and says whether the view must be read again.
    async fn record_loss(&mut self, record: &RecoveryRecord) -> Result<bool, ZkError> {
        let (session, weir) = (&self.member.session, &self.view.weir.tree);
        self.unrecorded = None;
        if *record == weir.recovery || weir.unreadable.contains_key(RECOVERY) {
            return Ok(false);
        }
        let root = &session.options().weir_root;
        let (path, data) = (join(root, RECOVERY), znodes::encode(record));
        let written = match weir.recovery_stat {
            Some(stat) => session.set(&path, &data, stat.version).await.map(drop),
            None => match session.create_all(root).await {
                Ok(()) => session.create(&path, &data, Mode::Persistent).await.map(drop),
                failed => failed,
            },
        };
        match written {
            Ok(()) | Err(ZkError::BadVersion | ZkError::NodeExists | ZkError::NoNode) => Ok(true),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => {
                self.unrecorded = Some(format!("cannot record the loss at `{path}`: {error}"));
                Ok(false)
            }
        }
    }

    /// Updates this host's registration, and says whether it wrote.
    async fn register(&mut self) -> Result<bool, ZkError> {
        let publishes = self.duty() == Duty::Publish;
        let Member { session, layers, local_resources, admits, .. } = &mut *self.member;
        let weir = &self.view.weir.tree;
        let unreadable = weir.unreadable.get(SETTINGS);
        let unreadable = unreadable.map(|why| format!("cannot use the shared settings: {why}"));
        let error = unreadable.as_deref().or(layers.shared_error.as_deref());
        let counter = self.counting.ready().filter(|_| publishes);
        let now = clock::now();
        let wanted = Registration {
            settings_zxid: weir.settings_zxid,
            settings_error: error.map(|error| text::printable(error, 512)),
            local_keys: layers.local_keys(),
            admits: Some(*admits),
            count: self.publisher.count(now, || counter.map(|it| it.count(session))),
            ..self.registrar.describe(local_resources, now)
        };
        self.registrar.update(session, layers, weir, wanted, now).await
    }

    fn duty(&self) -> Duty {
        let has_count = matches!(self.counting, Counting::Ready(_));
        Duty::of(&self.view.weir.tree.hosts, self.registrar.name(), self.member.admits, has_count)
    }

    /// Why nothing can be reserved until an operator acts.
    fn hold(&mut self) -> Option<String> {
        let root = &self.member.session.options().weir_root;
        let of_pages =
            self.counting.ready().and_then(|it| it.pages.tree.fault(&join(root, znodes::LEDGER)));
        self.view.weir.tree.fault(root).or(self.loss.as_ref().map(Loss::message)).or(of_pages)
    }

    async fn decide(&mut self, head: Head) -> Result<Vec<batch::Outcome>, CommitError> {
        let limit = self.write_limit();
        let Some(counter) = self.counting.ready() else { return Ok(Vec::new()) };
        let Member { session, queue, layers, .. } = &*self.member;
        let pages = &mut counter.pages.tree;
        let facts = queue.facts(&self.view.servers, counter::catalog(&counter.tables.tree), limit);
        let outcomes = batch::decide(&mut pages.ledger, &facts, queue.batch());
        // The connection may end before the watch shows this write.
        if let Some(mark) = transaction::commit(session, pages, head, self.writer).await? {
            layers.remember_ledger(mark);
        }
        Ok(outcomes)
    }

    fn plan_sweep(&mut self, is_held: bool) {
        let limit = self.write_limit();
        let Some(counter) = self.counting.ready().filter(|_| !is_held) else {
            self.sweep_at = None;
            return;
        };
        // Each host that counts sees a reservation become due, and one write is enough.
        let hosts = self.view.weir.tree.hosts.len();
        let mut delay = SWEEP_SPACING.mul_f64(hosts as f64 * fastrand::f64());
        if self.ledger_fault.is_some() {
            delay += LONGEST_PAUSE;
        }
        let facts = self.member.queue.facts(&[], counter::catalog(&counter.tables.tree), limit);
        let due = batch::next_due(&counter.pages.tree.ledger, &facts);
        let due = due.and_then(|due| due.max(facts.now).checked_add(delay));
        self.sweep_at = due.map(|due| self.sweep_at.map_or(due, |planned| planned.min(due)));
    }

    fn publish(&mut self, hold: Option<String>) {
        let own = self.counting.ready().map(|counter| counter.count(&self.member.session));
        let counts_buckets = own.is_some();
        let count = own.or_else(|| counter::published(&self.view.weir.tree.hosts).cloned());
        let Member { session, queue, layers, report, admits, .. } = &*self.member;
        let fluss_config = self.loss.as_ref().and(self.view.fluss.tree.config());
        report.send_replace(Report {
            is_current: true,
            counts_buckets,
            faults: self.faults(),
            expiries: layers.expiries(),
            loss: self.loss.as_ref().map(Loss::status),
            unrecorded: self.unrecorded.clone(),
            fluss_config: fluss_config.map(|all| layers.read_from(all)).unwrap_or_default(),
            ..self.view.report(session, count.as_ref())
        });

        let loading = (*admits && !counts_buckets).then(|| "the tables are being read".to_owned());
        let outage = hold.or(loading).or_else(|| count.as_ref()?.fault.clone());
        let had_limit = self.loss.as_ref().is_some_and(|loss| loss.had_limit);
        let has_lost_limit = had_limit && !layers.overrides_limit_locally();
        queue.publish(|snapshot| {
            snapshot.servers = Some(Arc::clone(&self.view.servers));
            snapshot.awaits_count = count.is_none();
            snapshot.has_lost_limit = has_lost_limit;
            snapshot.set_outage(outage);
            // What is left after a loss is not the count, so the last one stays.
            if let (Some(Count { usage, reservations, .. }), None) = (count, &self.loss) {
                (snapshot.usage, snapshot.reservations) = (Arc::new(usage), reservations);
            }
        });
    }

    fn faults(&self) -> Vec<String> {
        let refused = self.registrar.refused.as_ref();
        let unregistered = refused.map(|(error, _)| format!("cannot register this host: {error}"));
        let own_id = self.member.local_resources.certain_server_id();
        let unknown_id = own_id.filter(|id| self.view.is_unknown_to_fluss(id)).map(|id| {
            format!(
                "no live server has this host's id, `{id}`, so its disk and memory are not \
                 counted: start that server, or correct the id"
            )
        });
        let withheld = self.member.queue.blockers.pending_limit.as_ref();
        let withheld = withheld.map(|why| format!("KV creates get a retriable error: {why}"));
        let of_writes = [self.ledger_fault.clone(), self.unrecorded.clone()];
        of_writes.into_iter().chain([unregistered, withheld, unknown_id]).flatten().collect()
    }

    fn write_limit(&self) -> WriteLimit {
        let Member { session, local_resources, .. } = &*self.member;
        transaction::write_limit(session.options(), &local_resources.settings.borrow())
    }
}

const SWEEP_SPACING: Duration = Duration::from_millis(20);
