//! Plays Fluss's part in ZooKeeper, through a client that is not Weir's.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use zookeeper_client::{Acl, Acls, AuthId, Client, CreateMode, CreateOptions, Error, Permission};

/// Paths with their data, in the order in which they are written.
pub type Nodes = Vec<(String, String)>;

/// A blocking client, which threads may share.
pub struct Znodes {
    client: Client,
    runtime: Runtime,
}

const OPEN: CreateOptions<'static> = CreateMode::Persistent.with_acls(Acls::anyone_all());

impl Znodes {
    pub fn connect(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build();
        let runtime = runtime.expect("a runtime");
        let connector = Client::connector().with_session_timeout(Duration::from_secs(120));
        let client = runtime.block_on(connector.connect(address)).expect("a session");
        Self { client, runtime }
    }

    /// Creates or overwrites a node, and makes its parents.
    pub fn put(&self, path: &str, data: impl ToString) {
        self.try_put(path, data).expect("the znode is written");
    }

    pub fn try_put(&self, path: &str, data: impl ToString) -> Result<(), Error> {
        self.runtime.block_on(self.write(path, data.to_string()))
    }

    /// Creates a node that lasts as long as this client. Its parent must exist.
    pub fn put_ephemeral(&self, path: &str, data: impl ToString) {
        let (data, options) =
            (data.to_string(), CreateMode::Ephemeral.with_acls(Acls::anyone_all()));
        let created = self.runtime.block_on(self.client.create(path, data.as_bytes(), &options));
        created.expect("the znode is made");
    }

    /// Creates a node that nobody may read.
    pub fn put_secret(&self, path: &str) {
        let acl = [Acl::new(Permission::ADMIN, AuthId::anyone())];
        let options = CreateMode::Persistent.with_acls(Acls::new(&acl));
        let created = self.runtime.block_on(self.client.create(path, b"{}", &options));
        created.expect("the znode is made");
    }

    /// A node's JSON, or null if it is absent or holds none.
    pub fn get(&self, path: &str) -> Value {
        let data = self.runtime.block_on(self.client.get_data(path)).map(|(data, _)| data);
        serde_json::from_slice(&data.unwrap_or_default()).unwrap_or_default()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.runtime.block_on(self.client.check_stat(path)).is_ok_and(|stat| stat.is_some())
    }

    pub fn children(&self, path: &str) -> Vec<String> {
        self.runtime.block_on(self.client.list_children(path)).unwrap_or_default()
    }

    /// Deletes a node and all below it.
    pub fn delete(&self, path: &str) {
        self.children(path).iter().for_each(|child| self.delete(&format!("{path}/{child}")));
        self.runtime.block_on(self.client.delete(path, None)).expect("the znode is deleted");
    }

    /// Writes each list of nodes in order, and many lists at once.
    pub fn put_all(&self, lists: impl IntoIterator<Item = Nodes>) {
        let write = async |list: Nodes| {
            for (path, data) in list {
                self.write(&path, data).await.expect("the znode is written");
            }
        };
        self.runtime.block_on(futures_util::stream::iter(lists).for_each_concurrent(200, write));
    }

    async fn write(&self, path: &str, data: String) -> Result<(), Error> {
        match self.client.create(path, data.as_bytes(), &OPEN).await {
            Err(Error::NoNode) => self.client.mkdir(path, &OPEN).await?,
            Err(Error::NodeExists) => {}
            created => return created.map(drop),
        }
        self.client.set_data(path, data.as_bytes(), None).await.map(drop)
    }
}

/// A tablet server's registration: Fluss 0.9's without memory, and a later one's with.
pub fn server(root: &str, id: u32, memory_bytes: Option<u64>) -> Nodes {
    let listeners = format!("FLUSS://ts-{id}:9123");
    let registration = match memory_bytes {
        None => json!({"version": 3, "listeners": listeners, "register_timestamp": 1}),
        Some(bytes) => json!({
            "version": 4, "listeners": listeners, "register_timestamp": 1,
            "cpu_cores": 8.0, "memory_bytes": bytes,
        }),
    };
    vec![(format!("{root}/tabletservers/ids/{id}"), registration.to_string())]
}

/// A table's schema, assignment and registration, in the order that Fluss writes them. With no
/// `buckets` it is partitioned, and has no assignment.
pub fn table(root: &str, name: &str, id: u32, kv: bool, buckets: Option<u32>) -> Nodes {
    let path = table_path(root, name);
    let columns =
        json!([{"name": "id", "data_type": {"type": "BIGINT", "nullable": false}, "id": 0}]);
    let schema = if kv {
        json!({"version": 1, "columns": columns, "primary_key": ["id"], "highest_field_id": 0})
    } else {
        json!({"version": 1, "columns": columns, "highest_field_id": 0})
    };
    let registration = json!({
        "version": 1, "table_id": id, "bucket_key": ["id"], "bucket_count": buckets.unwrap_or(1),
        "partition_key": if buckets.is_some() { vec![] } else { vec!["day"] },
        "properties": {"table.replication.factor": "3"}, "custom_properties": {},
        "created_time": 1, "modified_time": 1,
    });
    let mut znodes = vec![(format!("{path}/schemas/1"), schema.to_string())];
    znodes.extend(buckets.map(|n| (format!("{root}/tabletservers/tables/{id}"), assignment(n))));
    znodes.push((path, registration.to_string()));
    znodes
}

pub fn partition(root: &str, table: &str, name: &str, id: u32, buckets: u32) -> Nodes {
    let registration = json!({"version": 1, "partition_id": id}).to_string();
    vec![
        (format!("{root}/tabletservers/partitions/{id}"), assignment(buckets)),
        (format!("{}/partitions/{name}", table_path(root, table)), registration),
    ]
}

pub fn table_path(root: &str, name: &str) -> String {
    format!("{root}/metadata/databases/{}", name.replacen('.', "/tables/", 1))
}

fn assignment(buckets: u32) -> String {
    let buckets: BTreeMap<_, _> = (0..buckets).map(|bucket| (bucket, [1, 2, 3])).collect();
    json!({"version": 1, "buckets": buckets}).to_string()
}
