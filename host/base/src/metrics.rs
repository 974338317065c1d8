//! Metrics as plain samples. They are derived from a status report, so they cost nothing between
//! scrapes and never disagree with the report.

use std::collections::BTreeMap;

use crate::text::printable;

/// Declares a feature's metrics, and lists them as `METRICS`. Each has a doc comment, which is its
/// help text and its row in the manual, a [`Kind`], a name, and the names of its labels.
#[macro_export]
macro_rules! metrics {
    ($(
        $(#[doc = $doc:literal])+
        $constant:ident: $kind:ident = $name:literal [$($label:literal),*];
    )*) => {
        $(
            const $constant: $crate::metrics::Metric<{ <[&str]>::len(&[$($label),*]) }> =
                $crate::metrics::Metric($crate::metrics::Spec {
                    name: $name,
                    kind: $crate::metrics::Kind::$kind,
                    labels: &[$($label),*],
                    help: concat!($($doc),+).trim_ascii(),
                });
        )*

        /// All of these metrics.
        #[allow(dead_code, unreachable_pub, reason = "only the manual's test reads a binary's list")]
        pub const METRICS: &[$crate::metrics::Spec] = &[$($constant.0),*];
    };
}

/// A metric with so many labels, so that a sample cannot have too few or too many.
#[derive(Debug)]
pub struct Metric<const LABELS: usize>(pub Spec);

/// What the manual says of a metric.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// That of a counter ends in `_total`.
    pub name: &'static str,
    /// Its type in Prometheus.
    pub kind: Kind,
    /// The names of its labels.
    pub labels: &'static [&'static str],
    /// What it measures.
    pub help: &'static str,
}

/// A metric's type in Prometheus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It goes up and down.
    Gauge,
    /// It only rises.
    Counter,
    /// It counts observations by their size.
    Histogram,
}

/// The samples of one scrape. Add them in any order: those of one name are put together.
#[derive(Debug, Default)]
pub struct Metrics(BTreeMap<&'static str, Family>);

/// The samples of one name.
#[derive(Debug)]
#[non_exhaustive]
pub struct Family {
    /// What they measure.
    pub help: &'static str,
    /// Whether they only rise. The name then ends in `_total`.
    pub is_counter: bool,
    /// Each value, by its labels.
    pub samples: BTreeMap<Labels, f64>,
    /// What a histogram has in place of `samples`.
    pub histograms: BTreeMap<Labels, Histogram>,
}

/// Observations, counted by their size.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// Each upper bound, with the observations between the bound before and that one. The last
    /// bound is infinite.
    pub buckets: Vec<(f64, u64)>,
    /// The sum of all observations.
    pub sum: f64,
}

type Labels = Vec<(&'static str, String)>;

impl Metrics {
    /// Each name with its samples, sorted by name.
    pub fn families(&self) -> impl Iterator<Item = (&'static str, &Family)> {
        self.0.iter().map(|(&name, family)| (name, family))
    }

    /// Adds a sample of a gauge or a counter, with the values of its labels in their declared order.
    pub fn add<const N: usize>(
        &mut self,
        metric: &Metric<N>,
        labels: [&str; N],
        value: impl Sample,
    ) {
        if let Some(value) = value.number() {
            self.family(&metric.0).samples.insert(metric.0.labelled(&labels), value);
        }
    }

    /// The same for a histogram.
    pub fn add_histogram<const N: usize>(
        &mut self,
        metric: &Metric<N>,
        labels: [&str; N],
        value: Histogram,
    ) {
        self.family(&metric.0).histograms.insert(metric.0.labelled(&labels), value);
    }

    fn family(&mut self, spec: &Spec) -> &mut Family {
        self.0.entry(spec.name).or_insert_with(|| Family {
            help: spec.help,
            is_counter: spec.kind == Kind::Counter,
            samples: BTreeMap::new(),
            histograms: BTreeMap::new(),
        })
    }
}

impl Spec {
    fn labelled(&self, values: &[&str]) -> Labels {
        self.labels.iter().zip(values).map(|(&name, text)| (name, printable(text, 512))).collect()
    }
}

/// For a time that status gives in milliseconds.
pub fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

/// A metric's value: a number, a `bool`, or an `Option` of one. What is unknown is left out.
pub trait Sample {
    /// None if it is unknown.
    fn number(self) -> Option<f64>;
}

macro_rules! integer_samples {
    ($($integer:ty),*) => {$(
        impl Sample for $integer {
            fn number(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
}
integer_samples!(u32, u64, usize, i32, i64);

impl Sample for f64 {
    fn number(self) -> Option<f64> {
        self.is_finite().then_some(self)
    }
}

impl Sample for bool {
    fn number(self) -> Option<f64> {
        Some(self.into())
    }
}

impl<T: Sample> Sample for Option<T> {
    fn number(self) -> Option<f64> {
        self?.number()
    }
}
