//! Without ZooKeeper, asks the hosts that `weir.fleet.hosts` lists for their reports.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures_util::{StreamExt, stream};
use hyper::header::{AUTHORIZATION, HOST};
use hyper::{Request, StatusCode};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};
use weir::Host;
use weir_base::text::{printable, quoted};
use weir_fleet::keys::HOSTS;
use weir_fleet::report::{self, HostReport};
use weir_fleet::view::{Discovery, FleetView, Member};

use super::{ApiError, App, AppState};
use crate::client::{exchange, refusal};

pub(super) struct Peers {
    credentials: Option<String>,
    /// Held during a poll, so that all who ask meanwhile share it.
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The setting that the rest is for.
    listed: Vec<String>,
    /// What that gave at the last poll.
    addresses: BTreeSet<SocketAddr>,
    /// The last report from each address that has answered.
    reports: BTreeMap<SocketAddr, HostReport>,
    /// When the last whole poll began.
    polled: Option<Instant>,
}

/// How old the view behind alerts and metrics gets.
const INTERVAL: Duration = Duration::from_secs(10);
/// However many callers ask for the view.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HOSTS: usize = 1000;
const AT_ONCE: usize = 64;

impl AppState {
    /// Polls until it is dropped. The list can change at any time.
    pub(crate) async fn keep_polling(self: &App) {
        while !self.host.is_clustered() {
            let is_idle = self.host.listed_hosts().is_empty()
                && self.host.fleet_view().found_by == Discovery::None;
            if !is_idle {
                let _ = self.fleet().await;
            }
            tokio::time::sleep(INTERVAL.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    /// The view of all hosts, however they are found.
    pub(super) async fn fleet(self: &App) -> Result<Arc<FleetView>, ApiError> {
        // A rollout moves on by this view, so it must be from after the request.
        let asked_at = Instant::now();
        let mut known = self.peers.known.lock().await;
        if self.host.is_clustered() || known.polled > Some(asked_at) {
            return Ok(self.host.fleet_view());
        }
        sleep_until(known.polled.map_or(asked_at, |polled| polled + MIN_INTERVAL)).await;
        let began = Instant::now();
        let listed = self.host.listed_hosts();
        if known.listed != listed {
            *known = Known { listed, ..Known::default() };
        }
        let (addresses, error) = resolve(&known.listed).await;
        known.addresses.clone_from(&addresses);
        let asked = stream::iter(addresses).map(async |it| (it, self.peers.ask(it).await));
        let answers = asked.buffer_unordered(AT_ONCE).collect().await;
        let own = self.in_turn(Host::fleet_report).await?;
        let found_by = if known.listed.is_empty() { Discovery::None } else { Discovery::List };
        let view = FleetView::new(found_by, known.members(own, answers), error);
        known.polled = Some(began);
        Ok(self.host.on_fleet_view(view))
    }
}

impl Peers {
    pub(super) fn new(credentials: Option<String>) -> Self {
        Self { credentials, known: Mutex::default() }
    }

    /// Forgets a host whose address DNS no longer gives.
    pub(super) async fn forget(&self, name: &str) {
        let Known { addresses, reports, .. } = &mut *self.known.lock().await;
        reports.retain(|address, report| report.name != name || addresses.contains(address));
    }

    async fn ask(&self, address: SocketAddr) -> anyhow::Result<HostReport> {
        let mut request = Request::get("/v1/fleet/host").header(HOST, address.to_string());
        if let Some(credentials) = &self.credentials {
            request = request.header(AUTHORIZATION, credentials);
        }
        let asking = async {
            let stream = TcpStream::connect(address).await?;
            exchange(stream, request.body(<_>::default())?, report::MAX_BYTES).await
        };
        let (status, body) = timeout(TIMEOUT, asking).await.map_err(|_| anyhow!("no answer"))??;
        // How a release without this route answers.
        let is_older = status == StatusCode::NOT_FOUND
            || (status == StatusCode::UNAUTHORIZED && self.credentials.is_some());
        match refusal(&body) {
            _ if status.is_success() => Ok(serde_json::from_slice(&body)?),
            Some(_) if is_older => Ok(HostReport { name: address.to_string(), ..<_>::default() }),
            Some(message) => bail!("{message}"),
            None => bail!("it answers {status}, and is not Weir"),
        }
    }
}

impl Known {
    /// A host can be listed twice, be this one, or move to another address.
    fn members(
        &mut self,
        own: HostReport,
        answers: BTreeMap<SocketAddr, anyhow::Result<HostReport>>,
    ) -> Vec<Member> {
        let mut members = vec![Member::live(own)];
        let mut silent: BTreeMap<_, _> = self
            .reports
            .keys()
            .map(|it| (*it, "DNS no longer gives this address".into()))
            .collect();
        for (address, answer) in answers {
            match answer {
                Ok(report) => {
                    silent.remove(&address);
                    self.reports.insert(address, report.clone());
                    if !members.iter().any(|it| it.report.is_same_process(&report)) {
                        members.push(Member::live(report));
                    }
                }
                Err(error) => _ = silent.insert(address, printable(&error.to_string(), 256)),
            }
        }
        for (address, why) in silent {
            let unnamed = || HostReport { name: address.to_string(), ..HostReport::default() };
            let report = self.reports.get(&address).cloned().unwrap_or_else(unnamed);
            if members.len() >= MAX_HOSTS || members.iter().any(|it| it.report.name == report.name)
            {
                self.reports.remove(&address);
            } else {
                let why = if report.is_bare() { why } else { format!("{address}: {why}") };
                members.push(Member::missing(report, why));
            }
        }
        members
    }
}

/// All addresses of the list, and why there may be more.
async fn resolve(listed: &[String]) -> (BTreeSet<SocketAddr>, Option<String>) {
    let mut addresses = BTreeSet::new();
    let mut error = None;
    let mut lookups = stream::iter(listed.to_vec())
        .map(async |entry| (timeout(TIMEOUT, lookup_host(entry.clone())).await, entry))
        .buffered(AT_ONCE);
    while let Some((found, entry)) = lookups.next().await {
        match found.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(found) => {
                // A host that has both kinds of address would count twice.
                let (v4, v6): (Vec<_>, Vec<_>) = found.partition(SocketAddr::is_ipv4);
                addresses.extend(if v4.is_empty() { v6 } else { v4 });
            }
            Err(why) => {
                let (entry, key) = (quoted(&entry), HOSTS.name());
                error.get_or_insert(format!("cannot find {entry} of `{key}`: {why}"));
            }
        }
    }
    if let Some(&first) = addresses.iter().nth(MAX_HOSTS) {
        addresses.split_off(&first);
        error = Some(format!("`{}` gives more than {MAX_HOSTS} addresses", HOSTS.name()));
    }
    (addresses, error)
}

#[test]
fn a_host_counts_once_whatever_its_addresses_and_keeps_its_name_while_it_is_away() {
    let host = |name: &str| HostReport { name: name.to_owned(), ..HostReport::default() };
    let mut known = Known::default();
    let mut poll = |answers: &[(u16, Option<&str>)]| {
        let answers = answers.iter().map(|&(port, name)| {
            (SocketAddr::from(([127, 0, 0, 1], port)), name.map(host).ok_or(anyhow!("refused")))
        });
        FleetView::new(Discovery::List, known.members(host("a"), answers.collect()), None).words
    };
    let all = [(1, Some("a")), (2, Some("b")), (3, Some("b")), (4, Some("c")), (5, None)];
    assert_eq!(poll(&all), "4 hosts; 1 missing (host 127.0.0.1:5)");
    assert_eq!(poll(&[(2, None), (6, Some("c"))]), "3 hosts; 1 missing (host b)");
    assert_eq!(poll(&[]), "3 hosts; 2 missing (hosts b, c)");
}
