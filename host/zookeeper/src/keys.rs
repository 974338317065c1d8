//! The ensemble, and its limits.

use std::net::Ipv6Addr;

use weir_base::keys;
use weir_base::settings::kind::{Kind, List, Optional, Path, Positive, Size, Text, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;

use crate::size::DEFAULT_LIMIT;

keys! {
    /// The ensemble, as `HOST:PORT,HOST:PORT/chroot`, or `none` to run without ZooKeeper. By
    /// default the proxy's members, else `zookeeper.address`. A missing chroot is created.
    ADDRESS: List<Text> = "weir.zookeeper.address", restart();
    /// The ensemble that Fluss uses.
    FLUSS_ADDRESS: List<Text> = "zookeeper.address",
        restart(), superseded_by(&["weir.zookeeper.address"]);
    /// The path of Weir's own znodes, by default Fluss's root with `-weir` added. Hosts with the
    /// same root form one cluster. It must not overlap Fluss's root.
    ROOT: Optional<Znode> = "weir.zookeeper.root", restart();
    /// The path of Fluss's znodes.
    FLUSS_ROOT: Znode = "zookeeper.path.root", default("/fluss"), restart();
    /// The servers' `jute.maxbuffer`. Unset, 1048575 is assumed, and the proxy does not start. If
    /// it is too low, valid writes are refused. If it is too high, oversized writes reach
    /// ZooKeeper.
    MAX_REQUEST: Optional<MaxBuffer> = "weir.zookeeper.max-request", shared();
    /// The lowest `-Djute.maxbuffer` of any reader's JVM, whatever the servers have. Unset, 1048575
    /// is assumed, and the proxy does not enforce it. If set, it applies to all the proxy's
    /// clients, even one that could read more.
    MAX_REPLY: Optional<MaxBuffer> = "weir.zookeeper.max-reply", shared();
    /// The `-Djute.maxbuffer` that all of Fluss's JVMs run with, if you have raised it. Beside
    /// Fluss, a higher `max-reply` than this draws a warning. It changes no limit.
    FLUSS_MAX_REPLY: Optional<MaxBuffer> = "weir.zookeeper.fluss-max-reply", shared();
    /// How long the ensemble keeps this host's session without hearing from it. The servers cap it,
    /// by default at 20 ticks. A shorter one notices faults sooner, and expires on shorter pauses.
    SESSION_TIMEOUT: Positive<Time> = "weir.zookeeper.session-timeout", default("15s"), restart();
    /// `USER:PASSWORD` for digest authentication, or `USER` with a password file. The password is
    /// sent in the clear unless TLS is on.
    DIGEST: Optional<Text> = "weir.zookeeper.digest", restart(), secret();
    /// `USER:PASSWORD` for SASL's DIGEST-MD5, or `USER` with a password file. Kerberos is not
    /// supported.
    SASL: Optional<Text> = "weir.zookeeper.sasl", restart(), secret();
    /// A file that holds the password. It is read for each new session.
    PASSWORD_FILE: Optional<Path> = "weir.zookeeper.password-file", restart();
    /// The CA certificates, in PEM form, that must have signed the servers' certificates. It turns
    /// TLS on. Host names are always verified.
    TLS_CA_FILE: Optional<Path> = "weir.zookeeper.tls.ca-file", restart();
    /// This host's PEM certificate, for servers that ask for one.
    TLS_CERT_FILE: Optional<Path> = "weir.zookeeper.tls.cert-file", restart();
    /// The unencrypted PEM key of this host's certificate.
    TLS_KEY_FILE: Optional<Path> = "weir.zookeeper.tls.key-file", restart();
}

/// A value of `jute.maxbuffer`. One that lacks its unit would refuse every write, the one that
/// fixes it included.
pub struct MaxBuffer;

impl Kind for MaxBuffer {
    type Value = u64;

    fn describe() -> String {
        "size from 1kb".to_owned()
    }

    fn read(text: &str) -> Result<u64, String> {
        match Size::read(text)? {
            bytes @ 1024.. => Ok(bytes),
            _ => Err(format!("{} is under 1kb: give it a unit, as in 4mb", quoted(text))),
        }
    }

    fn write(bytes: &u64) -> String {
        Size::write(bytes)
    }
}

/// A znode's path. Like Fluss, it takes one without the first slash or with a last one.
pub struct Znode;

impl Kind for Znode {
    type Value = String;

    fn describe() -> String {
        "znode path".to_owned()
    }

    fn read(text: &str) -> Result<String, String> {
        let names = Text::read(text)?.trim_matches('/').to_owned();
        let forbidden = |c: char| c.is_control() || c >= '\u{e000}';
        let invalid = |name: &str| matches!(name, "" | "." | "..") || name.contains(forbidden);
        if names.len() > 512 || (!names.is_empty() && names.split('/').any(invalid)) {
            let fix = "write up to 512 bytes, such as /fluss, with no empty, `.` or `..` part";
            return Err(format!("{} is not a valid znode path: {fix}", quoted(text)));
        }
        Ok(format!("/{names}"))
    }

    fn write(path: &String) -> String {
        path.clone()
    }
}

/// The connect string, or `None` for a host that runs without ZooKeeper. If Weir has no address of
/// its own, any `members` come before Fluss's, which may lead to a proxy.
pub fn address(settings: &Settings, members: &[String]) -> Option<String> {
    let [own, fluss] = [ADDRESS, FLUSS_ADDRESS].map(|key| settings.get(&key).join(","));
    let address = match (own.is_empty(), members.is_empty()) {
        (false, _) => own,
        // Fluss still names its chroot when it connects to the proxy.
        (true, false) => members.join(",") + split_chroot(&fluss).1,
        (true, true) => fluss,
    };
    (!address.is_empty() && !address.eq_ignore_ascii_case("none")).then_some(address)
}

/// The path of Weir's znodes.
pub fn weir_root(settings: &Settings) -> String {
    settings.get(&ROOT).unwrap_or_else(|| match settings.get(&FLUSS_ROOT).as_str() {
        "/" => "/weir".to_owned(),
        fluss => format!("{fluss}-weir"),
    })
}

/// The servers' `jute.maxbuffer`, or else ZooKeeper's default.
pub fn max_request(settings: &Settings) -> u64 {
    settings.get(&MAX_REQUEST).unwrap_or(DEFAULT_LIMIT)
}

/// The readers' `jute.maxbuffer`, or else ZooKeeper's default.
pub fn max_reply(settings: &Settings) -> u64 {
    settings.get(&MAX_REPLY).unwrap_or(DEFAULT_LIMIT)
}

/// A warning if `max-reply` lets a znode grow past what Fluss is known to read.
pub fn unreadable_to_fluss(settings: &Settings) -> Option<String> {
    let why = format!(
        "this lets a znode grow past what Fluss can read: 1048487 bytes in 0.9, and 2097150 later, \
         whatever its `max-buffer-size`. Unset it, or start Fluss's JVMs with `-Djute.maxbuffer` \
         and give that value as `{}`",
        FLUSS_MAX_REPLY.name()
    );
    let readable = settings.get(&FLUSS_MAX_REPLY).unwrap_or(DEFAULT_LIMIT);
    (max_reply(settings) > readable).then(|| settings.warning_at(MAX_REPLY.name(), why))
}

/// A connect string's members, and its chroot or nothing.
pub fn split_chroot(address: &str) -> (&str, &str) {
    let (members, chroot) = address.split_at(address.find('/').unwrap_or(address.len()));
    (members, chroot.trim_end_matches('/'))
}

/// The rules between these keys.
pub fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    for key in [MAX_REQUEST, MAX_REPLY] {
        if settings.get(&key).is_some_and(|bytes| bytes < DEFAULT_LIMIT / 16) {
            let why = format!("this is far below the default of {DEFAULT_LIMIT}: check its unit");
            warnings.push(settings.warning_at(key.name(), why));
        }
    }
    // Fluss's address is not used, and so not checked, once Weir has its own.
    let own = !settings.get(&ADDRESS).is_empty();
    let key = if own { ADDRESS } else { FLUSS_ADDRESS };
    check_address(&settings.get(&key).join(","))
        .map_err(|why| settings.error_at(key.name(), why))?;
    check_roots(settings)?;
    check_login(settings)?;
    check_tls(settings)
}

fn check_address(address: &str) -> Result<(), String> {
    if address.is_empty() {
        return Ok(());
    }
    let (members, chroot) = split_chroot(address);
    let is_well_formed = members.split(',').all(is_member) && !chroot.contains(',');
    if is_well_formed && (chroot.is_empty() || Znode::read(chroot)? == chroot) {
        return Ok(());
    }
    let fix = "write HOST:PORT,HOST:PORT, with any /chroot once at the end";
    Err(format!("{} is not a valid ZooKeeper address: {fix}", quoted(address)))
}

/// A host name, an IPv4 address or a bracketed IPv6 one, with or without a port.
fn is_member(member: &str) -> bool {
    let (host, port) = match member.rsplit_once(':') {
        Some((host, port)) if !member.ends_with(']') => (host, port.parse::<u16>().unwrap_or(0)),
        _ => (member, 2181),
    };
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => !host.is_empty() && host.chars().all(in_name),
    };
    is_host && port != 0
}

fn check_roots(settings: &Settings) -> Result<(), SettingsError> {
    let (fluss, weir) = (settings.get(&FLUSS_ROOT), weir_root(settings));
    let holds = |outer: &str, inner: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
    if weir == "/" || holds(&fluss, &weir) || holds(&weir, &fluss) {
        let why = format!("it overlaps Fluss's root {}: choose a path outside it", quoted(&fluss));
        return Err(settings.error_at(ROOT.name(), why));
    }
    Ok(())
}

fn check_login(settings: &Settings) -> Result<(), SettingsError> {
    let has_file = settings.get(&PASSWORD_FILE).is_some();
    let (key, why) = match (settings.get(&DIGEST), settings.get(&SASL)) {
        (Some(_), Some(_)) => (SASL.name(), "`weir.zookeeper.digest` is set too: keep one"),
        (None, None) if has_file => {
            (PASSWORD_FILE.name(), "name the user in `weir.zookeeper.digest` or `.sasl`")
        }
        (Some(login), None) if login.contains(':') == has_file => (DIGEST.name(), ONE_PASSWORD),
        (None, Some(login)) if login.contains(':') == has_file => (SASL.name(), ONE_PASSWORD),
        _ => return Ok(()),
    };
    Err(settings.error_at(key, why))
}

const ONE_PASSWORD: &str = "write USER:PASSWORD, or USER alone with `weir.zookeeper.password-file`";

fn check_tls(settings: &Settings) -> Result<(), SettingsError> {
    let needs = [
        (TLS_CERT_FILE, TLS_KEY_FILE),
        (TLS_KEY_FILE, TLS_CERT_FILE),
        (TLS_CERT_FILE, TLS_CA_FILE),
    ];
    for (key, needed) in needs {
        if settings.get(&key).is_some() && settings.get(&needed).is_none() {
            return Err(settings.error_at(key.name(), format!("set `{}` too", needed.name())));
        }
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests {
    use weir_base::settings::Schema;

    use super::*;

    pub(crate) static SCHEMA: Schema = Schema { areas: &[("", KEYS)], checks: &[check] };

    fn read(pairs: &[(&str, &str)]) -> Result<Settings, String> {
        SCHEMA.settings(pairs.iter().copied()).map_err(|error| error.to_string())
    }

    #[test]
    fn each_fluss_root_has_a_weir_root_outside_it() {
        for (typed, fluss, weir) in [
            ("/fluss", "/fluss", "/fluss-weir"),
            ("a/b/", "/a/b", "/a/b-weir"),
            ("/", "/", "/weir"),
        ] {
            let settings = read(&[("zookeeper.path.root", typed)]).unwrap();
            assert_eq!([settings.get(&FLUSS_ROOT), weir_root(&settings)], [fluss, weir]);
        }
    }

    #[test]
    fn the_proxys_members_are_dialled_under_flusss_chroot() {
        let settings = read(&[("zookeeper.address", "127.0.0.1:2281/prod")]).unwrap();
        assert_eq!(address(&settings, &["zk1:2181".into()]).as_deref(), Some("zk1:2181/prod"));
    }

    #[test]
    fn usual_addresses_are_taken() {
        for address in ["zk", "a:1, b:2/x/y", "10.0.0.1:2181/", "a:1,[::1]:2181", "none"] {
            read(&[("weir.zookeeper.address", address)]).unwrap();
        }
    }

    #[test]
    fn what_could_never_connect_is_refused_with_its_fix() {
        for (key, value, fix) in [
            ("zookeeper.address", "zk:port", "write HOST:PORT"),
            ("zookeeper.address", "a:1/x,b:1/x", "once at the end"),
            ("zookeeper.address", "a:1 b:1", "write HOST:PORT"),
            ("zookeeper.address", "http://a:1", "write HOST:PORT"),
            ("zookeeper.address", "a:1/x/../y", "not a valid znode path"),
            ("weir.zookeeper.root", "/fluss/weir", "overlaps"),
            ("weir.zookeeper.root", "/", "overlaps"),
            ("weir.zookeeper.max-request", "4", "give it a unit"),
            ("weir.zookeeper.max-reply", "512", "give it a unit"),
            ("weir.zookeeper.digest", "bob", "USER:PASSWORD"),
            ("weir.zookeeper.password-file", "/p", "name the user"),
            ("weir.zookeeper.tls.cert-file", "/c", "key-file` too"),
        ] {
            let error = read(&[(key, value)]).unwrap_err();
            assert!(error.contains(key) && error.contains(fix), "{error}");
        }
    }
}
