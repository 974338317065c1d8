//! Lets a guard keep its host alive.

use std::any::Any;
use std::sync::Arc;

/// Keeps a host running for as long as an embedder holds one of its guards, which would otherwise
/// freeze at its last verdict or policy. The host's own copies have none.
#[derive(Clone, Debug, Default)]
pub struct HostRef {
    _host: Option<Arc<dyn Any + Send + Sync>>,
}

impl HostRef {
    /// A reference that keeps `host` alive.
    pub fn to(host: &Arc<impl Any + Send + Sync>) -> Self {
        Self { _host: Some(Arc::clone(host) as _) }
    }
}
