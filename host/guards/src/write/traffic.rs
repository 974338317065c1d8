//! What clients write, as the agent in the server reports it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::trend::Trend;
use weir_engine::call::Writer;

use crate::agents::QUIET_AFTER;

/// The verdicts of so many writers fit in one slot of the page.
pub(crate) const MAX_WRITERS: usize = 16;

/// A rate is measured over the last half to whole of this.
pub(crate) const RATE_WINDOW: Duration = Duration::from_secs(6);

/// One of the tables or topics that take the most writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WriterReport {
    /// The class of these writes. A table that several classes write to counts once for each.
    pub class: String,
    /// `database.table`, or the topic.
    pub name: String,
    /// What has passed, smoothed over a few seconds.
    pub bytes_per_second: f64,
    /// The same, or while its writes are held back the rate that it had before.
    pub demand: f64,
}

/// The latest report of the agent in this host's own server.
#[derive(Default)]
pub struct Traffic(Mutex<Option<Latest>>);

struct Latest {
    at: Instant,
    /// Counts start again with each start of the server.
    instance: String,
    writers: Vec<WriterReport>,
    classes: BTreeMap<String, Trend>,
}

impl Traffic {
    /// `passed_bytes` has each class's bytes since the server started.
    pub(crate) fn on_report<'a>(
        &self,
        instance: &str,
        passed_bytes: impl Iterator<Item = (&'a String, u64)>,
        writers: &[WriterReport],
        now: Instant,
    ) {
        let mut latest = self.0.lock();
        let before = latest.take().filter(|before| before.instance == instance);
        let mut known = before.map(|before| before.classes).unwrap_or_default();
        let classes = passed_bytes.map(|(class, bytes)| {
            let mut trend = known.remove(class).unwrap_or_else(|| Trend::new(RATE_WINDOW));
            trend.observe(now, bytes as f64);
            (class.clone(), trend)
        });
        let mut writers = writers.to_vec();
        writers.sort_by(|a, b| b.demand.total_cmp(&a.demand));
        *latest = Some(Latest {
            at: now,
            instance: instance.to_owned(),
            writers,
            classes: classes.collect(),
        });
    }

    /// The highest demand first. Once the agent is quiet no writer is known, so none is restricted.
    pub(super) fn writers(&self, now: Instant) -> Vec<WriterReport> {
        let latest = self.0.lock();
        let current =
            latest.as_ref().filter(|it| now.saturating_duration_since(it.at) < QUIET_AFTER);
        current.map(|it| it.writers.clone()).unwrap_or_default()
    }

    /// Each class's bytes a second, unless they were measured before `since`.
    pub(crate) fn class_rates(&self, since: Instant) -> BTreeMap<String, f64> {
        let latest = self.0.lock();
        let trends = latest.iter().filter(|it| it.at >= since).flat_map(|it| &it.classes);
        trends.filter_map(|(class, trend)| Some((class.clone(), trend.per_second()?))).collect()
    }
}

impl WriterReport {
    pub(super) fn for_policy(&self) -> Writer {
        let Self { name, bytes_per_second, demand, .. } = self.clone();
        Writer { name, bytes_per_second, demand, restricted: false }
    }
}
