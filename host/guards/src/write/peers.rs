//! The other servers whose disks are locked.
//!
//! Replication is never refused, so such a server keeps filling unless the leaders that it follows
//! hold back their clients. The cluster finds these locks, and the page passes them to the agent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_base::worker::Signal;

use super::page::MESSAGE_BYTES;

/// One server that refuses some class of writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeerLock {
    /// The id of the server.
    pub server_id: String,
    /// Whether it refuses `client`, and so any class that it does not have.
    pub client: bool,
    /// Whether it refuses each of its other classes.
    pub classes: BTreeMap<String, bool>,
}

/// The latest locks of the other servers, shared by the cluster task and the page.
#[derive(Debug, Default)]
pub struct PeerLocks {
    known: Mutex<PeerState>,
    /// Notified at each change.
    pub(crate) changed: Arc<Signal>,
}

#[derive(Debug, Default)]
struct PeerState {
    locks: Vec<PeerLock>,
    /// Set while the cluster is unreachable, since an unlock would then be missed.
    expires: Option<Instant>,
}

impl PeerLocks {
    /// Replaces the locks, and cancels their expiry.
    pub fn set(&self, locks: Vec<PeerLock>) {
        let mut known = self.known.lock();
        let has_changed = known.expires.take().is_some() || known.locks != locks;
        known.locks = locks;
        if has_changed {
            self.changed.notify();
        }
    }

    /// Makes the locks expire. Only the first call after a [`set`](Self::set) counts.
    pub fn expire_at(&self, deadline: Instant) {
        self.known.lock().expires.get_or_insert(deadline);
    }

    pub(crate) fn current(&self, now: Instant) -> Vec<PeerLock> {
        let known = self.known.lock();
        let has_expired = known.expires.is_some_and(|deadline| deadline <= now);
        if has_expired { Vec::new() } else { known.locks.clone() }
    }
}

/// The page's text for these locks: `client` and the servers that refuse it, then a line for each
/// of this host's other `classes` whose servers differ. If that is too long, `*` stands for every
/// server.
pub(crate) fn page_text(locks: &[PeerLock], classes: &[String]) -> String {
    let refusing = |class: &str| -> String {
        let refuses = |lock: &&PeerLock| lock.classes.get(class).copied().unwrap_or(lock.client);
        locks.iter().filter(refuses).map(|lock| format!(" {}", lock.server_id)).collect()
    };
    let client = refusing("client");
    let others = classes.iter().map(|class| (class.as_str(), refusing(class)));
    let mut lines = vec![("client", client.clone())];
    lines.extend(others.filter(|(_, servers)| *servers != client));

    let text: String = lines.iter().map(|(class, servers)| format!("{class}{servers}\n")).collect();
    if text.len() <= MESSAGE_BYTES {
        return text;
    }
    let short = |servers: &str| if servers.is_empty() { "" } else { " *" };
    lines.iter().map(|(class, servers)| format!("{class}{}\n", short(servers))).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn lock(id: impl ToString, client: bool, classes: &[(&str, bool)]) -> PeerLock {
        let classes = classes.iter().map(|&(class, locked)| (class.to_owned(), locked)).collect();
        PeerLock { server_id: id.to_string(), client, classes }
    }

    #[test]
    fn a_class_has_a_line_only_where_it_differs_from_client() {
        let classes = ["bulk", "vip", "other"].map(str::to_owned);
        let locks = [lock(2, true, &[("vip", false)]), lock(5, false, &[("bulk", true)])];
        assert_eq!(page_text(&locks, &classes), "client 2\nbulk 2 5\nvip\n");

        let many: Vec<_> = (0..300).map(|id| lock(id, true, &[("vip", false)])).collect();
        assert_eq!(page_text(&many, &classes), "client *\nvip\n");
    }

    #[test]
    fn locks_expire_once_the_cluster_has_been_out_of_sight_for_too_long() {
        let peers = PeerLocks::default();
        let start = weir_base::clock::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        peers.set(vec![lock(2, true, &[])]);
        peers.expire_at(at(15));
        peers.expire_at(at(30));
        assert_eq!([14, 15].map(|seconds| peers.current(at(seconds)).len()), [1, 0]);
        peers.set(vec![lock(2, true, &[])]);
        assert_eq!(peers.current(at(60)).len(), 1);
    }
}
