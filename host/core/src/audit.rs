//! Who changed which setting, policy, lock or rollout.

pub use weir_base::audit::{
    AuditEntry, Author, ChangeKind, ReasonError, RollbackError, ValueChange,
};
use weir_base::clock;
use weir_guards::write::WriteGuard;
use weir_guards::write::manual::{ManualChange, ManualError, ManualOverride};

use crate::Host;

impl Host {
    /// A handle to the same host, whose changes are recorded as this author's.
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir::audit::Author;
    /// use weir::write::ManualKind;
    ///
    /// let host = weir::Host::builder().data_dir(".").build()?;
    /// let scheduler = host.acting_as(Author::new("the scheduler"));
    /// scheduler.override_writes(ManualKind::Lock, Duration::from_secs(600), Some("moving data"))?;
    /// assert_eq!(host.changes()[0].by, "the scheduler");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn acting_as(&self, author: Author) -> Self {
        Self { author, ..self.clone() }
    }

    /// The recorded changes, the latest first.
    pub fn changes(&self) -> Vec<AuditEntry> {
        self.parts.context.policies.audit().entries()
    }

    /// Makes a change of the operator's lock, and records it.
    pub(crate) fn record_lock(
        &self,
        reason: Option<&str>,
        change: impl FnOnce(&WriteGuard) -> Result<ManualChange, ManualError>,
    ) -> Result<ManualChange, ManualError> {
        let context = &self.parts.context;
        let old = context.write.manual().as_ref().map(describe_lock);
        let changed = change(&context.write)?;
        let change = ValueChange::new("writes", old, changed.in_force.as_ref().map(describe_lock));
        let author = self.author.clone().noting(reason.or(self.author.reason()));
        let audit = context.policies.audit();
        audit.record(AuditEntry::new(ChangeKind::Lock, &author, change, clock::wall()));
        if changed.not_stored.is_none() {
            audit.flush();
        }
        Ok(changed)
    }
}

pub(crate) fn describe_lock(lock: &ManualOverride) -> String {
    format!("{} until {:.0}", lock.kind.done(), lock.until)
}
