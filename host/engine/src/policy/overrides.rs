//! An operator's choice of a module, which wins over the policy file and the fleet's store.

use std::sync::Arc;

use weir_base::audit::Author;
use weir_base::text::quoted;

use super::chain::FallbackChain;
use super::code::Source;
use super::file::FileState;
use super::folder::SHADOW_FILE;
use super::generation::Generation;
use super::slot::PolicySlot;
use super::status::OverrideKind;
use super::swap::{NextChain, Reason};
use crate::decision::{Decision, DecisionKind};

/// What an operator can do to one host's policy.
#[derive(Clone, Debug)]
pub enum OperatorStep {
    /// Put the shadow in service.
    Promote,
    /// Go back by one module.
    RollBack,
    /// Go back to the module whose hash starts with this, or to `builtin`, unless it serves.
    RollBackTo(String),
    /// End a promotion or a rollback.
    Reset,
}

/// Why a promotion or a rollback did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RolloutError {
    /// There is no working shadow.
    #[error(
        "there is no working shadow to promote: put `{0}.shadow.wasm` in the policy folder, and \
         see `weir status`"
    )]
    NoShadow(DecisionKind),
    /// The shadow that has been compared is no longer the one in the file.
    #[error(
        "`{0}.shadow.wasm` has only just changed: check its results in `weir status`, then \
         promote it"
    )]
    ShadowChanged(DecisionKind),
    /// The built-in serves, and nothing served before it.
    #[error("the built-in `{0}` policy serves, and there is no earlier module to go back to")]
    NoPrevious(DecisionKind),
    /// The module failed validation.
    #[error("the module failed validation: {0}")]
    Invalid(String),
    /// The module to go back to is neither the previous one nor the built-in.
    #[error("this host has no module {typed}: choose {known}")]
    UnknownModule {
        /// What was asked for.
        typed: String,
        /// The modules that it has.
        known: String,
    },
}

/// Whether a person means this module by `typed`: its hash, or at least the first 6 digits.
pub fn is_named_by(sha256: &str, typed: &str) -> bool {
    typed.len() >= 6 && sha256.starts_with(&typed.to_ascii_lowercase())
}

/// Whether a person means the built-in policy by `typed`.
pub fn is_builtin_name(typed: &str) -> bool {
    matches!(typed, "builtin" | "built-in")
}

impl<D: Decision> PolicySlot<D> {
    pub(super) fn operate(&self, step: &OperatorStep, author: &Author) -> Result<(), RolloutError> {
        let reason = |kind| Reason::Operator(kind, author.clone());
        match step {
            OperatorStep::Promote => self.promote(&reason(Some(OverrideKind::Promoted))),
            OperatorStep::RollBack => self.roll_back(&reason(Some(OverrideKind::RolledBack))),
            OperatorStep::RollBackTo(typed) => {
                self.roll_back_to(typed, &reason(Some(OverrideKind::RolledBack)))
            }
            OperatorStep::Reset => {
                self.reset(&reason(None));
                Ok(())
            }
        }
    }

    fn promote(&self, reason: &Reason) -> Result<(), RolloutError> {
        if !self.shadow.has_file() {
            return Err(RolloutError::NoShadow(D::KIND));
        }
        if self.shadow.is_compiling() {
            return Err(RolloutError::ShadowChanged(D::KIND));
        }
        let bundle = self.shadow.bundle().ok_or(RolloutError::NoShadow(D::KIND))?;
        let found = self.context.folder.read(D::KIND, SHADOW_FILE);
        if !matches!(found, FileState::Present(content) if content.id() == bundle.id()) {
            return Err(RolloutError::ShadowChanged(D::KIND));
        }
        self.swap(|current| NextChain::validated(current, &bundle, reason.clone()))
            .map_err(|error| RolloutError::Invalid(error.to_string()))
    }

    fn roll_back(&self, reason: &Reason) -> Result<(), RolloutError> {
        self.swap(|current| {
            let next = NextChain::reverted(current, reason.clone());
            let sources = [current.serving.code.source, next.serving.code.source];
            // An operator can accept the built-in that the host has fallen back on.
            let in_force = self.control.lock().manifest.override_.as_ref().map(|it| it.kind);
            if sources == [Source::Builtin; 2] && in_force != Some(OverrideKind::Faulting) {
                return Err(RolloutError::NoPrevious(D::KIND));
            }
            Ok(next)
        })
    }

    fn roll_back_to(&self, typed: &str, reason: &Reason) -> Result<(), RolloutError> {
        let is_meant = |module: &Generation<D>| {
            is_named_by(&module.code.digest.to_string(), typed)
                || (module.code.source == Source::Builtin && is_builtin_name(typed))
        };
        let swapped = self.swap(|current| {
            let reverted = NextChain::reverted(current, reason.clone());
            if is_meant(&current.serving) {
                Err(None)
            } else if is_meant(&reverted.serving) {
                Ok(reverted)
            } else if is_meant(&current.builtin) {
                Ok(NextChain { serving: Arc::clone(&current.builtin), ..reverted })
            } else {
                Err(Some(unknown_module(typed, current)))
            }
        });
        swapped.or_else(|error| error.map_or(Ok(()), Err))
    }

    /// The modules stay for the moment. The next poll compares them with the file and the store.
    fn reset(&self, reason: &Reason) {
        let _ = self.swap(|current| {
            self.control.lock().manifest.override_.as_ref().ok_or(())?;
            Ok::<_, ()>(NextChain {
                serving: Arc::clone(&current.serving),
                previous: current.previous.clone(),
                builtin: Arc::clone(&current.builtin),
                reason: reason.clone(),
            })
        });
        self.context.reload_signal.notify();
    }
}

fn unknown_module<D: Decision>(typed: &str, chain: &FallbackChain<D>) -> RolloutError {
    let files = chain.modules().filter(|it| it.code.source == Source::File && !it.is_quarantined());
    let names: Vec<_> = files.map(|it| it.code.digest.short()).chain(["builtin"]).collect();
    RolloutError::UnknownModule {
        typed: quoted(typed),
        known: format!("`{}`", names.join("` or `")),
    }
}
