//! The text of `/metrics`.

use std::fmt;

use prometheus_client::collector::Collector;
pub(crate) use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use weir::metrics::{Family, Metrics};

use crate::log;

/// The host's metrics, and those of this process.
pub(crate) fn render(mut metrics: Metrics) -> Result<String, fmt::Error> {
    let help = "Log lines dropped because standard error was blocked or failed.";
    metrics.counter("weir_log_lines_dropped_total", help, &[], log::lines_dropped());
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
        for (name, Family { help, is_counter, samples, .. }) in self.0.families() {
            let kind = if *is_counter { MetricType::Counter } else { MetricType::Gauge };
            // The encoder adds the suffix.
            let name = name.strip_suffix("_total").unwrap_or(name);
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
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

    #[test]
    fn samples_are_grouped_and_a_label_cannot_forge_a_line() {
        let mut metrics = Metrics::default();
        metrics.gauge("weir_a", "A.", &[("name", "x\"} 1\nweir_b")], 0.5);
        metrics.counter("weir_b_total", "B.", &[], 3_u64);
        metrics.gauge("weir_a", "A.", &[("name", "y")], true);
        metrics.gauge("weir_unknown", "C.", &[], None::<u64>);
        let lines = [
            "# HELP weir_a A.",
            "# TYPE weir_a gauge",
            r#"weir_a{name="x\"} 1\\nweir_b"} 0.5"#,
            r#"weir_a{name="y"} 1"#,
            "# HELP weir_b_total B.",
            "# TYPE weir_b_total counter",
            "weir_b_total 3",
        ];
        assert_eq!(encode(metrics).unwrap().lines().collect::<Vec<_>>(), lines);
    }
}
