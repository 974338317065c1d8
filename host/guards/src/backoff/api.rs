//! Makes refused writers wait, for as long as the `backoff` policy says.
//!
//! Report each failed write and pressure signal to the [`BackoffGuard`], and ask it before each
//! send. A client needs no data folder and no async runtime:
//!
//! ```
//! use weir::backoff::{Bucket, Failure};
//!
//! let host = weir::Host::builder().set("client.writer.retry-backoff", "5ms").build()?;
//! let (backoff, bucket) = (host.backoff(), Bucket::new(7, 0));
//! let mut replies = [Err(Failure::RETRIABLE), Err(Failure::RETRIABLE), Ok(())].into_iter();
//! let mut send = || replies.next().unwrap();
//!
//! for attempt in 0.. {
//!     backoff.ready_blocking(&bucket);
//!     match send() {
//!         Ok(()) => break,
//!         Err(failure) if failure.is_retriable() => backoff.on_failure(&bucket, failure, attempt),
//!         Err(failure) => panic!("refused for good: {failure:?}"),
//!     };
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use super::{BackoffGuard, Bucket, BucketNameError, Failure, Readiness, StaleTables, Table};
