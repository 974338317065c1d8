//! Writes that succeed or fail together, and the size of any write.

use zookeeper_client::{Acl, Acls, CreateMode, CreateOptions, Permission};

use super::{Mode, Options, Session, ZkError};
use crate::size::{OP_HEADER, REQUEST_HEADER};

/// One step of a [`Session::multi`].
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is the `Session` method of that name")]
pub enum Op<'a> {
    Create { path: &'a str, data: &'a [u8], mode: Mode },
    Set { path: &'a str, data: &'a [u8], version: i32 },
    Delete { path: &'a str, version: Option<i32> },
}

impl Session {
    /// Makes all of the writes or none.
    pub async fn multi(&self, ops: &[Op<'_>]) -> Result<(), ZkError> {
        self.check_size(multi_bytes(ops, self.options()))?;
        self.with_timeout(self.connection()?.multi(ops)).await
    }
}

impl Op<'_> {
    /// The length that a server checks against `jute.maxbuffer` when this is sent alone.
    pub(super) fn request_bytes(&self, options: &Options) -> u64 {
        REQUEST_HEADER + self.body_bytes(options)
    }

    pub(super) fn path(&self) -> &str {
        let (Self::Create { path, .. } | Self::Set { path, .. } | Self::Delete { path, .. }) = self;
        path
    }

    /// A string, a buffer and a list each start with a 4-byte length. A version or flags end it.
    fn body_bytes(&self, options: &Options) -> u64 {
        let between = match self {
            Self::Delete { .. } => 0,
            Self::Set { data, .. } => 4 + data.len(),
            Self::Create { path, data, .. } => {
                let entry = |acl: &Acl| 12 + acl.scheme().len() + acl.id().len();
                4 + data.len() + 4 + acls(options.protects(path)).iter().map(entry).sum::<usize>()
            }
        };
        (4 + options.full_path(self.path()).len() + between + 4) as u64
    }
}

/// Each step has a header, and one more closes the list.
pub(super) fn multi_bytes(ops: &[Op<'_>], options: &Options) -> u64 {
    let steps: u64 = ops.iter().map(|op| OP_HEADER + op.body_bytes(options)).sum();
    REQUEST_HEADER + steps + OP_HEADER
}

pub(super) fn create_options(mode: Mode, protected: bool) -> CreateOptions<'static> {
    let mode = match mode {
        Mode::Persistent => CreateMode::Persistent,
        Mode::Ephemeral => CreateMode::Ephemeral,
    };
    mode.with_acls(Acls::new(acls(protected)))
}

fn acls(protected: bool) -> &'static [Acl] {
    static OPEN: [Acl; 1] = [Acl::new_const(Permission::ALL, "world", "anyone")];
    static PROTECTED: [Acl; 2] = [
        Acl::new_const(Permission::ALL, "auth", ""),
        Acl::new_const(Permission::READ, "world", "anyone"),
    ];
    if protected { &PROTECTED } else { &OPEN }
}
