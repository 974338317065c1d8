//! Prometheus metrics. They are derived from a status report at each scrape, so they cost nothing
//! between scrapes and never disagree with the report.

mod agents;
mod backoff;
mod cluster;
mod commits;
mod disk;
mod flink;
mod outlook;
mod policy;
mod proxy;
mod retention;
mod scrape;

pub(crate) use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use weir::internals::Status;

use self::scrape::Metrics;

/// The text of `/metrics`.
pub(crate) fn render(status: &Status) -> Result<String, std::fmt::Error> {
    let mut metrics = Metrics::default();
    let areas = [
        outlook::collect,
        disk::collect,
        agents::collect,
        policy::collect,
        cluster::collect,
        backoff::collect,
        commits::collect,
        proxy::collect,
        retention::collect,
        flink::collect,
    ];
    for collect in areas {
        collect(status, &mut metrics);
    }
    metrics.encode()
}
