//! Metrics as plain samples. They are derived from a status report, so they cost nothing between
//! scrapes and never disagree with the report.

use std::collections::BTreeMap;

use crate::text::printable;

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
    pub samples: BTreeMap<Vec<(&'static str, String)>, f64>,
}

type Labels<'a> = &'a [(&'static str, &'a str)];

impl Metrics {
    /// Each name with its samples, sorted by name.
    pub fn families(&self) -> impl Iterator<Item = (&'static str, &Family)> {
        self.0.iter().map(|(&name, family)| (name, family))
    }

    /// Adds a sample, such as `gauge(name, "The size.", &[("dir", dir)], size)`.
    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels<'_>,
        value: impl Sample,
    ) {
        self.add(false, name, help, labels, value.number());
    }

    /// Adds a sample of a count that only rises. Its name ends in `_total`.
    pub fn counter(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels<'_>,
        value: impl Sample,
    ) {
        self.add(true, name, help, labels, value.number());
    }

    fn add(
        &mut self,
        is_counter: bool,
        name: &'static str,
        help: &'static str,
        labels: Labels<'_>,
        value: Option<f64>,
    ) {
        let Some(value) = value else { return };
        let family =
            self.0.entry(name).or_insert(Family { help, is_counter, samples: BTreeMap::new() });
        let labels = labels.iter().map(|&(key, text)| (key, printable(text, 512))).collect();
        family.samples.insert(labels, value);
    }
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
