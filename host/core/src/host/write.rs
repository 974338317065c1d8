//! Wires up the `write` decision.

use super::{Context, Host, StartError};
use crate::decision::write::Write;
use crate::guard::write::{UnknownClassError, WriteGate};
use crate::service::sampler::Sampler;

pub(super) struct Part {
    _sampler: Option<Sampler>,
}

impl Part {
    pub(super) fn start(context: &Context) -> Result<Self, StartError> {
        context.policies.get::<Write>().warm().map_err(StartError::new)?;
        let dirs = context.settings.current().data_dirs();
        if dirs.is_empty() {
            return Ok(Self { _sampler: None });
        }
        Ok(Self {
            _sampler: Some(Sampler::start(&dirs, &context.write).map_err(StartError::no_thread)?),
        })
    }
}

impl Host {
    /// The gate for `client`, `replication`, or a class that `weir.write.classes` names. On a host
    /// with no data folder every gate allows.
    pub fn write_gate(&self, class: &str) -> Result<WriteGate, UnknownClassError> {
        Ok(self.context().write.gate(class)?.tethered(self.tether()))
    }
}
