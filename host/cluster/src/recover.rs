//! `weir cluster recover`.

use serde::{Deserialize, Serialize};
use weir_base::clock;
use weir_base::settings::{Edit, Layer, Overrides, Pairs};
use weir_zookeeper::client::{Mode, Node, Op, ZkError};
use weir_zookeeper::path::join;

use crate::Cluster;
use crate::loss::{Loss, RecoveryRecord};
use crate::share::TIMEOUT;
use crate::view::Report;
use crate::znodes::{self, RECOVERY, SETTINGS, SharedSettings};

/// What to do about the settings that ZooKeeper has lost. Lost reservations stay lost either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Recovery {
    /// Write back the latest that any host remembers.
    Restore,
    /// Go on with what ZooKeeper has now.
    Accept,
}

/// What a recovery did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Recovered {
    /// The shared settings from now on.
    pub settings: Pairs,
    /// The keys among them that Fluss's dynamic config had. Weir never writes that znode.
    pub from_fluss: Vec<String>,
    /// Whether reservations may have been lost, so that their buckets no longer count.
    pub lost_reservations: bool,
}

/// A recovery that did not finish. It is safe to try again.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecoverError {
    /// ZooKeeper could not be read or written.
    #[error("cannot recover now: {0}")]
    Unavailable(String),
}

impl From<ZkError> for RecoverError {
    fn from(error: ZkError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl Cluster {
    /// Ends a recorded loss for all hosts. It gives `None` if there is none.
    pub async fn recover(&self, how: Recovery) -> Result<Option<Recovered>, RecoverError> {
        let recovering = tokio::time::timeout(TIMEOUT, self.clear_loss(how));
        let recovered = recovering.await.map_err(|_| ZkError::TimedOut)??;
        // The caller's next request should find this host recovered.
        let mut reports = self.report.clone();
        let _ = tokio::time::timeout(TIMEOUT, reports.wait_for(|it| it.loss.is_none())).await;
        Ok(recovered)
    }

    async fn clear_loss(&self, how: Recovery) -> Result<Option<Recovered>, RecoverError> {
        let path = join(&self.session.options().weir_root, RECOVERY);
        loop {
            // Before the read, so that a loss that is reported has been offered to the znode.
            let report = self.report.borrow().clone();
            self.session.sync().await?;
            if !report.is_current {
                return Err(RecoverError::Unavailable(
                    "this host is still reading ZooKeeper".into(),
                ));
            }
            let node = self.session.get(&path).await?;
            let record: RecoveryRecord = decode(&path, node.as_ref())?;
            let (Some(node), Some(loss)) = (node, record.loss) else {
                return report
                    .unrecorded
                    .map_or(Ok(None), |why| Err(RecoverError::Unavailable(why)));
            };
            let epoch = clock::unix_ms().max(record.epoch.saturating_add(1));
            let cleared = znodes::encode(&RecoveryRecord { epoch, loss: None });
            let clear = Op::Set { path: &path, data: &cleared, version: node.stat.version };
            if let Some(recovered) = self.write(clear, &loss, how, &report).await? {
                return Ok(Some(recovered));
            }
        }
    }

    /// Writes the settings together with `clear`. It gives `None` if another host wrote first.
    async fn write(
        &self,
        clear: Op<'_>,
        loss: &Loss,
        how: Recovery,
        report: &Report,
    ) -> Result<Option<Recovered>, RecoverError> {
        let path = join(&self.session.options().weir_root, SETTINGS);
        let node = self.session.get(&path).await?;
        let present: SharedSettings = decode(&path, node.as_ref())?;
        let (overrides, from_fluss) = match how {
            Recovery::Restore => {
                // A host that was away for long may remember less than the znode has.
                let modified = node.as_ref().map(|node| node.stat.modified_unix_ms);
                let kept = loss.settings.as_ref().filter(|kept| kept.is_newer_than(modified));
                let latest = kept.map_or(&present.overrides, |kept| &kept.values);
                self.with_fluss_config(latest.clone(), loss, report)
            }
            Recovery::Accept => (present.overrides.clone(), Vec::new()),
        };
        let settings = overrides.at(clock::wall()).pairs();
        let is_changed = overrides != present.overrides;
        let version = node.map(|node| node.stat.version);
        let data = znodes::encode(&present.replaced_by(overrides, version));
        let store = match version {
            Some(version) => Op::Set { path: &path, data: &data, version },
            None => Op::Create { path: &path, data: &data, mode: Mode::Persistent },
        };
        let ops: Vec<_> = is_changed.then_some(store).into_iter().chain([clear]).collect();
        match self.session.multi(&ops).await {
            Ok(()) => Ok(Some(Recovered { settings, from_fluss, lost_reservations: loss.ledger })),
            Err(ZkError::BadVersion | ZkError::NodeExists | ZkError::NoNode) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Adds what Fluss's dynamic config has lost, and gives those keys too.
    fn with_fluss_config(
        &self,
        mut overrides: Overrides,
        loss: &Loss,
        report: &Report,
    ) -> (Overrides, Vec<String>) {
        let kept =
            loss.fluss_config.iter().filter(|it| it.is_newer_than(report.fluss_config_unix_ms));
        let schema = self.live.current().schema();
        let mut from_fluss = Vec::new();
        for (key, value) in kept.flat_map(|kept| &kept.values) {
            let edit = Edit { set: [(key.clone(), value.clone())].into(), ..Edit::default() };
            let is_missing = report.fluss_config.get(key) != Some(value) && !overrides.holds(key);
            if is_missing && edit.check(schema, Layer::Shared).is_ok() {
                overrides.apply(&edit, clock::wall());
                from_fluss.push(key.clone());
            }
        }
        (overrides, from_fluss)
    }
}

fn decode<T: Default + serde::de::DeserializeOwned>(
    path: &str,
    node: Option<&Node>,
) -> Result<T, RecoverError> {
    let decoded = node.map_or_else(|| Ok(T::default()), |node| znodes::decode(&node.data));
    decoded.map_err(|why| RecoverError::Unavailable(format!("cannot use `{path}`: {why}")))
}
