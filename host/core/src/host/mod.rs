//! Builds the parts, and is what an embedder holds.

pub(crate) mod admission;
pub(crate) mod backoff;
mod builder;
mod context;
#[cfg(feature = "zookeeper")]
mod ensemble;
pub(crate) mod flink;
pub(crate) mod metadata;
pub(crate) mod page;
pub(crate) mod proxy;
pub(crate) mod retention;
pub(crate) mod status;
mod write;

use std::fmt;
use std::sync::Arc;

pub use builder::{HostBuilder, StartError};
pub(crate) use context::Context;

use crate::guard::Tether;

/// A running Weir: it samples the disks, follows its settings and policies, and hands out the five
/// guards.
///
/// It runs on threads of its own and needs no async runtime from its caller. Clones share one host,
/// which stops when the last of them, and of the guards and gates taken from them, is gone.
///
/// ```
/// let host = weir::Host::builder().data_dir(".").set("server.data-disk.write-limit-ratio", "1.0").build()?;
/// assert!(host.write_gate("client")?.rejection().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Host {
    pub(crate) parts: Arc<Parts>,
}

/// They are dropped in this order: first what takes requests, last what the others stand on.
pub(crate) struct Parts {
    pub(crate) proxy: proxy::Part,
    pub(crate) flink: flink::Part,
    pub(crate) retention: retention::Part,
    pub(crate) admission: admission::Part,
    pub(crate) backoff: backoff::Part,
    pub(crate) metadata: metadata::Part,
    pub(crate) page: page::Part,
    _write: write::Part,
    context: Context,
}

impl Host {
    /// Starts to describe a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    fn start(context: Context, sidecar: bool) -> Result<Self, StartError> {
        // First, because a remembered layer that was left out along with another gets a try of its
        // own here, and the first sample should have it.
        let admission = admission::Part::start(&context, sidecar)?;
        let write = write::Part::start(&context)?;
        let page = page::Part::start(&context, &admission)?;
        // The disks are guarded by now, so the other built-in policies do not delay that.
        crate::policy::compile_builtins();
        let metadata = metadata::Part::start(&context)?;
        let parts = Parts {
            backoff: backoff::Part::start(&context)?,
            admission,
            retention: retention::Part::start(&context)?,
            flink: flink::Part::start(&context, &metadata)?,
            proxy: proxy::Part::start(&context, &metadata)?,
            metadata,
            page,
            _write: write,
            context,
        };
        Ok(Self { parts: Arc::new(parts) })
    }

    fn tether(&self) -> Tether {
        Tether::to(&self.parts)
    }

    pub(crate) fn context(&self) -> &Context {
        &self.parts.context
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}
