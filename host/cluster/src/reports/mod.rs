//! Carries the hosts' reports through ZooKeeper. It is a task of its own, so that no admission waits
//! for it.

mod records;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use weir_base::{clock, supervisor, text};
use weir_fleet::members::Fleet;
use weir_fleet::report::HostReport;
use weir_fleet::view::{Discovery, FleetView, Member};
use weir_zookeeper::client::{Mirror, Mode, Session, ZkError};
use weir_zookeeper::path::join;

use self::records::REWRITE_AFTER;
pub(super) use self::records::Records;
use crate::member::LONGEST_PAUSE;
use crate::share::TIMEOUT;
use crate::view::{Hosts, Report};
use crate::znodes::{self, FLEET};
use crate::{Cluster, ShareError};

struct Exchange {
    session: Session,
    fleet: Fleet,
    own: watch::Receiver<HostReport>,
    cluster: watch::Receiver<Report>,
    records: watch::Sender<Records>,
    /// When it last wrote its record.
    written: Instant,
}

/// Changes that come close together cost one step.
const STEP_PAUSE: Duration = Duration::from_millis(100);
/// Every host reads each write. So a change that can wait does so this long for each host, and all
/// of them together write once a second at most.
const WAIT_PER_HOST: Duration = Duration::from_secs(1);
const MIN_WAIT: Duration = Duration::from_secs(5);

impl Cluster {
    /// Gives `fleet` the view of all hosts from now on. The result takes this host's own report.
    pub fn exchange_reports(&self, fleet: Fleet, runtime: &Handle) -> watch::Sender<HostReport> {
        let (sender, own) = watch::channel(HostReport::default());
        self.records.send_modify(|records| records.is_loading = true);
        let mut exchange = Exchange {
            session: self.session.clone(),
            fleet,
            own,
            cluster: self.report.clone(),
            records: self.records.clone(),
            written: clock::now(),
        };
        runtime.spawn(
            async move { while supervisor::needs_restart("fleet", exchange.run()).await {} },
        );
        sender
    }

    /// Deletes the record of a host that is missing.
    pub async fn forget(&self, name: &str) -> Result<(), ShareError> {
        let hosts = Arc::clone(&self.report.borrow().hosts);
        let records = self.records.borrow().clone();
        for (znode, _) in records.missing(&hosts).into_iter().filter(|(_, it)| it.name == name) {
            let deleted = delete(&self.session, znode).await;
            deleted.map_err(|error| ShareError::Unavailable(error.to_string()))?;
            let mut records = self.records.subscribe();
            let _ = timeout(TIMEOUT, records.wait_for(|it| it.get(znode).is_none())).await;
        }
        Ok(())
    }

    /// A host that has only just started does not know yet who is missing.
    pub(super) async fn await_records(&self) {
        let _ = timeout(TIMEOUT, self.records.subscribe().wait_for(|it| !it.is_loading)).await;
    }
}

impl Exchange {
    async fn run(&mut self) {
        if self.own.wait_for(|report| !report.is_bare()).await.is_err() {
            return;
        }
        loop {
            // The member has spread the hosts' reads over time by then.
            while !self.cluster.borrow_and_update().is_current {
                self.show_stale("ZooKeeper is out of reach".to_owned());
                tokio::select! {
                    changed = self.cluster.changed() => if changed.is_err() { return },
                    Ok(()) = self.own.changed() => {}
                }
            }
            let Err(error) = self.serve().await;
            self.show_stale(format!("cannot read the reports in ZooKeeper: {error}"));
            self.records.send_modify(|records| records.is_loading = false);
            sleep(if error.is_transient() { STEP_PAUSE } else { LONGEST_PAUSE }).await;
        }
    }

    /// Serves for as long as one connection lasts.
    async fn serve(&mut self) -> Result<Infallible, ZkError> {
        let mut mirror = Mirror::<Records>::load(&self.session, &folder(&self.session)).await?;
        let session_id = self.session.state().session_id().ok_or(ZkError::Disconnected)?;
        let name = znodes::host_name(session_id);
        loop {
            let Report { hosts, is_current: true, .. } = self.cluster.borrow().clone() else {
                return Err(ZkError::Disconnected);
            };
            mirror.refresh().await?;
            let own = self.own.borrow_and_update().clone();
            let (wait, error) = match self.write(&mirror.tree, &hosts, &name, &own).await {
                Ok(wait) => (wait, None),
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    (LONGEST_PAUSE, Some(format!("cannot write this host's report: {error}")))
                }
            };
            let mut members = mirror.tree.members(&hosts);
            // Its own report is newer than its record.
            let position = hosts.keys().position(|it| *it == name);
            match position.and_then(|position| members.get_mut(position)) {
                Some(member) => *member = Member::live(own),
                None => members = with_own(members, own),
            }
            self.show(members, error.clone());
            self.records.send_replace(mirror.tree.clone());

            sleep(if error.is_some() { LONGEST_PAUSE } else { STEP_PAUSE }).await;
            let has_news = |it: &Report| !it.is_current || !Arc::ptr_eq(&it.hosts, &hosts);
            tokio::select! {
                changed = mirror.changed() => changed?,
                true = async { self.cluster.wait_for(has_news).await.is_ok() } => {}
                Ok(()) = self.own.changed() => {}
                () = sleep(wait) => {}
            }
        }
    }

    /// Writes this host's record if that is due, and says when it will be.
    async fn write(
        &mut self,
        records: &Records,
        hosts: &Hosts,
        name: &str,
        own: &HostReport,
    ) -> Result<Duration, ZkError> {
        // With no registration it would count as missing.
        if !hosts.contains_key(name) {
            return Ok(REWRITE_AFTER);
        }
        if records.cleaner(hosts).is_some_and(|cleaner| cleaner == name) {
            for znode in records.outdated(hosts, clock::unix_ms()) {
                // One that stays behind is not shown.
                let _ = delete(&self.session, znode).await;
            }
        }
        let record = records.get(name);
        let interval = write_interval(record.and_then(|it| it.report.as_ref()), own, hosts.len());
        let wait = interval.saturating_sub(clock::now().saturating_duration_since(self.written));
        if !wait.is_zero() {
            return Ok(wait);
        }
        let path = join(&folder(&self.session), name);
        let data = znodes::encode(own);
        self.written = clock::now();
        let written = match record {
            Some(record) => self.session.set(&path, &data, record.stat.version).await,
            None => {
                self.session.create_all(&folder(&self.session)).await?;
                self.session.create(&path, &data, Mode::Persistent).await
            }
        };
        match written {
            // The watch brings whatever has changed the znode.
            Ok(_) | Err(ZkError::BadVersion | ZkError::NoNode) => Ok(REWRITE_AFTER),
            Err(error) => Err(error),
        }
    }

    fn show(&self, members: Vec<Member>, error: Option<String>) {
        let error = error.map(|error| text::printable(&error, 512));
        self.fleet.on_view(FleetView::new(Discovery::ZooKeeper, members, error), clock::now());
    }

    /// The others stay as they were last seen.
    fn show_stale(&self, why: String) {
        self.show(with_own(self.fleet.view().hosts.clone(), self.own.borrow().clone()), Some(why));
    }
}

fn with_own(mut members: Vec<Member>, own: HostReport) -> Vec<Member> {
    members.retain(|it| !it.report.is_same_process(&own));
    members.push(Member::live(own));
    members
}

fn write_interval(written: Option<&HostReport>, own: &HostReport, hosts: usize) -> Duration {
    match written {
        Some(written) if written == own => REWRITE_AFTER,
        Some(written) if written.is_close_to(own) => {
            WAIT_PER_HOST.mul_f64(hosts as f64).max(MIN_WAIT)
        }
        _ => Duration::ZERO,
    }
}

fn folder(session: &Session) -> String {
    join(&session.options().weir_root, FLEET)
}

async fn delete(session: &Session, znode: &str) -> Result<(), ZkError> {
    match session.delete(&join(&folder(session), znode), None).await {
        Err(ZkError::NoNode) => Ok(()),
        deleted => deleted,
    }
}
