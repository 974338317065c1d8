//! Writes the tables of `docs/metrics.md` from the declarations of the metrics and the alerts.

use std::collections::HashSet;
use std::fmt::Write;

use weir_base::alerts::AlertKind;
use weir_base::metrics::{Kind, Spec};
use weir_guards::{admission, agents, backoff, metadata, write};
use weir_test_support::generated;

const METRICS: &[(&str, &[Spec])] = &[
    ("Health", weir_base::status_builder::METRICS),
    ("Disks", write::metrics::METRICS),
    ("Agents", agents::metrics::METRICS),
    ("Policies", weir_engine::metrics::METRICS),
    ("Admission and the cluster", admission::metrics::METRICS),
    ("The fleet", weir_fleet::metrics::METRICS),
    ("Backoff", backoff::metrics::METRICS),
    ("Commits", metadata::metrics::METRICS),
    ("The ZooKeeper proxy", weir_proxy::metrics::METRICS),
    ("Snapshot retention", weir_fluss::metrics::METRICS),
    ("Flink checkpoints", weir_flink::watcher::metrics::METRICS),
    ("Object stores", weir_storage::requests::METRICS),
    ("The process", super::process::METRICS),
];

const ALERTS: &[&[AlertKind]] = &[
    weir_guards::alerts::ALERTS,
    weir_cluster::alerts::ALERTS,
    weir_engine::alerts::ALERTS,
    weir_fleet::alerts::ALERTS,
    weir_proxy::alerts::ALERTS,
    weir_fluss::alerts::ALERTS,
    weir_flink::alerts::ALERTS,
    weir_base::alerts::ALERTS,
];

#[test]
fn the_manual_lists_every_metric_and_kind_of_alert() {
    let (mut tables, mut names) = (String::new(), HashSet::new());
    for (heading, metrics) in METRICS {
        writeln!(tables, "\n## {heading}\n\n| Name | Labels | Meaning |\n|---|---|---|").unwrap();
        for Spec { name, kind, labels, help } in *metrics {
            assert!(names.insert(name), "`{name}` is declared twice");
            assert_eq!(*kind == Kind::Counter, name.ends_with("_total"), "{name}");
            let labels: Vec<_> = labels.iter().map(|label| format!("`{label}`")).collect();
            let histogram = if *kind == Kind::Histogram { "A histogram. " } else { "" };
            writeln!(tables, "| `{name}` | {} | {histogram}{help} |", labels.join(", ")).unwrap();
        }
    }
    tables.push_str("\n## Kinds of alert\n\n| `kind` | `source` | Meaning |\n|---|---|---|\n");
    for AlertKind { name, source, meaning } in ALERTS.iter().copied().flatten() {
        assert!(names.insert(name), "`{name}` is declared twice");
        writeln!(tables, "| `{name}` | `{source}` | {meaning} |").unwrap();
    }
    generated::check_part("docs/metrics.md", &tables);
}
