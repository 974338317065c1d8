//! Who the servers are, from Weir's registrations and Fluss's.

use std::collections::BTreeMap;

use weir_base::text;
use weir_engine::decision::admission::Server;
use weir_fluss::catalog::{Fluss, TabletServer, Tag};
use weir_guards::write::peers::PeerLock;

use crate::tree::RegisteredHost;
use crate::znodes::Registration;

/// The registrations under each server id. The last counts: the newest, of those that the server's
/// agent reports to if there are any.
pub(super) struct Claims<'a>(BTreeMap<&'a str, Vec<&'a RegisteredHost>>);

impl<'a> Claims<'a> {
    pub(super) fn of(hosts: impl Iterator<Item = &'a RegisteredHost>) -> Self {
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        for host in hosts {
            if let Some(id) = &host.registration.server_id {
                claims.entry(id.as_str()).or_default().push(host);
            }
        }
        for hosts in claims.values_mut() {
            // A coordinator's host often has the id of Fluss's stock file.
            let is_coordinators =
                |host: &&RegisteredHost| host.registration.stores_data == Some(false);
            if !hosts.iter().all(is_coordinators) {
                hosts.retain(|host| !is_coordinators(host));
            }
            hosts.sort_by_key(|host| (host.registration.stores_data, host.created_zxid));
        }
        Self(claims)
    }

    /// Once Fluss has registered servers, it alone says which are live, because a sidecar can
    /// outlive its server. Weir's registrations fill in what Fluss's leave out.
    pub(super) fn servers(&self, fluss: &Fluss) -> Vec<Server> {
        let mut servers: Vec<_> = match fluss.servers() {
            None => self.0.keys().map(|id| self.server(id, &TabletServer::default())).collect(),
            Some(live) => live.map(|(id, in_fluss)| self.server(id, in_fluss)).collect(),
        };
        servers.retain_mut(|server| {
            let tag = fluss.tag(&server.id);
            server.temporarily_offline = tag == Some(Tag::TemporaryOffline);
            tag != Some(Tag::PermanentOffline)
        });
        servers
    }

    /// The live servers of Fluss that refuse some class of writes. A tag does not matter here,
    /// since a server that is being retired still follows its buckets.
    pub(super) fn locks(&self, fluss: &Fluss) -> Vec<PeerLock> {
        let lock = |(id, _): (&str, _)| {
            let newest = &self.0.get(id)?.last()?.registration;
            let is_locked = newest.disk_locked || newest.class_locks.values().any(|&locked| locked);
            is_locked.then(|| PeerLock {
                server_id: text::printable(id, 128),
                client: newest.disk_locked,
                classes: newest.class_locks.clone(),
            })
        };
        fluss.servers().into_iter().flatten().filter_map(lock).collect()
    }

    /// Each id that several hosts claim, with their names.
    pub(super) fn duplicates(&self) -> impl Iterator<Item = (&'a str, Vec<&'a str>)> {
        let duplicated = self.0.iter().filter(|(_, hosts)| hosts.len() > 1);
        duplicated
            .map(|(&id, hosts)| (id, hosts.iter().map(|h| &*h.registration.hostname).collect()))
    }

    /// Of two hosts with one id, the older is most often what a crash has left behind.
    fn server(&self, id: &str, in_fluss: &TabletServer) -> Server {
        let newest = self.0.get(id).and_then(|hosts| hosts.last());
        let Registration { memory_bytes, cpu_cores, disk_usage_ratio, disk_locked, .. } =
            newest.map(|host| host.registration.clone()).unwrap_or_default();
        Server {
            id: id.to_owned(),
            rack: in_fluss.rack.clone(),
            memory_bytes: in_fluss.memory_bytes().or(memory_bytes.filter(|&bytes| bytes > 0)),
            cpu_cores: in_fluss.cpu_cores().or(cpu_cores),
            disk_usage_ratio,
            disk_locked,
            ..Server::default()
        }
    }
}
