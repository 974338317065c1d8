//! The leader of a simulated ensemble, and the follower that each connection talks to.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::znodes::{Change, Znodes};
use crate::client::{Op, ZkError};
use crate::path::below;

type Observer = Box<dyn FnMut(&Znodes) + Send>;

/// Orders the writes, and owns the sessions.
#[derive(Default)]
pub(super) struct Leader {
    pub(super) znodes: Znodes,
    pub(super) observers: Vec<Observer>,
    pub(super) sessions: BTreeSet<i64>,
    last_session_id: i64,
    backlogs: Vec<Weak<Backlog>>,
}

/// What the leader has committed, and one follower has not applied yet.
#[derive(Default)]
pub(super) struct Backlog {
    changes: Mutex<VecDeque<Change>>,
    pub(super) grown: Notify,
}

impl Leader {
    pub(super) fn open_session(&mut self) -> i64 {
        self.last_session_id += 1;
        self.sessions.insert(self.last_session_id);
        self.last_session_id
    }

    pub(super) fn end_session(&mut self, session_id: i64) {
        if self.sessions.remove(&session_id) {
            let paths = self.znodes.ephemerals(session_id);
            let ops = Vec::from_iter(paths.iter().map(|path| Op::Delete { path, version: None }));
            // An ephemeral node has no children, so this cannot fail.
            let _ = self.commit(session_id, &ops);
        }
    }

    /// Replaces all data, and forgets every session with its ephemeral nodes.
    pub(super) fn restore(&mut self, znodes: Znodes) {
        self.znodes = znodes;
        self.sessions.extend(1..=self.last_session_id);
        let backlogs = std::mem::take(&mut self.backlogs);
        backlogs.iter().filter_map(Weak::upgrade).for_each(|backlog| backlog.grown.notify_one());
        (1..=self.last_session_id).for_each(|session_id| self.end_session(session_id));
    }

    pub(super) fn commit(&mut self, session_id: i64, ops: &[Op]) -> Result<(), ZkError> {
        let changes = self.znodes.write(session_id, ops)?;
        self.backlogs.retain(|backlog| backlog.strong_count() > 0);
        for backlog in self.backlogs.iter().filter_map(Weak::upgrade) {
            backlog.changes.lock().extend(changes.iter().cloned());
            backlog.grown.notify_one();
        }
        self.observers.iter_mut().for_each(|observer| observer(&self.znodes));
        Ok(())
    }

    /// A follower that is up to date, so that a client that reconnects never sees older data.
    pub(super) fn follower(&mut self, session_id: i64) -> Follower {
        let backlog = Arc::default();
        self.backlogs.push(Arc::downgrade(&backlog));
        Follower { session_id, znodes: self.znodes.clone(), backlog, watches: Vec::new() }
    }
}

/// Answers one connection's reads from a copy that lags behind the leader, as a real follower does.
pub(super) struct Follower {
    pub(super) session_id: i64,
    pub(super) znodes: Znodes,
    pub(super) backlog: Arc<Backlog>,
    pub(super) watches: Vec<(String, mpsc::UnboundedSender<String>)>,
}

impl Follower {
    /// Applies what the leader has committed, and sends its events.
    pub(super) fn catch_up(&mut self) {
        for change in self.backlog.changes.lock().drain(..) {
            self.znodes.apply(&change);
            self.watches.retain(|(root, events)| {
                below(root, &change.path).is_none() || events.send(change.path.clone()).is_ok()
            });
        }
    }

    pub(super) fn write(&mut self, leader: &mut Leader, ops: &[Op]) -> Result<(), ZkError> {
        let committed = leader.commit(self.session_id, ops);
        self.catch_up();
        committed
    }
}
