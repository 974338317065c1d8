//! What a [`Session`](super::Session) needs of a server: a real one, or one that a test simulates.

use std::pin::Pin;

use futures_util::Stream;
use futures_util::future::BoxFuture;

use super::{Mode, Node, Op, Stat, ZkError};

/// The outcome of one request.
pub(super) type Reply<'a, T> = BoxFuture<'a, Result<T, ZkError>>;

/// The paths that change. It ends when the connection breaks, and is never pending while it holds
/// an event.
pub(super) type Events = Pin<Box<dyn Stream<Item = String> + Send + Sync>>;

/// One connection. Each method is the `Session` method of that name, without its time limit and its
/// size check. Paths are below the chroot.
pub(super) trait Connection: Send + Sync {
    fn get<'a>(&'a self, path: &'a str) -> Reply<'a, Node>;
    fn exists<'a>(&'a self, path: &'a str) -> Reply<'a, Option<Stat>>;
    fn children<'a>(&'a self, path: &'a str) -> Reply<'a, Vec<String>>;
    fn sync(&self) -> Reply<'_, ()>;
    fn watch<'a>(&'a self, path: &'a str) -> Reply<'a, Events>;
    fn create<'a>(&'a self, path: &'a str, data: &'a [u8], mode: Mode) -> Reply<'a, Stat>;
    /// Creates an empty, persistent node unless it exists. For `/` that is the whole chroot.
    fn create_folder<'a>(&'a self, path: &'a str) -> Reply<'a, ()>;
    fn set<'a>(&'a self, path: &'a str, data: &'a [u8], version: i32) -> Reply<'a, Stat>;
    fn delete<'a>(&'a self, path: &'a str, version: Option<i32>) -> Reply<'a, ()>;
    fn multi<'a>(&'a self, ops: &'a [Op<'a>]) -> Reply<'a, ()>;
}
