//! The text of `/metrics`.

#[cfg(test)]
mod manual;
mod process;

use std::fmt;

use prometheus_client::collector::Collector;
pub(crate) use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use weir::metrics::{Family, Histogram, Metrics};
use weir::status::Status;

/// The host's metrics, and those of this process.
pub(crate) fn render(status: Status) -> Result<String, fmt::Error> {
    let mut metrics = status.metrics();
    process::collect(status.started, &mut metrics);
    encode(metrics)
}

fn encode(metrics: Metrics) -> Result<String, fmt::Error> {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Scrape(metrics)));
    prometheus_text::encode(&mut text, &registry)?;
    Ok(text)
}

#[derive(Debug)]
struct Scrape(Metrics);

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for (name, Family { help, is_counter, samples, histograms, .. }) in self.0.families() {
            let kind = match (is_counter, histograms.is_empty()) {
                (true, _) => MetricType::Counter,
                (false, true) => MetricType::Gauge,
                (false, false) => MetricType::Histogram,
            };
            // The encoder adds the suffix.
            let name = name.strip_suffix("_total").unwrap_or(name);
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for (labels, Histogram { buckets, sum }) in histograms {
                let count = buckets.iter().map(|(_, count)| count).sum();
                // The encoder adds the infinite bucket.
                let finite = buckets.split_last().map_or(&[][..], |(_, finite)| finite);
                let mut series = family.encode_family(labels)?;
                series.encode_histogram::<NoLabelSet>(*sum, count, finite, None)?;
            }
            for (labels, &value) in samples {
                let mut series = family.encode_family(labels)?;
                let is_whole = value == (value as i64) as f64;
                match (kind, is_whole) {
                    (MetricType::Counter, true) => {
                        series.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None)
                    }
                    (MetricType::Counter, false) => {
                        series.encode_counter::<NoLabelSet, _, u64>(&value, None)
                    }
                    (_, true) => series.encode_gauge(&(value as i64)),
                    (_, false) => series.encode_gauge(&value),
                }?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    weir_base::metrics! {
        /// A.
        A: Gauge = "weir_a" ["name"];
        /// B.
        B: Counter = "weir_b_total" [];
        /// C.
        C: Histogram = "weir_c" ["name"];
        /// D.
        UNKNOWN: Gauge = "weir_unknown" [];
    }

    #[test]
    fn samples_are_grouped_and_a_label_cannot_forge_a_line() {
        let mut metrics = Metrics::default();
        metrics.add(&A, ["x\"} 1\nweir_b"], 0.5);
        metrics.add(&B, [], 3_u64);
        metrics.add(&A, ["y"], true);
        metrics.add_histogram(
            &C,
            ["z"],
            Histogram { buckets: vec![(0.5, 2), (f64::INFINITY, 1)], sum: 9.5 },
        );
        metrics.add(&UNKNOWN, [], None::<u64>);
        assert_eq!(metrics.families().count(), METRICS.len() - 1);
        let lines = [
            "# HELP weir_a A.",
            "# TYPE weir_a gauge",
            r#"weir_a{name="x\"} 1\\nweir_b"} 0.5"#,
            r#"weir_a{name="y"} 1"#,
            "# HELP weir_b_total B.",
            "# TYPE weir_b_total counter",
            "weir_b_total 3",
            "# HELP weir_c C.",
            "# TYPE weir_c histogram",
            r#"weir_c_bucket{name="z",le="0.5"} 2"#,
            r#"weir_c_bucket{name="z",le="+Inf"} 3"#,
            r#"weir_c_sum{name="z"} 9.5"#,
            r#"weir_c_count{name="z"} 3"#,
        ];
        assert_eq!(encode(metrics).unwrap().lines().collect::<Vec<_>>(), lines);
    }
}
