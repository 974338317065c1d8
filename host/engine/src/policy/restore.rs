//! Brings back the modules of the last run.
//!
//! Each is *pending* until it has been compiled and validated, which is at once if its machine code
//! was kept. Meanwhile the manifest still names it, and the decision's fallback answers. One that
//! passes a limit of the compiler stays pending, so that raising the limit brings it back.

use std::convert::Infallible;
use std::sync::Arc;

use weir_base::clock;
use weir_base::settings::SettingsError;
use weir_base::state::PendingWrite;

use super::chain::FallbackChain;
use super::compiler::Urgency;
use super::context::PolicyContext;
use super::generation::{Generation, ValidationError};
use super::manifest::{self, PolicyManifest};
use super::published::{Bundle, OwnSettings};
use super::slot::{Control, PolicySlot};
use super::swap::{NextChain, Reason};
use crate::decision::Decision;
use crate::sandbox::Digest;

impl<D: Decision> PolicySlot<D> {
    /// Writes nothing, and waits for no compiler.
    pub(super) fn restore(context: &Arc<PolicyContext>) -> Result<Self, SettingsError> {
        let builtin = Generation::builtin(&context.settings.load())?;
        let mut manifest = PolicyManifest::load(&context.state, D::KIND);
        // A host that has only ever had the built-in has nothing worth a write.
        let saved = (manifest == PolicyManifest::default()).then(PendingWrite::default);
        let pending = |digest: &Option<Digest>, own: &OwnSettings, urgency| {
            let code = manifest::load_module(&context.state, D::KIND, digest.as_ref()?);
            let bundle = Bundle { code: context.compiler.submit(code, urgency), own: own.clone() };
            Some(Generation::pending(bundle, &builtin.settings))
        };
        let serving = pending(&manifest.serving, &manifest.serving_settings, Urgency::ToServe);
        let previous =
            pending(&manifest.previous, &manifest.previous_settings, Urgency::Background);
        let serving = serving.unwrap_or_else(|| Arc::clone(&builtin));
        manifest.advance(&serving.bundle(), "Weir started", clock::wall());

        let chain = FallbackChain::new(manifest.generation, serving, previous, builtin);
        Ok(Self::new(context, chain, Control { manifest, saved, ..Control::default() }))
    }

    /// Validates each pending module that the compiler is done with.
    pub(super) fn resolve_pending(&self) {
        if self.chain.load().modules().any(|module| module.is_due()) {
            let Ok(()) = self.swap::<Infallible>(|current| Ok(self.resolved(current)));
        }
    }

    fn resolved(&self, current: &FallbackChain<D>) -> NextChain<D> {
        let builtin = Arc::clone(&current.builtin);
        let previous =
            current.previous.as_ref().and_then(|previous| resolve(previous, &builtin).ok());
        let why = match resolve(&current.serving, &builtin) {
            Ok(serving) => {
                return NextChain { serving, previous, builtin, reason: Reason::Compiled };
            }
            Err(why) => why,
        };
        let reason = Reason::Unusable(why);
        // Serve the previous module, as after faults. The policy file may hold a module that was
        // rolled back, which must not return.
        if self.control.lock().manifest.override_.is_some() {
            let serving = previous.unwrap_or_else(|| Arc::clone(&builtin));
            return NextChain { serving, previous: None, builtin, reason };
        }
        NextChain { serving: Arc::clone(&builtin), previous, builtin, reason }
    }
}

fn resolve<D: Decision>(
    module: &Arc<Generation<D>>,
    builtin: &Generation<D>,
) -> Result<Arc<Generation<D>>, String> {
    module.resolve(&builtin.settings).map_err(|error: ValidationError| {
        let why = format!("module {} served before, but {error}", module.code.digest.short());
        tracing::warn!(decision = D::KIND.name(), "{why}");
        why
    })
}
