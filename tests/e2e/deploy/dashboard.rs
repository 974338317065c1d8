//! The Grafana dashboard's queries, as Grafana would send them.

use serde_json::Value;

use super::read;
use crate::support::prometheus::Prometheus;
use crate::support::wait_until;

/// `meanwhile` keeps the hosts busy.
pub(super) fn assert_every_query_has_data(prometheus: &Prometheus, meanwhile: impl Fn()) {
    let dashboard: Value = serde_json::from_str(&read("grafana-dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let mut queries = Vec::new();
    for target in panels.iter().filter_map(|panel| panel["targets"].as_array()).flatten() {
        let legend = target["legendFormat"].as_str().unwrap_or_default();
        let labels = legend.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap());
        queries.push((target["expr"].as_str().unwrap(), Vec::from_iter(labels)));
    }
    for variable in dashboard["templating"]["list"].as_array().unwrap() {
        if let Some(arguments) = variable["query"].as_str().unwrap().strip_prefix("label_values(") {
            let (selector, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
            queries.push((selector, vec![label]));
        }
    }
    assert!(queries.len() > 30, "{queries:?}");

    let mut shown = 0;
    wait_until("data for every query", || {
        meanwhile();
        queries.retain(|(query, labels)| !has_data(prometheus, query, labels));
        if std::mem::replace(&mut shown, queries.len()) != queries.len() && queries.len() < 10 {
            eprintln!("no data for {queries:#?}");
        }
        queries.is_empty()
    });
}

/// Whether it gives a number, in a series that has the labels of its legend.
fn has_data(prometheus: &Prometheus, query: &str, labels: &[&str]) -> bool {
    let query = query.replace("$cluster", "east").replace("$instance", ".*");
    prometheus.query(&query.replace("$__rate_interval", "1m")).iter().any(|series| {
        series["value"][1] != "NaN"
            && labels.iter().all(|label| series["metric"][label].is_string())
    })
}
