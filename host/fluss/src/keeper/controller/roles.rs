//! The steps that decide whether this host trims, and whether it reads the lists.

use std::sync::Arc;

use weir_base::clock;
use weir_zookeeper::client::ZkError;

use super::RetentionController;
use crate::keeper::hold;
use crate::keeper::peers::Peers;
use crate::keeper::reader::{self, Claim, Reader, Summary};
use crate::keeper::schedule::Schedule;
use crate::laketable;
use crate::status::Role;
use crate::trim::blocking::blocking;
use crate::trim::election::{self, Candidate};
use crate::trim::table_plan::TablePlan;
use crate::trim::trimmer::Trimmer;

impl RetentionController {
    /// Whether it is set to trim, or was and has something left to undo.
    pub(super) fn has_part_in_election(&self) -> bool {
        self.archive_dir().is_some() || self.may_be_candidate || {
            let state = self.state.lock();
            state.archive_error.is_some() || state.hold.is_some()
        }
    }

    pub(super) async fn elect(&mut self, session_id: i64) -> Result<(), ZkError> {
        self.check_hold().await?;
        let archive_error = match self.archive_dir() {
            Some(dir) => self.trimmer.probe(&dir).await.err().map(|error| error.to_string()),
            None => None,
        };
        self.state.lock().archive_error = archive_error;
        match self.take_place(session_id).await {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                self.set_error(Some(format!("cannot join the keepers' election: {error}")));
                self.set_role(Role::Standby);
            }
            Ok(role) => {
                self.set_error(None);
                self.set_role(role);
            }
        }
        Ok(())
    }

    async fn take_place(&mut self, session_id: i64) -> Result<Role, ZkError> {
        let known = self.place.take();
        let session = &self.trimmer.session;
        if !self.would_trim() {
            if self.may_be_candidate {
                election::withdraw(session, session_id).await?;
                self.may_be_candidate = false;
            }
            return Ok(Role::Observer);
        }
        let candidate = self.candidate();
        self.may_be_candidate = true;
        let place = election::enter(session, session_id, &candidate, known).await?;
        Ok(if self.place.insert(place).is_first() { Role::Leader } else { Role::Standby })
    }

    fn candidate(&self) -> Candidate {
        let Trimmer { policy, limits, warehouse, .. } = &self.trimmer;
        Candidate {
            policy_sha256: policy.status().sha256,
            policy_settings: policy.given_settings(),
            limits: *limits,
            reads_lake: matches!(warehouse, Some(Ok(_))),
            name: Some(weir_fleet::keys::name(&self.settings)),
        }
    }

    /// Why another keeper would not make this trim, if one would not.
    pub(super) async fn objection(
        &mut self,
        table_plan: &Arc<TablePlan>,
    ) -> Result<Option<String>, ZkError> {
        // Without a watch, nothing says that they have changed.
        let known = self.peers.clone().filter(|_| !self.state.lock().polling);
        let peers = match known {
            Some(peers) => peers,
            None => {
                let others = match election::candidates(&self.trimmer.session).await {
                    Err(error) if !error.is_transient() => {
                        return Ok(Some(format!("the other keepers cannot be read ({error})")));
                    }
                    others => others?,
                };
                let (policy, own) = (self.trimmer.policy.clone(), self.candidate());
                Arc::new(blocking(move || Peers::new(&policy, &own, others)).await)
            }
        };
        self.peers = Some(Arc::clone(&peers));
        let path =
            self.trimmer.session.options().full_path(&self.trimmer.path(table_plan.table_id));
        let table_plan = Arc::clone(table_plan);
        Ok(blocking(move || peers.objection(&table_plan, &path)).await)
    }

    /// Begins or ends a hold on trims, and says whether there is one.
    pub(super) async fn check_hold(&mut self) -> Result<bool, ZkError> {
        let hold = match self.archive_dir() {
            Some(_) => hold::find(&self.trimmer, &self.settings).await?,
            None => None,
        };
        let before = std::mem::replace(&mut self.state.lock().hold, hold.clone());
        match &hold {
            _ if hold == before => {}
            Some(alert) => {
                tracing::warn!("{alert}");
                self.election_due = true;
            }
            None => {
                self.on_change();
                self.on_tick();
            }
        }
        Ok(hold.is_some())
    }

    /// Starts or stops reading the lists, and writes or reads the summary.
    pub(super) async fn settle_reader(&mut self, session_id: i64) -> Result<(), ZkError> {
        let claim = match &self.place {
            Some(place) if place.is_first() => Claim::Always,
            Some(_) => Claim::Never,
            None => Claim::IfNeeded,
        };
        self.summary = self.summarize();
        match reader::settle(&self.trimmer.session, session_id, claim, &self.summary).await? {
            Reader::ThisHost if self.schedule.is_some() => {}
            Reader::ThisHost => self.start_reading().await?,
            Reader::Unknown => self.stop_reading(None),
            Reader::Other(summary) => self.stop_reading(Some(summary)),
        }
        Ok(())
    }

    /// The watch comes first, so that nothing that changes during the scan is missed.
    async fn start_reading(&mut self) -> Result<(), ZkError> {
        self.tables = self.watch(&laketable::tables_path(&self.trimmer.fluss_root)).await?;
        self.schedule = Some(Schedule::new(clock::now()));
        let mut state = self.state.lock();
        (state.reader, state.watching) = (None, false);
        Ok(())
    }

    fn stop_reading(&mut self, reader: Option<Summary>) {
        (self.schedule, self.tables) = (None, None);
        let mut state = self.state.lock();
        state.watching = reader.as_ref().is_some_and(|summary| summary.watching);
        (state.reader, state.no_fluss) = (reader, false);
        state.tables.clear();
    }

    /// Each change of it costs every other host a read, so it has no counts while they are rising.
    pub(super) fn summarize(&self) -> Summary {
        let state = self.state.lock();
        let is_ready = state.watching && self.schedule.is_some();
        let summary = if is_ready { state.summary(&self.settings) } else { Summary::default() };
        Summary { hostname: self.hostname.clone(), ..summary }
    }

    pub(super) fn set_role(&mut self, role: Role) {
        let before = std::mem::replace(&mut self.state.lock().role, role);
        if before != role {
            tracing::info!(?role, "the keeper's role has changed");
            self.outdate(|_, table| role == Role::Leader && table.needs_trim());
        }
    }

    pub(super) fn set_error(&self, error: Option<String>) {
        let before = std::mem::replace(&mut self.state.lock().error, error.clone());
        if let Some(error) = error.filter(|error| before.as_ref() != Some(error)) {
            tracing::warn!("{error}");
        }
    }
}
