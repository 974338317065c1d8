//! One shape for everything that can fill up, so that a disk can be ranked against a znode.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::{self, duration, size};

/// Something that can fill up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Headroom {
    /// `disk`, `replicas`, `znode`, `checkpoint` and the like.
    pub kind: String,
    /// Which disk, znode or the like. Stable, since history is kept by kind and name.
    pub name: String,
    /// What `used` and the marks count.
    pub unit: Unit,
    /// How much is in use, if that is known.
    pub used: Option<u64>,
    /// Where Weir refuses or the outage begins. None when nothing limits it.
    pub limit: Option<u64>,
    /// Other thresholds worth drawing, such as `recover`, `warn` or `full`.
    pub marks: Vec<Mark>,
    /// When `limit` will be met at the present growth.
    pub seconds_to_limit: Option<f64>,
    /// How close it is to its limit.
    pub health: Health,
    /// What Weir is doing about it, in a few words.
    pub action: String,
    /// Its place by urgency among all of one status. The most urgent has 0.
    #[serde(default)]
    pub rank: usize,
    /// Its figures as people read them.
    #[serde(default)]
    pub words: HeadroomWords,
}

/// The wording that `weir status` and the status page show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HeadroomWords {
    /// Such as `85%`, if both the usage and the limit are known.
    pub share: Option<String>,
    /// Such as `1.7 GiB of 2.0 GiB`.
    pub usage: String,
    /// When it reaches its limit, such as `in 3h 20m`.
    pub forecast: String,
}

/// A named threshold of a [`Headroom`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mark {
    /// What happens at this threshold, such as `warn`.
    pub name: String,
    /// The threshold, in the unit of its [`Headroom`].
    pub value: u64,
}

/// What a [`Headroom`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// A size.
    Bytes,
    /// A number of things.
    Count,
}

/// How something is doing, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// Far from its limit.
    Ok,
    /// It cannot be seen, or what is known of it is stale.
    Unknown,
    /// Near its limit, or nearing it fast.
    Warning,
    /// At or past its limit.
    Critical,
}

impl Health {
    /// The name in status.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// How long a request that came near a limit, or passed it, stays in status.
pub const SHOWN_FOR: Duration = Duration::from_mins(15);

/// The health of something that has had a request refused, `age` ago. The refusal did its job, so
/// it is critical only while the writer is likely still to be trying. `None` once it is history.
pub fn health_after_refusal(age: Duration, is_repeated: bool) -> Option<Health> {
    // The longer one spans Fluss's default of three minutes between lake commits.
    let critical_for = Duration::from_mins(if is_repeated { 5 } else { 1 });
    let health = if age < critical_for { Health::Critical } else { Health::Warning };
    (age < SHOWN_FOR).then_some(health)
}

impl Headroom {
    /// A headroom whose usage and limit are not known.
    pub fn new(kind: &str, name: &str, unit: Unit, health: Health, action: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            name: name.to_owned(),
            unit,
            used: None,
            limit: None,
            marks: Vec::new(),
            seconds_to_limit: None,
            health,
            action: action.to_owned(),
            rank: 0,
            words: HeadroomWords::default(),
        }
    }

    /// Sets the usage, the limit and the forecast.
    #[must_use]
    pub fn measured(
        self,
        used: Option<u64>,
        limit: Option<u64>,
        seconds_to_limit: Option<f64>,
    ) -> Self {
        Self { used, limit, seconds_to_limit, ..self }
    }

    /// How much of the limit is used, if both are known. A limit of 0 is always used up.
    pub fn share(&self) -> Option<f64> {
        let (used, limit) = (self.used?, self.limit?);
        Some(if limit == 0 { 1.0 } else { used as f64 / limit as f64 })
    }

    /// A locked disk goes on refusing writes, so it is more urgent than one refusal, however large
    /// that was.
    fn urgency(&self) -> (Health, bool) {
        (self.health, self.health == Health::Critical && matches!(&*self.kind, "disk" | "inodes"))
    }

    /// The seconds to a limit that will be met soon. Infinite for any other, or one that is met.
    fn deadline(&self) -> f64 {
        let is_soon = |seconds: &f64| *seconds < SOON && self.health != Health::Critical;
        self.seconds_to_limit.filter(is_soon).unwrap_or(f64::INFINITY)
    }
}

/// A limit that is fewer seconds away than this matters more than how full anything is.
pub const SOON: f64 = 3600.0;

/// Ranks by health, then by the time to a limit that is near, then by share of the limit, and fills
/// in the words. The order stays.
pub fn rank_and_describe(items: &mut [Headroom]) {
    let share = |item: &Headroom| item.share().unwrap_or(-1.0);
    let mut items: Vec<_> = items.iter_mut().collect();
    items.sort_by(|a, b| {
        let by_time = a.deadline().total_cmp(&b.deadline());
        b.urgency().cmp(&a.urgency()).then(by_time).then(share(b).total_cmp(&share(a)))
    });
    for (rank, item) in items.into_iter().enumerate() {
        item.rank = rank;
        let share = item.share().map(text::percent);
        item.words = HeadroomWords { share, usage: usage(item), forecast: forecast(item) };
    }
}

fn usage(item: &Headroom) -> String {
    let amount =
        |value: u64| if item.unit == Unit::Bytes { size(value) } else { value.to_string() };
    match (item.used, item.limit) {
        (None, _) => "usage unknown".to_owned(),
        (Some(used), None) => format!("{}, with no limit", amount(used)),
        (Some(used), Some(limit)) => format!("{} of {}", amount(used), amount(limit)),
    }
}

fn forecast(item: &Headroom) -> String {
    const YEAR: f64 = 365.0 * 86_400.0;
    match (item.used, item.limit, item.seconds_to_limit) {
        (None, ..) => "unknown".to_owned(),
        (.., None) if item.health == Health::Unknown => "unknown".to_owned(),
        (_, None, _) => "never".to_owned(),
        _ if item.health == Health::Critical => "reached".to_owned(),
        (Some(used), Some(limit), _) if used >= limit => "reached".to_owned(),
        (.., None) => "not in sight".to_owned(),
        (.., Some(YEAR..)) => "in over a year".to_owned(),
        (.., Some(seconds)) => {
            format!("in {}", duration(Duration::from_secs(seconds.max(1.0) as u64)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headroom(name: &str, used: u64) -> Headroom {
        let unmeasured = Headroom::new("disk", name, Unit::Bytes, Health::Ok, "");
        unmeasured.measured(Some(used), Some(1000), None)
    }

    #[test]
    fn health_ranks_before_usage() {
        let mut all = [
            Headroom { limit: None, ..headroom("unlimited", 5000) },
            headroom("empty", 0),
            headroom("fuller", 700),
            Headroom { health: Health::Unknown, used: None, ..headroom("unseen", 0) },
            Headroom { health: Health::Critical, kind: "commit".into(), ..headroom("big", 4000) },
            Headroom { health: Health::Critical, ..headroom("read-only", 1) },
        ];
        rank_and_describe(&mut all);
        assert_eq!(all.map(|item| item.rank), [5, 4, 3, 2, 1, 0]);
    }

    #[test]
    fn what_is_about_to_meet_its_limit_ranks_before_what_is_fuller() {
        let disk = |used, seconds_to_limit| Headroom {
            health: Health::Warning,
            seconds_to_limit,
            ..headroom("d", used)
        };
        let mut all =
            [disk(950, None), disk(300, Some(24.0)), disk(900, Some(600.0)), disk(10, Some(1e6))];
        rank_and_describe(&mut all);
        assert_eq!(all.map(|item| item.rank), [2, 0, 1, 3]);
    }

    #[test]
    fn one_refusal_is_critical_for_a_minute_and_repeated_ones_for_five() {
        let after = |minutes, is_repeated| {
            health_after_refusal(Duration::from_mins(minutes), is_repeated).map(Health::name)
        };
        let expected = [Some("critical"), Some("warning"), Some("warning"), None];
        assert_eq!([0, 1, 14, 15].map(|minutes| after(minutes, false)), expected);
        assert_eq!([4, 5, 14, 15].map(|minutes| after(minutes, true)), expected);
    }

    #[test]
    fn a_forecast_never_shows_the_unknown_as_safe() {
        let growing = |seconds| Headroom { seconds_to_limit: Some(seconds), ..headroom("d", 5) };
        let forecasts = [
            (Headroom { used: None, ..growing(60.0) }, "unknown"),
            (Headroom { limit: None, ..growing(60.0) }, "never"),
            (headroom("d", 1000), "reached"),
            (headroom("d", 999), "not in sight"),
            (Headroom { health: Health::Critical, ..headroom("d", 0) }, "reached"),
            (Headroom { health: Health::Unknown, limit: None, ..headroom("d", 0) }, "unknown"),
            (Headroom { health: Health::Unknown, ..headroom("unmounted", 5) }, "unknown"),
            (growing(0.2), "in 1s"),
            (growing(12_000.0), "in 3h 20m"),
            (growing(f64::MAX), "in over a year"),
        ];
        for (item, expected) in forecasts {
            assert_eq!(forecast(&item), expected);
        }
        assert_eq!([0.9999, 0.29, 1.0].map(text::percent), ["99%", "29%", "100%"]);
    }
}
