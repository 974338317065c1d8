//! Makes a batch of admissions one atomic step across hosts.
//!
//! A host reads the ledger's version, then brings its view up to date, decides, and writes its
//! pages together with that version. If the write succeeds, no reservation was made, released or
//! expired in between. A reservation is removed only by a host that has seen its table, so a host
//! that finds the reservation gone has received the event for that table: ZooKeeper delivers
//! changes in order.

use weir_base::settings::Settings;
use weir_guards::admission::batch::WriteLimit;
use weir_zookeeper::client::{Mode, Op, Options, Session, Stat, ZkError};
use weir_zookeeper::keys::{max_reply, max_request};
use weir_zookeeper::path::join;

use crate::history::{History, Mark, Observed, Writer};
use crate::tree::PageTree;
use crate::znodes::{self, LEDGER, LedgerHead, LedgerPage};

/// The znode `ledger`, as a transaction found it.
pub(super) struct Head {
    stat: Stat,
    history: History,
}

/// Why a batch was not stored.
pub(super) enum CommitError {
    /// Another host wrote first.
    Conflict,
    /// The outcome is unknown. Deciding again settles it, since a name is reserved only once.
    Connection(ZkError),
    /// Trying again would not help.
    Refused(String),
}

impl From<ZkError> for CommitError {
    fn from(error: ZkError) -> Self {
        match error {
            ZkError::BadVersion | ZkError::NodeExists | ZkError::NoNode => Self::Conflict,
            error if error.is_transient() => Self::Connection(error),
            error => Self::Refused(format!("cannot write the ledger: {error}")),
        }
    }
}

/// Catches up with the leader, and reads the ledger's version.
pub(super) async fn begin(session: &Session) -> Result<Head, CommitError> {
    let root = &session.options().weir_root;
    let path = join(root, LEDGER);
    // They are sent in this order, and a server answers a session's requests in order.
    let (synced, head) = tokio::join!(biased; session.sync(), session.get(&path));
    synced?;
    let Some(head) = head? else {
        session.create_all(root).await?;
        let empty = znodes::encode(&LedgerHead::default());
        let stat = session.create(&path, &empty, Mode::Persistent).await?;
        return Ok(Head { stat, history: History::default() });
    };
    let unreadable =
        |why| CommitError::Refused(format!("cannot use the ledger at `{path}`: {why}"));
    let LedgerHead { history } = znodes::decode(&head.data).map_err(unreadable)?;
    Ok(Head { stat: head.stat, history })
}

/// Stores the ledger's changes if it is still at `head`, and otherwise rolls them back. Gives the
/// mark of the write, if there was anything to store.
pub(super) async fn commit(
    session: &Session,
    tree: &mut PageTree,
    head: Head,
    writer: Writer,
) -> Result<Option<Mark>, CommitError> {
    let head_path = join(&session.options().weir_root, LEDGER);
    let encode = |number| {
        let data = znodes::encode(&LedgerPage { reservations: tree.ledger.page(number) });
        (join(&head_path, &znodes::page_name(number)), data, tree.versions.get(&number).copied())
    };
    let pages: Vec<_> = tree.ledger.changed().map(encode).collect();
    if pages.is_empty() {
        return Ok(None);
    }
    let stat = Stat { version: head.stat.version.wrapping_add(1), ..head.stat };
    let next = LedgerHead { history: head.history.with(writer, stat.version) };
    let data = znodes::encode(&next);
    let mut ops = vec![Op::Set { path: &head_path, data: &data, version: head.stat.version }];
    ops.extend(pages.iter().map(|(path, data, version)| match *version {
        Some(version) => Op::Set { path, data, version },
        None => Op::Create { path, data, mode: Mode::Persistent },
    }));
    let written = session.multi(&ops).await;
    match written {
        Ok(()) => tree.ledger.commit(),
        Err(_) => tree.ledger.roll_back(),
    }
    written?;
    Ok(Observed::Present(stat, next.history).mark())
}

/// What the servers accept in one request, and other clients can read back.
pub(super) fn write_limit(options: &Options, settings: &Settings) -> WriteLimit {
    // A step's header, lengths, ACL and version, the page's own JSON, or else a reply's stat.
    const FRAMING: u64 = 128;
    let page_overhead = options.full_path(&options.weir_root).len() as u64 + FRAMING;
    let limit = max_request(settings).min(max_reply(settings));
    // The ledger's head is written too.
    WriteLimit { bytes: limit.saturating_sub(page_overhead + History::MAX_BYTES), page_overhead }
}
