//! Files on a disk or in an object store, behind one blocking interface.
//!
//! Every call may wait for as long as its storage does, so it belongs on a thread that nothing else
//! needs. The feature `object-store` adds S3, Google Cloud Storage and Azure, and downloads
//! over HTTPS.

mod backend;
mod local;
mod location;
#[cfg(feature = "object-store")]
mod object;
pub mod requests;

pub use self::backend::{Cursor, Entry, Page, Reader, Writer};
pub use self::location::Location;
#[cfg(feature = "object-store")]
pub use self::object::download;

/// Without the feature `object-store` there is no HTTPS client.
#[cfg(not(feature = "object-store"))]
pub fn download(_url: &str, _limit: u64) -> std::io::Result<Vec<u8>> {
    Err(std::io::Error::other("HTTPS needs a build with the feature `object-store`"))
}
