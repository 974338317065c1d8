//! Stops a cluster from taking on more KV buckets than its memory can hold.
//!
//! ```
//! use weir::admission::Kind;
//!
//! let host = weir::Host::builder()
//!     .set("kv.leader-replica.memory-reserved", "8mb")
//!     .set("tablet-server.advertised-resource.memory-size", "1gb")
//!     .build()?;
//! let admission = host.admission();
//! assert!(admission.admit_blocking("shop.orders", Kind::Kv, 128)?.rejection().is_none());
//!
//! let full = admission.admit_blocking("shop.carts", Kind::Kv, 1)?;
//! assert_eq!(full.rejection().map(|rejection| rejection.error().code()), Some(71));
//!
//! assert!(admission.release_blocking("shop.orders")?);
//! assert!(admission.admit_blocking("shop.carts", Kind::Kv, 1)?.rejection().is_none());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use super::{AdmissionError, AdmissionGuard, Kind, Leaders, Verdict};
