//! A connection to a real server, through `zookeeper-client`.

use futures_util::stream;
use zookeeper_client::{self as zk, AddWatchMode, Client, EventType, PersistentWatcher};

use super::connection::{Connection, Events, Reply};
use super::multi::create_options;
use super::{Mode, Node, Op, Options, Stat, ZkError};
use crate::path::below;

pub(super) struct NetworkConnection {
    client: Client,
    options: Options,
}

impl NetworkConnection {
    pub(super) fn new(client: Client, options: Options) -> Self {
        Self { client, options }
    }

    fn full(&self, path: &str) -> String {
        self.options.full_path(path)
    }
}

impl Connection for NetworkConnection {
    fn get<'a>(&'a self, path: &'a str) -> Reply<'a, Node> {
        reply(async move {
            let (data, stat) = self.client.get_data(&self.full(path)).await?;
            Ok(Node { data, stat: stat_of(stat) })
        })
    }

    fn exists<'a>(&'a self, path: &'a str) -> Reply<'a, Option<Stat>> {
        reply(async move { Ok(self.client.check_stat(&self.full(path)).await?.map(stat_of)) })
    }

    fn children<'a>(&'a self, path: &'a str) -> Reply<'a, Vec<String>> {
        reply(async move { self.client.list_children(&self.full(path)).await })
    }

    fn sync(&self) -> Reply<'_, ()> {
        reply(self.client.sync("/"))
    }

    fn watch<'a>(&'a self, path: &'a str) -> Reply<'a, Events> {
        Box::pin(async move {
            let watching = self.client.watch(&self.full(path), AddWatchMode::PersistentRecursive);
            let watcher = watching.await.map_err(|error| match error {
                // A server reports any exception of its own as a marshalling error.
                zk::Error::MarshallingError | zk::Error::Unimplemented => {
                    ZkError::NoPersistentWatches
                }
                error => ZkError::of(error),
            })?;
            let chroot = self.options.chroot().to_owned();
            Ok(Box::pin(stream::unfold((watcher, chroot), next_event)) as Events)
        })
    }

    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], mode: Mode) -> Reply<'a, Stat> {
        reply(async move {
            let options = create_options(mode, self.options.protects(path));
            Ok(stat_of(self.client.create(&self.full(path), data, &options).await?.0))
        })
    }

    fn create_folder<'a>(&'a self, path: &'a str) -> Reply<'a, ()> {
        reply(async move {
            let options = create_options(Mode::Persistent, self.options.protects(path));
            self.client.mkdir(&self.full(path), &options).await
        })
    }

    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: i32) -> Reply<'a, Stat> {
        reply(async move {
            self.client.set_data(&self.full(path), data, Some(version)).await.map(stat_of)
        })
    }

    fn delete<'a>(&'a self, path: &'a str, version: Option<i32>) -> Reply<'a, ()> {
        reply(async move { self.client.delete(&self.full(path), version).await })
    }

    fn multi<'a>(&'a self, ops: &'a [Op<'a>]) -> Reply<'a, ()> {
        reply(async move {
            let mut writer = self.client.new_multi_writer();
            for op in ops {
                let full = self.full(op.path());
                match *op {
                    Op::Create { path, data, mode } => {
                        let options = create_options(mode, self.options.protects(path));
                        writer.add_create(&full, data, &options)
                    }
                    Op::Set { data, version, .. } => {
                        writer.add_set_data(&full, data, Some(version))
                    }
                    Op::Delete { version, .. } => writer.add_delete(&full, version),
                }?;
            }
            writer.commit().await.map(drop).map_err(Into::into)
        })
    }
}

fn reply<'a, T>(call: impl Future<Output = Result<T, zk::Error>> + Send + 'a) -> Reply<'a, T> {
    Box::pin(async move { call.await.map_err(ZkError::of) })
}

/// A watcher, and the chroot to take off its paths.
type Watching = (PersistentWatcher, String);

async fn next_event((mut watcher, chroot): Watching) -> Option<(String, Watching)> {
    loop {
        let event = watcher.changed().await;
        if event.event_type == EventType::Session {
            return None;
        }
        if let Some(rest) = below(&chroot, &event.path) {
            return Some((format!("/{rest}"), (watcher, chroot)));
        }
    }
}

fn stat_of(stat: zk::Stat) -> Stat {
    Stat {
        version: stat.version,
        created_zxid: stat.czxid,
        created_unix_ms: stat.ctime,
        modified_zxid: stat.mzxid,
        modified_unix_ms: stat.mtime,
        ephemeral_owner: Some(stat.ephemeral_owner).filter(|&owner| owner != 0),
        data_bytes: stat.data_length.try_into().unwrap_or(0),
        children: stat.num_children.try_into().unwrap_or(0),
    }
}
