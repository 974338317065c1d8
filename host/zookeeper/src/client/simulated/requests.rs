//! A session's calls, as requests to a simulated server.

use std::sync::Arc;

use futures_util::stream;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::Traffic;
use super::server::{Follower, Leader};
use crate::client::connection::{Connection, Events, Reply};
use crate::client::{Mode, Node, Op, Stat, ZkError};

/// Carries a request out, and gives what delivers its reply.
type Execute = Box<dyn FnOnce(&mut Leader, &mut Follower) -> Deliver + Send>;
type Deliver = Box<dyn FnOnce()>;

/// If it is dropped before its reply is delivered, the caller sees a lost connection.
pub(super) struct Request {
    pub(super) sent: Instant,
    pub(super) is_write: bool,
    pub(super) execute: Execute,
}

pub(super) struct SimulatedConnection {
    pub(super) requests: mpsc::UnboundedSender<Request>,
    pub(super) traffic: Arc<Mutex<Traffic>>,
}

impl SimulatedConnection {
    fn send<T: Send + 'static>(
        &self,
        is_write: bool,
        execute: impl FnOnce(&mut Leader, &mut Follower) -> Result<T, ZkError> + Send + 'static,
    ) -> Reply<'static, T> {
        self.traffic.lock().requests += 1;
        let (reply, replied) = oneshot::channel();
        let execute: Execute = Box::new(move |leader, follower| {
            let outcome = execute(leader, follower);
            Box::new(move || drop(reply.send(outcome)))
        });
        let _ = self.requests.send(Request { sent: Instant::now(), is_write, execute });
        Box::pin(async move { replied.await.unwrap_or(Err(ZkError::ConnectionLost)) })
    }

    fn read<T: Send + 'static>(
        &self,
        path: &str,
        read: impl FnOnce(&mut Follower, String) -> Result<T, ZkError> + Send + 'static,
    ) -> Reply<'static, T> {
        let path = path.to_owned();
        self.send(false, move |_, follower| read(follower, path))
    }

    /// Gives the stat of the last node that was written, if it exists.
    fn write(&self, ops: &[Op]) -> Reply<'static, Stat> {
        let owned = Vec::from_iter(ops.iter().map(OwnedOp::of));
        self.send(true, move |leader, follower| {
            follower.write(leader, &Vec::from_iter(owned.iter().map(OwnedOp::as_op)))?;
            let last = owned.last().and_then(|op| follower.znodes.get(&op.path));
            Ok(last.map(|node| node.stat).unwrap_or_default())
        })
    }
}

impl Connection for SimulatedConnection {
    fn get<'a>(&'a self, path: &'a str) -> Reply<'a, Node> {
        let traffic = Arc::clone(&self.traffic);
        self.read(path, move |follower, path| {
            let node = follower.znodes.get(&path).ok_or(ZkError::NoNode)?;
            traffic.lock().bytes_read += node.stat.data_bytes;
            Ok(node.clone())
        })
    }

    fn exists<'a>(&'a self, path: &'a str) -> Reply<'a, Option<Stat>> {
        self.read(path, |follower, path| Ok(follower.znodes.stat(&path, None).ok()))
    }

    fn children<'a>(&'a self, path: &'a str) -> Reply<'a, Vec<String>> {
        self.read(path, |Follower { znodes, .. }, path| {
            znodes.stat(&path, None).map(|_| znodes.children(&path))
        })
    }

    fn sync(&self) -> Reply<'_, ()> {
        self.send(false, |_, follower| {
            follower.catch_up();
            Ok(())
        })
    }

    fn watch<'a>(&'a self, path: &'a str) -> Reply<'a, Events> {
        self.read(path, |follower, path| {
            let (sender, mut events) = mpsc::unbounded_channel();
            follower.watches.push((path, sender));
            // `poll_recv` alone is pending once the task has used up its turn.
            let events = stream::poll_fn(move |context| match events.try_recv() {
                Ok(path) => Some(path).into(),
                Err(_) => events.poll_recv(context),
            });
            Ok(Box::pin(events) as Events)
        })
    }

    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], mode: Mode) -> Reply<'a, Stat> {
        self.write(&[Op::Create { path, data, mode }])
    }

    fn create_folder<'a>(&'a self, path: &'a str) -> Reply<'a, ()> {
        Box::pin(async move {
            match self.create(path, &[], Mode::Persistent).await {
                Err(ZkError::NodeExists) => Ok(()),
                created => created.map(drop),
            }
        })
    }

    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: i32) -> Reply<'a, Stat> {
        self.write(&[Op::Set { path, data, version }])
    }

    fn delete<'a>(&'a self, path: &'a str, version: Option<i32>) -> Reply<'a, ()> {
        Box::pin(async move { self.write(&[Op::Delete { path, version }]).await.map(drop) })
    }

    fn multi<'a>(&'a self, ops: &'a [Op<'a>]) -> Reply<'a, ()> {
        Box::pin(async move { self.write(ops).await.map(drop) })
    }
}

/// An [`Op`] that outlives its caller, as a request on the wire does.
struct OwnedOp {
    /// With no path and no data.
    blank: Op<'static>,
    path: String,
    data: Vec<u8>,
}

impl OwnedOp {
    fn of(op: &Op) -> Self {
        let data = match op {
            Op::Create { data, .. } | Op::Set { data, .. } => data.to_vec(),
            Op::Delete { .. } => Vec::new(),
        };
        Self { blank: with(op, "", &[]), path: op.path().to_owned(), data }
    }

    fn as_op(&self) -> Op<'_> {
        with(&self.blank, &self.path, &self.data)
    }
}

fn with<'a>(op: &Op, path: &'a str, data: &'a [u8]) -> Op<'a> {
    match *op {
        Op::Create { mode, .. } => Op::Create { path, data, mode },
        Op::Set { version, .. } => Op::Set { path, data, version },
        Op::Delete { version, .. } => Op::Delete { path, version },
    }
}
