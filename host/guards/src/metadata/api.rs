//! Keeps commits under their target's hard limits on records and bytes.
//!
//! A commit that fits passes. One that does not is split into batches if it may be, and is refused
//! whole if it is atomic. A policy decides, but nothing over a hard limit passes.
//!
//! ```
//! use weir::metadata::{Commit, Item, Verdict};
//!
//! # let dir = tempfile::tempdir()?;
//! let host = weir::Host::builder().data_dir(dir.path()).build()?;
//! let upload = Commit::splittable("kraft", [Item::new(2, 90).times(19_266)]);
//! let Verdict::Split(batches) = host.metadata().check(&upload)? else { panic!("it cannot fit") };
//! assert_eq!(batches, [5000, 5000, 5000, 4266]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use super::{Commit, CommitError, Item, MetadataGuard, Verdict, Warning};
