//! `weir config set` for every host.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_base::settings::{Edit, Layer, Origin, Overrides, SettingsError};
use weir_base::{clock, text};
use weir_zookeeper::client::{Mode, State, ZkError};
use weir_zookeeper::keys::max_reply;
use weir_zookeeper::path::join;
use weir_zookeeper::size;

use crate::view::Report;
use crate::znodes::{Registration, SETTINGS, SharedSettings};
use crate::{Cluster, znodes};

/// What one host did with a change of the shared settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostOutcome {
    /// Its hostname and any server id, for people.
    pub host: String,
    /// Its server id.
    pub server_id: Option<String>,
    /// Whether it applied the change.
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// A host's answer to a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is in force there.
    Applied,
    /// The host keeps its earlier settings.
    Refused {
        /// Why the change is not valid there.
        error: String,
    },
    /// It has not answered yet. It will try the change when it sees it.
    NoAnswer,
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
    pub async fn share(&self, edit: &Edit) -> Result<Vec<HostOutcome>, ShareError> {
        edit.check(self.live.current().schema(), Layer::Shared)?;
        // The change would be made to what is left, and a restore would then drop it.
        if self.report.borrow().loss.as_ref().is_some_and(|loss| loss.settings) {
            let why = "ZooKeeper has lost the shared settings: first run \
                       `weir cluster recover --restore` or `weir cluster recover --accept`";
            return Err(ShareError::Unavailable(why.to_owned()));
        }
        let stored = tokio::time::timeout(TIMEOUT, self.store(edit)).await;
        let zxid = stored.map_err(|_| ZkError::TimedOut)??;
        let all_have_answered = |report: &Report| {
            report.settings_zxid >= zxid
                && report.hosts.iter().all(|host| host.settings_zxid >= zxid)
        };
        let mut reports = self.report.clone();
        let _ = tokio::time::timeout(TIMEOUT, reports.wait_for(all_have_answered)).await;
        let mut outcomes: Vec<_> =
            reports.borrow().hosts.iter().map(|h| outcome(h, zxid)).collect();
        outcomes.sort_by(|a, b| a.host.cmp(&b.host));
        Ok(outcomes)
    }

    /// Writes the change, and returns the zxid of that write.
    async fn store(&self, edit: &Edit) -> Result<i64, ShareError> {
        let (session, root) = (&self.session, &self.session.options().weir_root);
        let path = join(root, SETTINGS);
        // A host that has only just started is given its first try to connect.
        let _ = session.states().wait_for(|state| *state != State::Connecting).await;
        session.create_all(root).await?;
        loop {
            session.sync().await?;
            let stored = session.get(&path).await?;
            let unusable = |why| ShareError::Unavailable(format!("cannot change `{path}`: {why}"));
            let settings = stored.as_ref().map(|node| znodes::decode(&node.data)).transpose();
            let settings: SharedSettings = settings.map_err(unusable)?.unwrap_or_default();
            let edited = self.edited(settings.overrides.clone(), edit).await?;
            let version = stored.as_ref().map(|node| node.stat.version);
            let data = znodes::encode(&settings.replaced_by(edited, version));
            if !edit.set.is_empty() {
                self.check_size(&data)?;
            }
            let written = match stored {
                Some(node) => session.set(&path, &data, node.stat.version).await,
                None => session.create(&path, &data, Mode::Persistent).await,
            };
            match written {
                Err(ZkError::BadVersion | ZkError::NodeExists) => {}
                written => return Ok(written?.modified_zxid),
            }
        }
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

    fn check_size(&self, data: &[u8]) -> Result<(), ShareError> {
        let limit =
            MAX_BYTES.min(max_reply(&self.live.current()).saturating_sub(size::get_data_reply(0)));
        if data.len() as u64 > limit {
            let excess =
                format!("the shared settings would exceed {}: unset some", text::size(limit));
            return Err(SettingsError::new(excess).into());
        }
        Ok(())
    }
}

fn outcome(host: &Registration, zxid: i64) -> HostOutcome {
    let server_id = host.server_id.as_ref().map(|id| text::printable(id, 128));
    let name = text::printable(&host.hostname, 256);
    HostOutcome {
        host: server_id.as_ref().map_or_else(|| name.clone(), |id| format!("{name} (server {id})")),
        server_id,
        outcome: match &host.settings_error {
            _ if host.settings_zxid < zxid => Outcome::NoAnswer,
            Some(error) => Outcome::Refused { error: text::printable(error, 1024) },
            None => Outcome::Applied,
        },
    }
}

pub(super) const TIMEOUT: Duration = Duration::from_secs(10);
/// Every host reads all of it at each change.
const MAX_BYTES: u64 = 256 << 10;
