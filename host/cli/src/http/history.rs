//! The last hour of whatever is nearest its limit, for the plots of the status page.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use weir::status::Headroom;

/// Kept in memory only: Prometheus is the place for a longer record.
#[derive(Debug, Default)]
pub(crate) struct History(BTreeMap<(String, String), Points>);

type Points = VecDeque<(Instant, Option<u64>)>;

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Series {
    kind: String,
    name: String,
    /// Seconds ago and the amount in use, the oldest first. Ages need no agreement between clocks.
    points: Vec<(u64, Option<u64>)>,
}

impl History {
    /// Rare enough to cost an idle host nothing.
    pub(super) const INTERVAL: Duration = Duration::from_secs(10);
    const POINTS: usize = 360;
    const SERIES: usize = 32;

    pub(super) fn record(&mut self, headroom: &[Headroom], now: Instant) {
        let mut earlier = std::mem::take(&mut self.0);
        for item in headroom.iter().filter(|item| item.rank < Self::SERIES) {
            let key = (item.kind.clone(), item.name.clone());
            let mut points = earlier.remove(&key).unwrap_or_default();
            if points.len() == Self::POINTS {
                points.pop_front();
            }
            points.push_back((now, item.used));
            self.0.entry(key).or_insert(points);
        }
    }

    pub(super) fn series(&self, now: Instant) -> Vec<Series> {
        let series = self.0.iter().map(|((kind, name), points)| Series {
            kind: kind.clone(),
            name: name.clone(),
            points: points.iter().map(|&(at, used)| ((now - at).as_secs(), used)).collect(),
        });
        series.collect()
    }
}

#[cfg(test)]
mod tests {
    use weir::status::{Health, Unit};

    use super::*;

    fn headroom(name: &str, used: u64) -> Headroom {
        Headroom::new("disk", name, Unit::Bytes, Health::Ok, "").measured(
            Some(used),
            Some(1000),
            None,
        )
    }

    #[test]
    fn an_hour_of_the_most_urgent_is_kept_and_no_more() {
        let (mut history, mut now) = (History::default(), Instant::now());
        for step in 0..400 {
            now += History::INTERVAL;
            let mut all: Vec<_> = (0..50).map(|n| headroom(&format!("{step}/{n}"), n)).collect();
            all.push(headroom("lasting", 100 + step));
            weir_base::headroom::rank_and_describe(&mut all);
            history.record(&all, now);
        }
        let series = history.series(now);
        assert_eq!(series.len(), History::SERIES);
        let lasting = &series.iter().find(|series| series.name == "lasting").unwrap().points;
        assert_eq!(lasting.len(), History::POINTS);
        assert_eq!((lasting[0], lasting[359]), ((3590, Some(140)), (0, Some(499))));
    }
}
