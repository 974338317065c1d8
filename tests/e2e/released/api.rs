//! The Rust API of release 1.0. If this file does not compile, a user's program would not either:
//! fix the library, not this file.
//!
//! The compiler does the checking because tools that compare APIs do not follow a re-export into
//! another crate.

#![expect(dead_code, reason = "it only has to compile")]
#![expect(irrefutable_let_patterns, reason = "`fields!` takes structs as well as variants")]

use std::collections::HashSet;
use std::convert::identity;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::Write;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::io::AsyncWrite;
use weir::{ErrorCode, Host, HostBuilder, Rejection, StartError, admission, backoff, metadata, retention, write};

trait AllAuto: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe> AllAuto for T {}

macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => { const _: () = { const fn check<T: $($bounds)+>() {} check::<$type>() }; };
}

/// A function that no `fn` pointer can describe, because it is async or has an `impl Trait`.
macro_rules! signature {
    ($function:path, ($($name:ident: $type:ty),*) -> $output:ty) => {
        const _: () = { fn check($($name: $type),*) -> $output { $function($($name),*) } };
    };
}

/// A struct or variant that may gain fields.
macro_rules! fields {
    ($owner:ty, $path:path { $($field:ident: $type:ty),* }) => {
        const _: fn($owner) = |value| if let $path { $($field,)* .. } = value { $(let _: $type = $field;)* };
    };
}
const _: &[ErrorCode] = &[ErrorCode::DiskWriteLocked, ErrorCode::InsufficientKvLeaderReplicaCapacity, ErrorCode::AdmissionUnavailable, ErrorCode::MetadataTooLarge];
const _: fn(ErrorCode) -> &'static str = ErrorCode::name;
const _: fn(ErrorCode) -> i32 = ErrorCode::code;
const _: fn(ErrorCode) -> bool = ErrorCode::is_retriable;
implements!(ErrorCode: Clone + Copy + Debug + Eq + Hash + PartialEq + AllAuto);
const _: fn(&Host) -> admission::AdmissionGuard = Host::admission;
const _: fn(&Host) -> backoff::BackoffGuard = Host::backoff;
const _: fn(&Host) -> metadata::MetadataGuard = Host::metadata;
const _: fn(&Host) -> retention::RetentionGuard = Host::retention;
signature!(Host::status, (a: &Host) -> impl Serialize + Send + Sync + use<>);
const _: fn(&Host, &str) -> Result<write::WriteGate, write::UnknownClassError> = Host::write_gate;
const _: fn() -> HostBuilder = Host::builder;
implements!(Host: Clone + Debug + Send + Sync + Unpin);
signature!(HostBuilder::config_file, (a: HostBuilder, b: impl Into<PathBuf>) -> HostBuilder);
signature!(HostBuilder::set, (a: HostBuilder, b: impl Into<String>, c: impl Into<String>) -> HostBuilder);
signature!(HostBuilder::data_dir, (a: HostBuilder, b: impl AsRef<Path>) -> HostBuilder);
signature!(HostBuilder::policy_dir, (a: HostBuilder, b: impl AsRef<Path>) -> HostBuilder);
signature!(HostBuilder::state_dir, (a: HostBuilder, b: impl AsRef<Path>) -> HostBuilder);
const _: fn(HostBuilder) -> HostBuilder = HostBuilder::sidecar;
const _: fn(HostBuilder) -> Result<Host, StartError> = HostBuilder::build;
implements!(HostBuilder: Clone + Debug + Default + AllAuto);
const _: fn(&Rejection) -> ErrorCode = Rejection::error;
const _: fn(&Rejection) -> &str = Rejection::message;
implements!(Rejection: Clone + Debug + Display + Eq + Error + PartialEq + AllAuto);
implements!(StartError: Debug + Display + Error + AllAuto);

mod in_admission {
    use super::*;
    use weir::admission::{AdmissionError, AdmissionGuard, Kind, Leaders, Verdict};
    const _: fn(String) -> AdmissionError = AdmissionError::Invalid;
    fields!(AdmissionError, AdmissionError::Conflict { name: String, held: u64, asked: u64 });
    const _: fn(String) -> AdmissionError = AdmissionError::Unavailable;
    implements!(AdmissionError: Clone + Debug + Display + Eq + Error + PartialEq + AllAuto);
    signature!(AdmissionGuard::admit, (a: &AdmissionGuard, b: &str, c: Kind, d: u64) -> impl Future<Output = Result<Verdict, AdmissionError>> + Send);
    const _: fn(&AdmissionGuard, &str, Kind, u64) -> Result<Verdict, AdmissionError> = AdmissionGuard::admit_blocking;
    signature!(AdmissionGuard::release, (a: &AdmissionGuard, b: &str) -> impl Future<Output = Result<bool, AdmissionError>> + Send);
    const _: fn(&AdmissionGuard, &str) -> Result<bool, AdmissionError> = AdmissionGuard::release_blocking;
    signature!(AdmissionGuard::leaders, (a: &AdmissionGuard, b: Kind, c: &[impl AsRef<str>]) -> Result<Leaders, AdmissionError>);
    implements!(AdmissionGuard: Clone + Debug + Send + Sync + Unpin);
    const _: &[Kind] = &[Kind::Kv, Kind::Log];
    implements!(Kind: Clone + Copy + Debug + Eq + Hash + PartialEq + AllAuto);
    fields!(Leaders, Leaders { eligible: Vec<String>, refused: Vec<(String, Rejection)>, stale: bool });
    implements!(Leaders: Clone + Debug + Default + Eq + PartialEq + AllAuto);
    fields!(Verdict, Verdict::Allow { counted: bool });
    const _: fn(Rejection) -> Verdict = Verdict::Reject;
    const _: fn(Verdict) = |(Verdict::Allow { .. } | Verdict::Reject { .. })| ();
    const _: fn(&Verdict) -> Option<&Rejection> = Verdict::rejection;
    implements!(Verdict: Clone + Debug + Eq + PartialEq + AllAuto);
}

mod in_backoff {
    use super::*;
    use weir::backoff::{BackoffGuard, Bucket, BucketNameError, Failure, Readiness, StaleTables, Table};
    signature!(BackoffGuard::on_response, (a: &BackoffGuard, b: impl IntoIterator<Item = (Bucket, Failure, u32)>) -> StaleTables);
    signature!(BackoffGuard::readiness, (a: &BackoffGuard, b: impl IntoIterator<Item = (Bucket, bool)>) -> Readiness);
    signature!(BackoffGuard::ready, (a: &BackoffGuard, b: &Bucket) -> impl Future<Output = ()> + Send);
    const _: fn(&BackoffGuard, &Bucket) = BackoffGuard::ready_blocking;
    signature!(BackoffGuard::opening, (a: &BackoffGuard) -> impl Future<Output = ()> + Send + use<>);
    const _: fn(&BackoffGuard, &Bucket, Failure, u32) -> Duration = BackoffGuard::on_failure;
    const _: fn(&BackoffGuard, &Bucket, f32) -> Duration = BackoffGuard::on_pressure;
    const _: fn(&BackoffGuard, &Bucket) -> bool = BackoffGuard::is_gated;
    const _: fn(&BackoffGuard, &Bucket) -> Duration = BackoffGuard::remaining;
    const _: fn(&BackoffGuard) -> Option<Duration> = BackoffGuard::next_wake;
    implements!(BackoffGuard: Clone + Debug + Send + Sync + Unpin);
    signature!(Bucket::new, (a: impl Into<Table>, b: u32) -> Bucket);
    const _: fn(Bucket, i64) -> Bucket = Bucket::in_partition;
    const _: fn(&Bucket) -> &Table = Bucket::table;
    const _: fn(&Bucket) -> Option<i64> = Bucket::partition;
    const _: fn(&Bucket) -> Option<u32> = Bucket::index;
    implements!(Bucket: Clone + Debug + Display + Eq + FromStr<Err = BucketNameError> + Hash + Ord + PartialEq + PartialOrd + AllAuto);
    implements!(BucketNameError: Clone + Debug + Display + Eq + Error + PartialEq + AllAuto);
    const _: Failure = Failure::RETRIABLE;
    const _: Failure = Failure::LEADER_LOST;
    const _: fn(i32) -> Option<Failure> = Failure::from_code;
    const _: fn(&str) -> Option<Failure> = Failure::from_name;
    const _: fn(Failure) -> bool = Failure::is_retriable;
    const _: fn(Failure) -> bool = Failure::means_stale_metadata;
    implements!(Failure: Clone + Copy + Debug + Eq + From<ErrorCode> + PartialEq + AllAuto);
    fields!(Readiness, Readiness { ready: Vec<Bucket>, leaderless: HashSet<Table>, next_wake: Option<Duration> });
    implements!(Readiness: Clone + Debug + Default + Eq + PartialEq + AllAuto);
    const _: fn(&StaleTables) -> &HashSet<Table> = StaleTables::tables;
    implements!(StaleTables: Debug + Send + Sync + Unpin);
    const _: fn(i64) -> Table = Table::Id;
    const _: fn(Arc<str>) -> Table = Table::Name;
    implements!(Table: Clone + Debug + Display + Eq + From<i64> + Hash + Ord + PartialEq + PartialOrd + for<'a> From<&'a str> + AllAuto);
}

mod in_metadata {
    use super::*;
    use weir::metadata::{Commit, CommitError, Item, MetadataGuard, Verdict, Warning};
    signature!(Commit::atomic, (a: impl Into<String>, b: impl IntoIterator<Item = Item>) -> Commit);
    signature!(Commit::splittable, (a: impl Into<String>, b: impl IntoIterator<Item = Item>) -> Commit);
    signature!(Commit::named, (a: Commit, b: impl Into<String>) -> Commit);
    implements!(Commit: Clone + Debug + Eq + PartialEq + AllAuto);
    fields!(CommitError, CommitError::UnknownTarget { target: String });
    const _: &[CommitError] = &[CommitError::TooManyRuns, CommitError::NameTooLong, CommitError::Overflow];
    implements!(CommitError: Clone + Debug + Display + Eq + Error + PartialEq + AllAuto);
    const _: fn(u64, u64) -> Item = Item::new;
    const _: fn(Item, u64) -> Item = Item::times;
    implements!(Item: Clone + Copy + Debug + Eq + PartialEq + AllAuto);
    const _: fn(&MetadataGuard, &Commit) -> Result<Verdict, CommitError> = MetadataGuard::check;
    implements!(MetadataGuard: Clone + Debug + Send + Sync + Unpin);
    const _: fn(Warning) -> Verdict = Verdict::Warn;
    const _: fn(Vec<u64>) -> Verdict = Verdict::Split;
    const _: fn(Rejection) -> Verdict = Verdict::Reject;
    const _: &[Verdict] = &[Verdict::Allow];
    const _: fn(Verdict) = |(Verdict::Allow | Verdict::Warn { .. } | Verdict::Split { .. } | Verdict::Reject { .. })| ();
    const _: fn(&Verdict) -> Option<&Rejection> = Verdict::rejection;
    implements!(Verdict: Clone + Debug + Eq + PartialEq + AllAuto);
    const _: fn(&Warning) -> &str = Warning::message;
    const _: fn(&Warning) -> Option<Duration> = Warning::time_to_limit;
    implements!(Warning: Clone + Debug + Display + Eq + PartialEq + AllAuto);
}

mod in_retention {
    use super::*;
    use weir::retention::{ListError, Plan, RetentionGuard, Snapshot, SnapshotList};
    const _: fn(usize) -> ListError = ListError::TooManyEntries;
    const _: &[ListError] = &[ListError::BadName, ListError::NoBudget, ListError::Overflow];
    implements!(ListError: Clone + Debug + Display + Eq + Error + PartialEq + AllAuto);
    const _: fn(&Plan) -> &[usize] = Plan::dropped;
    const _: fn(&Plan, usize) -> bool = Plan::drops;
    const _: fn(&Plan) -> &[usize] = Plan::protected;
    const _: fn(&Plan) -> usize = Plan::overruled;
    const _: fn(&Plan) -> u64 = Plan::bytes_after;
    const _: fn(&Plan) -> &str = Plan::reason;
    const _: fn(&Plan) -> bool = Plan::is_fault;
    implements!(Plan: Clone + Debug + Eq + PartialEq + AllAuto);
    const _: fn(&RetentionGuard, &SnapshotList) -> Result<Plan, ListError> = RetentionGuard::plan;
    implements!(RetentionGuard: Clone + Debug + Send + Sync + Unpin);
    const _: fn(i64, u64) -> Snapshot = Snapshot::new;
    const _: fn(Snapshot, bool) -> Snapshot = Snapshot::readable;
    const _: fn(Snapshot, bool) -> Snapshot = Snapshot::pinned;
    signature!(Snapshot::unix_ms, (a: Snapshot, b: impl Into<Option<u64>>) -> Snapshot);
    implements!(Snapshot: Clone + Debug + PartialEq + AllAuto);
    const _: usize = SnapshotList::MAX_ENTRIES;
    const _: usize = SnapshotList::MAX_NAME_BYTES;
    signature!(SnapshotList::new, (a: impl Into<String>, b: impl Into<String>, c: u64) -> SnapshotList);
    const _: fn(SnapshotList, u64) -> SnapshotList = SnapshotList::overhead_bytes;
    implements!(SnapshotList: Clone + Debug + Extend<Snapshot> + PartialEq + AllAuto);
}

mod in_write {
    use super::*;
    use weir::write::{Paced, UnknownClassError, Verdict, WriteGate};
    fn paced<W>() {
        let _: fn(W, WriteGate) -> Paced<W> = Paced::new;
        let _: fn(&Paced<W>) -> &WriteGate = Paced::gate;
        let _: fn(&Paced<W>) -> &W = Paced::get_ref;
        let _: fn(&mut Paced<W>) -> &mut W = Paced::get_mut;
        let _: fn(Paced<W>) -> W = Paced::into_inner;
    }
    signature!(identity, (a: Paced<impl Send>) -> impl Send);
    signature!(identity, (a: Paced<impl Sync>) -> impl Sync);
    signature!(identity, (a: Paced<impl Unpin>) -> impl Unpin);
    signature!(identity, (a: Paced<impl Write>) -> impl Write);
    signature!(identity, (a: Paced<impl AsyncWrite + Unpin>) -> impl AsyncWrite);
    signature!(identity, (a: Paced<impl Debug>) -> impl Debug);
    implements!(UnknownClassError: Clone + Debug + Display + Error + AllAuto);
    const _: fn(u64) -> Verdict = |bytes_per_second| Verdict::Throttle { bytes_per_second };
    const _: &[Verdict] = &[Verdict::Allow, Verdict::Reject];
    const _: fn(Verdict) = |(Verdict::Allow | Verdict::Throttle { .. } | Verdict::Reject)| ();
    implements!(Verdict: Clone + Copy + Debug + Eq + Hash + PartialEq + AllAuto);
    const _: fn(&WriteGate) -> Verdict = WriteGate::check;
    const _: fn(&WriteGate) -> Option<Rejection> = WriteGate::rejection;
    signature!(WriteGate::changed, (a: &WriteGate, b: Verdict) -> impl Future<Output = Verdict> + Send);
    const _: fn(&WriteGate, Verdict, Duration) -> Verdict = WriteGate::changed_blocking;
    const _: fn(&WriteGate) -> &str = WriteGate::class;
    signature!(WriteGate::pace, (a: &WriteGate, b: u64) -> impl Future<Output = Result<(), Rejection>> + Send);
    const _: fn(&WriteGate, u64) -> Result<(), Rejection> = WriteGate::pace_blocking;
    implements!(WriteGate: Clone + Debug + Send + Sync + Unpin);
}
