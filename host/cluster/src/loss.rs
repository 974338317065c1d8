//! Notices that ZooKeeper has come back empty, or from an older copy. It does no I/O.
//!
//! Each host compares what it [remembers](Stored) with what ZooKeeper shows. One that misses
//! something records a [`Loss`] in the znode `recovery`, with its last settings, so that hosts that
//! remember nothing learn of it too. While a loss is recorded no host admits, and none changes what
//! it remembers: if the right copy comes back, the record goes with the wrong one and all is well.
//!
//! `weir cluster recover` clears the record and raises the epoch. A host that meets a later epoch
//! than its own takes ZooKeeper as it finds it, however long it was away.

use serde::{Deserialize, Serialize};
use weir_base::settings::{Overrides, Pairs};
use weir_base::text;
use weir_guards::admission::status::LossStatus;

use crate::history::{Mark, Observed};
use crate::stored::{Marks, Stored};

/// The znode `recovery`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RecoveryRecord {
    /// The time of the last recovery in milliseconds, so that it rises even if this znode is lost.
    pub(super) epoch: u64,
    pub(super) loss: Option<Loss>,
}

/// What the hosts have found missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Loss {
    pub(super) noticed_by: String,
    pub(super) ledger: bool,
    /// Whether a host that noticed had the replica limit on.
    pub(super) had_limit: bool,
    /// The latest that any host remembers, if they are lost.
    pub(super) settings: Option<Kept<Overrides>>,
    pub(super) fluss_config: Option<Kept<Pairs>>,
}

/// The content of a znode that is lost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept<T> {
    modified_unix_ms: i64,
    pub(super) values: T,
}

/// What ZooKeeper shows now.
pub(super) struct Seen<'a> {
    pub(super) record: &'a RecoveryRecord,
    pub(super) root: &'a Observed,
    pub(super) ledger: &'a Observed,
    pub(super) shared: SeenLayer<'a, Overrides>,
    pub(super) fluss: SeenLayer<'a, Pairs>,
}

/// A znode that holds settings.
pub(super) struct SeenLayer<'a, T> {
    pub(super) node: &'a Observed,
    /// `None` while it cannot be read.
    pub(super) values: Option<&'a T>,
}

/// What a host makes of ZooKeeper.
pub(super) struct Assessment {
    /// What `recovery` should hold.
    pub(super) record: RecoveryRecord,
    /// The layers that should be in force in place of ZooKeeper's.
    pub(super) shared: Option<Overrides>,
    pub(super) fluss: Option<Pairs>,
}

impl Seen<'_> {
    pub(super) fn assess(&self, stored: &Stored, hostname: &str, has_limit: bool) -> Assessment {
        let mut record = self.record.clone();
        let own = self.missed_by(stored);
        if own != Loss::default() {
            record.epoch = stored.marks.map_or(0, |marks| marks.epoch);
            let first = || Loss { noticed_by: hostname.to_owned(), ..Loss::default() };
            let loss = record.loss.get_or_insert_with(first);
            loss.ledger |= own.ledger;
            loss.had_limit |= has_limit;
            keep_latest(&mut loss.settings, own.settings.as_ref());
            keep_latest(&mut loss.fluss_config, own.fluss_config.as_ref());
        }
        let loss = record.loss.as_ref();
        Assessment {
            shared: loss.and_then(|it| self.shared.replacement(&it.settings, &own.settings)),
            fluss: loss.and_then(|it| self.fluss.replacement(&it.fluss_config, &own.fluss_config)),
            record,
        }
    }

    /// Moves the marks on, but for those of the layers, which move when a layer is accepted.
    pub(super) fn advance(&self, marks: &mut Marks) {
        if self.record.epoch > marks.epoch {
            *marks = Marks { epoch: self.record.epoch, ..Marks::default() };
        }
        marks.root = self.root.mark();
        marks.ledger = self.ledger.mark();
    }

    fn missed_by(&self, stored: &Stored) -> Loss {
        let marks = stored.marks.unwrap_or_default();
        if self.record.epoch > marks.epoch {
            return Loss::default();
        }
        let mut settings = self.shared.lost(marks.shared, &stored.shared);
        // Weir 1.0 stored no marks, and never deleted this znode either.
        if stored.marks.is_none()
            && *self.shared.node == Observed::Absent
            && stored.shared != Overrides::default()
        {
            settings = Some(Kept { modified_unix_ms: 0, values: stored.shared.clone() });
        }
        Loss {
            ledger: self.root.has_lost(marks.root) || self.ledger.has_lost(marks.ledger),
            settings,
            fluss_config: self.fluss.lost(marks.fluss, &stored.fluss),
            ..Loss::default()
        }
    }
}

impl<T: Clone + PartialEq> SeenLayer<'_, T> {
    /// What this host remembers, if the znode has lost that change and now says something else.
    fn lost(&self, mark: Option<Mark>, values: &T) -> Option<Kept<T>> {
        let modified_unix_ms = mark?.modified_unix_ms;
        (self.node.has_lost(mark) && self.values != Some(values))
            .then(|| Kept { modified_unix_ms, values: values.clone() })
    }

    /// A host that misses nothing itself takes the recorded values only if they are newer than the
    /// znode's. Otherwise one host with a very old state folder could change the settings of all.
    fn replacement(&self, recorded: &Option<Kept<T>>, own: &Option<Kept<T>>) -> Option<T> {
        let recorded = recorded.as_ref()?;
        let is_newer = recorded.is_newer_than(self.node.mark().map(|it| it.modified_unix_ms));
        (own.is_some() || is_newer).then(|| recorded.values.clone())
    }
}

impl<T> Kept<T> {
    /// Compares it with a znode that was last written then, or that does not exist.
    pub(super) fn is_newer_than(&self, modified_unix_ms: Option<i64>) -> bool {
        modified_unix_ms.is_none_or(|other| self.modified_unix_ms > other)
    }
}

fn keep_latest<T: Clone>(recorded: &mut Option<Kept<T>>, own: Option<&Kept<T>>) {
    let time = |kept: &Kept<T>| kept.modified_unix_ms;
    if own.map(time) > recorded.as_ref().map(time) {
        *recorded = own.cloned();
    }
}

impl Loss {
    pub(super) fn status(&self) -> LossStatus {
        let mut status = LossStatus::default();
        status.noticed_by = text::printable(&self.noticed_by, 256);
        status.ledger = self.ledger;
        status.settings = self.settings.is_some();
        status.fluss_config = self.fluss_config.is_some();
        status
    }

    /// The alert, and the reason that a KV create is given.
    pub(super) fn message(&self) -> String {
        let LossStatus { noticed_by, ledger, settings, fluss_config, .. } = self.status();
        let parts = [
            ledger.then_some("the ledger"),
            settings.then_some("the shared settings"),
            fluss_config.then_some("Fluss's dynamic config"),
        ];
        let parts = parts.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        format!(
            "ZooKeeper has lost data: it is empty or older than what host `{noticed_by}` saw of \
             {parts}. The last settings stay in force, and no KV buckets are reserved. Bring back \
             the right data, or run `weir cluster recover --restore` or `weir cluster recover --accept`"
        )
    }
}
