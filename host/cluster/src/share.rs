//! `weir config set` for every host.

use std::collections::BTreeSet;
use std::time::Duration;

use weir_base::audit::{AuditEntry, Author, ValueChange};
use weir_base::settings::{Edit, Layer, Origin, Overrides, SettingsError};
use weir_base::{clock, text};
use weir_zookeeper::client::{Mode, State, ZkError};
use weir_zookeeper::keys::{max_reply, max_request};
use weir_zookeeper::path::join;
use weir_zookeeper::size;

use crate::outcome::HostOutcome;
use crate::view::Report;
use crate::znodes::{SETTINGS, SharedSettings};
use crate::{Cluster, znodes};

/// What a change of the shared settings would do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// The shared values that it would change.
    pub changes: Vec<ValueChange>,
    /// The outcome on each host, unless one refuses the values.
    pub hosts: Vec<HostOutcome>,
}

/// A change that was not shared.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ShareError {
    /// This host refused it, so it was not sent to the others.
    #[error(transparent)]
    Invalid(#[from] SettingsError),
    /// It could not be stored in ZooKeeper.
    #[error("{0}; `--local` changes this host alone")]
    Unavailable(String),
}

/// The next content of the znode `settings`.
struct Draft {
    data: Vec<u8>,
    /// That of the content that it replaces.
    version: Option<i32>,
    changes: Vec<ValueChange>,
}

impl From<ZkError> for ShareError {
    fn from(error: ZkError) -> Self {
        Self::Unavailable(if error.is_outcome_unknown() {
            format!("{error}, so the change may or may not have been shared: try again")
        } else {
            format!("cannot share the change: {error}")
        })
    }
}

impl Cluster {
    /// Stores the change for all hosts, and waits for each to say how it went.
    pub async fn share(
        &self,
        edit: &Edit,
        author: &Author,
    ) -> Result<Vec<HostOutcome>, ShareError> {
        self.check(edit)?;
        let stored = tokio::time::timeout(TIMEOUT, self.store(edit, author)).await;
        let zxid = stored.map_err(|_| ZkError::TimedOut)??;
        let all_have_answered = |report: &Report| {
            report.settings_zxid >= zxid
                && report.hosts.values().all(|host| host.settings_zxid >= zxid)
        };
        let mut reports = self.report.clone();
        let _ = tokio::time::timeout(TIMEOUT, reports.wait_for(all_have_answered)).await;
        self.await_records().await;
        Ok(self.outcomes(edit, Some(zxid)))
    }

    /// Checks the change as [`Self::share`] does, and writes nothing.
    pub async fn preview(&self, edit: &Edit) -> Result<Preview, ShareError> {
        self.check(edit)?;
        let drafted = tokio::time::timeout(TIMEOUT, self.draft(edit, &Author::new(""))).await;
        let unanswered = |_| ShareError::Unavailable(ZkError::TimedOut.to_string());
        let changes = drafted.map_err(unanswered)??.changes;
        self.await_records().await;
        Ok(Preview { changes, hosts: self.outcomes(edit, None) })
    }

    fn check(&self, edit: &Edit) -> Result<(), ShareError> {
        edit.check(self.live.current().schema(), Layer::Shared)?;
        // The change would be made to what is left, and a restore would then drop it.
        if self.report.borrow().loss.as_ref().is_some_and(|loss| loss.settings) {
            let why = "ZooKeeper has lost the shared settings: first run \
                       `weir cluster recover --restore` or `weir cluster recover --accept`";
            return Err(ShareError::Unavailable(why.to_owned()));
        }
        Ok(())
    }

    /// Writes the change, and returns the zxid of that write.
    async fn store(&self, edit: &Edit, author: &Author) -> Result<i64, ShareError> {
        let (session, root) = (&self.session, &self.session.options().weir_root);
        let path = join(root, SETTINGS);
        loop {
            let Draft { data, version, .. } = self.draft(edit, author).await?;
            let written = match version {
                Some(version) => session.set(&path, &data, version).await,
                None => {
                    session.create_all(root).await?;
                    session.create(&path, &data, Mode::Persistent).await
                }
            };
            match written {
                Err(ZkError::BadVersion | ZkError::NodeExists) => {}
                written => return Ok(written?.modified_zxid),
            }
        }
    }

    async fn draft(&self, edit: &Edit, author: &Author) -> Result<Draft, ShareError> {
        let path = join(&self.session.options().weir_root, SETTINGS);
        // A host that has only just started is given its first try to connect.
        let _ = self.session.states().wait_for(|state| *state != State::Connecting).await;
        self.session.sync().await?;
        let stored = self.session.get(&path).await?;
        let unusable = |why| ShareError::Unavailable(format!("cannot change `{path}`: {why}"));
        let settings = stored.as_ref().map(|node| znodes::decode(&node.data)).transpose();
        let settings: SharedSettings = settings.map_err(unusable)?.unwrap_or_default();
        let edited = self.edited(settings.overrides.clone(), edit).await?;

        let wall = clock::wall();
        let schema = self.live.current().schema();
        let changes = ValueChange::between(schema, &settings.overrides, &edited, wall);
        let version = stored.map(|node| node.stat.version);
        let mut next = settings.replaced_by(edited, version);
        let mut entries = std::mem::take(&mut next.changes);
        let room = self.room_beside(&znodes::encode(&next), edit)?;
        if !changes.is_empty() {
            // A rollback undoes the latest entry, so a slow clock must not date this one earlier.
            let after_last = entries.last().and_then(|it| it.at.checked_add(TICK).ok());
            let at = after_last.map_or(wall, |after_last| after_last.max(wall));
            entries.push(AuditEntry::of_settings(Layer::Shared, author, changes.clone(), at));
        }
        next.changes = entries;
        next.keep_changes_within(room);
        Ok(Draft { data: znodes::encode(&next), version, changes })
    }

    /// The new settings, if this host would apply them.
    async fn edited(&self, mut settings: Overrides, edit: &Edit) -> Result<Overrides, ShareError> {
        let schema = self.live.current().schema();
        for key in edit.unset.iter().filter(|key| !settings.holds(key)) {
            schema.require(key).map_err(|why| Origin::from(Layer::Default).error(key, &why))?;
        }
        let wall = clock::wall();
        let live = self.live.clone();
        let earlier = settings.clone();
        let only_unsets = edit.set.is_empty();
        settings = settings.at(wall);
        settings.apply(edit, wall);
        let edited = settings.clone();
        let validated = tokio::task::spawn_blocking(move || {
            let validate = |settings: &Overrides, at| {
                live.validate_layer(Layer::Shared, settings.at(at).pairs())
            };
            match validate(&edited, wall) {
                // Settings that this host refuses already can be unset one at a time.
                Err(_) if only_unsets && validate(&earlier, wall).is_err() => return Ok(()),
                validated => validated?,
            }
            // The settings must also be valid after each expiry, or a host that restarts refuses
            // them all.
            let expiries: BTreeSet<_> = edited.at(wall).expiries().into_values().collect();
            expiries.into_iter().try_for_each(|at| match validate(&edited, at) {
                Err(error) if validate(&earlier, at).is_ok() => Err(SettingsError::new(format!(
                    "this is valid only until an override expires, so set both in one command \
                     with `--for`: {error}"
                ))),
                _ => Ok(()),
            })
        });
        validated.await.map_err(|_| ShareError::Unavailable("the host is stopping".into()))??;
        Ok(settings)
    }

    /// How many bytes these settings leave for the record of their changes.
    fn room_beside(&self, data: &[u8], edit: &Edit) -> Result<u64, ShareError> {
        let settings = self.live.current();
        let limit = MAX_BYTES.min(max_reply(&settings).saturating_sub(size::get_data_reply(0)));
        if data.len() as u64 > limit && !edit.set.is_empty() {
            let excess =
                format!("the shared settings would exceed {}: unset some", text::size(limit));
            return Err(SettingsError::new(excess).into());
        }
        let room = limit.min(max_request(&settings)).saturating_sub(data.len() as u64 + FRAMING);
        Ok(room.min(MAX_AUDIT_BYTES))
    }
}

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Every host reads all of it at each change.
const MAX_BYTES: u64 = 256 << 10;
/// Room for some 80 changes of one key. Each host keeps more.
const MAX_AUDIT_BYTES: u64 = 24 << 10;
/// The rest of a request, with its path.
const FRAMING: u64 = 1 << 10;
const TICK: Duration = Duration::from_millis(1);
