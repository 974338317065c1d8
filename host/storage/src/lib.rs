//! Files on a disk or in an object store, behind one blocking interface.
//!
//! Every call may wait for as long as its storage does, so it belongs on a thread that nothing else
//! needs. The feature `object-store` adds S3, Google Cloud Storage and Azure.

mod backend;
mod local;
mod location;
#[cfg(feature = "object-store")]
mod object;
pub mod requests;

pub use self::backend::{Cursor, Entry, Page, Reader, Writer};
pub use self::location::Location;
