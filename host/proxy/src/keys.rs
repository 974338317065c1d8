//! The proxy's settings.

use std::net::SocketAddr;
use std::num::NonZeroU16;

use weir_base::settings::kind::{Count, Kind, List, Listen, Optional, Positive, Size, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;
use weir_base::{choice, keys};
use weir_zookeeper::keys::MAX_REQUEST;

use crate::memory::share_for_writes;

keys! {
    /// One local port for each member of the ensemble. A bare port listens on loopback. Names are
    /// resolved for each connection, and all their addresses are tried in random order.
    ROUTES: List<Route> = "weir.proxy.routes", restart();
    /// Whether the proxy refuses writes, or only reports what it would refuse. In `observe`, the
    /// server still closes the connection on an oversized request.
    MODE: Mode = "weir.proxy.mode", default("enforce"), shared();
    /// The error that a refused request gets. `-125` (`QUOTAEXCEEDED`) is clearer and `-127` is
    /// `THROTTLEDOP`, but clients before 3.7 know neither.
    ERROR_CODE: RefusalCode = "weir.proxy.error-code", default("-8"), shared();
    /// Paths whose writes pass whatever the policy says, within the hard limits. A value replaces
    /// the whole default, which is Fluss's and Kafka's election, registration and ISR znodes.
    EXEMPT_PATHS: List<PathPattern> = "weir.proxy.exempt-paths", default(CLUSTER_PATHS), shared();
    /// The maximum total size of the paths of one session's ephemeral znodes, or 0 for no limit.
    /// The default is derived from `weir.zookeeper.max-request`.
    MAX_EPHEMERAL_BYTES: Optional<Size> = "weir.proxy.max-ephemeral-bytes", shared();
    /// How many clients the proxy serves at once, over all routes. More are closed at once. A
    /// quarter of `ulimit -n` caps it too.
    MAX_CONNECTIONS: Positive<Count> = "weir.proxy.max-connections", default("4096");
    /// The memory that all connections share for requests and replies. When it is used up, large
    /// writes wait. Each connection also has about 64 KiB of its own, so that pings never do.
    MAX_MEMORY: Positive<Size> = "weir.proxy.max-memory", default("128mb"), restart();
    /// The timeout for a new client's handshake, and for the member's answer to it. The addresses
    /// of a member's name share it equally.
    CONNECT_TIMEOUT: Positive<Time> = "weir.proxy.connect-timeout", default("10s");
}

/// What keeps a Fluss or Kafka cluster alive, under any root.
const CLUSTER_PATHS: &str = "\
    /**/coordinators/**,\
    /**/tabletservers/ids/*,\
    /**/tabletservers/*/*/buckets,\
    /**/tabletservers/*/*/buckets/*,\
    /**/buckets/*/leader_isr,\
    /**/controller,\
    /**/controller_epoch,\
    /**/brokers/ids/*,\
    /**/brokers/topics/*/partitions/*/state,\
    /**/isr_change_notification/*";

choice! {
    /// What the proxy does with a write that should not pass.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "ProxyMode"))]
    Mode {
        /// The write passes, and is reported.
        Observe = "observe",
        /// The write is refused.
        #[default]
        Enforce = "enforce",
    }
}

/// A local port, and the member of the ensemble behind it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// Where clients connect.
    pub listen: SocketAddr,
    /// The member, as `HOST:PORT`.
    pub member: String,
}

impl Route {
    /// The member's name or IP address, without brackets.
    pub(crate) fn member_host(&self) -> &str {
        let host = self.member.rsplit_once(':').map_or("", |(host, _)| host);
        host.trim_start_matches('[').trim_end_matches(']')
    }

    /// Whether the member is plainly the port that `other` listens on.
    fn leads_to(&self, other: &Self) -> bool {
        let reaches = |member: SocketAddr| {
            let everywhere = other.listen.ip().is_unspecified() && member.ip().is_loopback();
            member == other.listen || (everywhere && member.port() == other.listen.port())
        };
        Listen::read(&self.member).is_ok_and(reaches)
    }
}

impl Kind for Route {
    type Value = Self;

    fn describe() -> String {
        "LISTEN=MEMBER".to_owned()
    }

    fn read(text: &str) -> Result<Self, String> {
        let halves = text.split_once('=').map(|(listen, member)| (listen.trim(), member.trim()));
        let Some((listen, member)) = halves.filter(|(_, member)| is_host_and_port(member)) else {
            let fix = "write LISTEN=MEMBER, such as 127.0.0.1:2191=zk-1:2181, with commas \
                        between routes and no chroot";
            return Err(format!("{} is not a route: {fix}", quoted(text)));
        };
        Ok(Self { listen: Listen::read(listen)?, member: member.to_owned() })
    }

    fn write(route: &Self) -> String {
        format!("{}={}", route.listen, route.member)
    }
}

fn is_host_and_port(member: &str) -> bool {
    let Some((host, port)) = member.rsplit_once(':') else { return false };
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_name = !host.is_empty() && host.chars().all(in_name);
    port.parse::<NonZeroU16>().is_ok() && (is_name || member.parse::<SocketAddr>().is_ok())
}

/// A ZooKeeper error that clients neither retry nor mistake for the state of a znode or their
/// session.
pub struct RefusalCode;

const REFUSAL_CODES: [(i32, &str); 3] =
    [(-8, "BADARGUMENTS"), (-125, "QUOTAEXCEEDED"), (-127, "THROTTLEDOP")];

impl Kind for RefusalCode {
    type Value = i32;

    fn describe() -> String {
        "-8, -125 or -127".to_owned()
    }

    fn read(text: &str) -> Result<i32, String> {
        let word = text.replace(['-', '_'], "");
        let is_meant = |&(code, name): &(i32, &str)| {
            text.parse() == Ok(code) || word.eq_ignore_ascii_case(name)
        };
        REFUSAL_CODES.into_iter().find(is_meant).map(|(code, _)| code).ok_or_else(|| {
            format!(
                "clients would retry or misread {}: write -8 (BADARGUMENTS), or for clients of 3.7 \
                 and later -125 (QUOTAEXCEEDED) or -127 (THROTTLEDOP)",
                quoted(text)
            )
        })
    }

    fn write(code: &i32) -> String {
        code.to_string()
    }
}

/// A znode's path, where `*` stands for any part of one name and `**` for any number of names.
pub struct PathPattern;

impl Kind for PathPattern {
    type Value = String;

    fn describe() -> String {
        "path pattern".to_owned()
    }

    fn read(text: &str) -> Result<String, String> {
        let misplaced = |name: &str| name != "**" && name.contains("**");
        if !text.starts_with('/') || text.split('/').any(misplaced) {
            let fix = "start with a slash, and put `**` alone between slashes, as in /**/locks/*";
            return Err(format!("{} is not a path pattern: {fix}", quoted(text)));
        }
        Ok(text.to_owned())
    }

    fn write(pattern: &String) -> String {
        pattern.clone()
    }
}

/// The ensemble that this host connects to. By default it is the one behind the routes.
pub fn zookeeper_address(settings: &Settings) -> Option<String> {
    let members: Vec<_> = settings.get(&ROUTES).into_iter().map(|route| route.member).collect();
    weir_zookeeper::keys::address(settings, &members)
}

/// Checks the rules that span several of these keys.
pub fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    let routes = settings.get(&ROUTES);
    let refuse = |why: &str| Err(settings.error_at(ROUTES.name(), why));
    if !routes.is_empty() && settings.get(&MAX_REQUEST).is_none() {
        return refuse(
            "ZooKeeper does not reveal its limit: set `weir.zookeeper.max-request` to the \
             servers' `jute.maxbuffer`, which is 1048575 unless it was raised",
        );
    }
    for route in &routes {
        let Route { listen, member } = route;
        if listen.port() != 0 && routes.iter().filter(|other| other.listen == *listen).count() > 1 {
            return refuse(&format!("two routes listen on `{listen}`: give each member a port"));
        }
        if routes.iter().any(|other| route.leads_to(other)) {
            return refuse(&format!("`{member}` is the proxy itself: name a ZooKeeper server"));
        }
    }
    let for_writes = share_for_writes(settings.get(&MAX_MEMORY));
    if !routes.is_empty() && settings.get(&MAX_REQUEST).is_some_and(|most| most > for_writes) {
        let why = "one write of `weir.zookeeper.max-request` does not fit in the three quarters \
                   that are for writes, so the proxy can use more than this: raise it";
        warnings.push(settings.warning_at(MAX_MEMORY.name(), why));
    }
    if let Some(Route { listen, .. }) = routes.iter().find(|route| !route.listen.ip().is_loopback())
    {
        let why = format!(
            "whoever can reach `{listen}` speaks to ZooKeeper from this host's address and with \
             its certificate: keep it behind a firewall, or listen on loopback"
        );
        warnings.push(settings.warning_at(ROUTES.name(), why));
    }
    Ok(())
}

/// The keys that the proxy reads, for its tests.
#[cfg(any(test, feature = "testing"))]
pub(crate) static SCHEMA: weir_base::settings::Schema = weir_base::settings::Schema {
    areas: &[("", KEYS), ("", weir_zookeeper::keys::KEYS)],
    checks: &[check],
};

#[cfg(test)]
mod tests {
    use super::*;

    fn with(key: &str, value: &str) -> Result<Settings, String> {
        SCHEMA
            .settings([(MAX_REQUEST.name(), "1048575"), (key, value)])
            .map_err(|error| error.to_string())
    }

    #[test]
    fn the_proxy_does_not_guess_the_servers_limit() {
        let error = SCHEMA.settings([(ROUTES.name(), "2191=zk:2181")]).unwrap_err();
        assert!(error.to_string().contains("set `weir.zookeeper.max-request`"), "{error}");
    }

    #[test]
    fn routes_are_read_as_people_type_them() {
        let settings = with(ROUTES.name(), "2191 = zk-1:2181, localhost:2192=[::1]:2181").unwrap();
        let routes = settings.get(&ROUTES);
        let seen: Vec<_> = routes.iter().map(|r| (r.listen.to_string(), r.member_host())).collect();
        assert_eq!(seen, [("127.0.0.1:2191".into(), "zk-1"), ("127.0.0.1:2192".into(), "::1")]);
        assert!(settings.warnings().is_empty());
        assert_eq!(with(ROUTES.name(), "0.0.0.0:2191=zk:2181").unwrap().warnings().len(), 1);
    }

    #[test]
    fn values_that_cannot_work_are_refused_with_the_cause() {
        for (key, value, cause) in [
            (ROUTES.name(), "2191=zk", "not a route"),
            (ROUTES.name(), "2191=zk:0", "not a route"),
            (ROUTES.name(), "2191=zk:2181/fluss", "no chroot"),
            (ROUTES.name(), "2191=a:2181 2192=b:2181", "commas"),
            (ROUTES.name(), "2191=a:2181,2191=b:2181", "two routes"),
            (ROUTES.name(), "2181=localhost:2181", "the proxy itself"),
            (ROUTES.name(), "0.0.0.0:2191=a:2181,2192=127.0.0.1:2191", "the proxy itself"),
            (ERROR_CODE.name(), "-4", "would retry"),
            (ERROR_CODE.name(), "8", "write -8"),
            (EXEMPT_PATHS.name(), "locks/*", "start with a slash"),
            (EXEMPT_PATHS.name(), "/locks**", "alone between slashes"),
        ] {
            let error = with(key, value).unwrap_err();
            assert!(error.contains(cause), "`{value}`: {error}");
        }
    }

    #[test]
    fn a_memory_budget_that_one_write_exceeds_is_a_warning() {
        let pairs = [(ROUTES.name(), "2191=zk:2181"), (MAX_REQUEST.name(), "1048575")];
        let settings = SCHEMA.settings(pairs.into_iter().chain([(MAX_MEMORY.name(), "1mb")]));
        assert!(settings.unwrap().warnings()[0].contains("does not fit"));
    }

    #[test]
    fn an_error_code_is_a_number_or_a_name() {
        for text in ["-125", "QUOTAEXCEEDED", "quota-exceeded"] {
            assert_eq!(with(ERROR_CODE.name(), text).unwrap().get(&ERROR_CODE), -125);
        }
    }
}
