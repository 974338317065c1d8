//! A module outside any host, for `weir policy check`, `eval` and `test`. It goes through the same
//! sandbox and the same validation as one that serves.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use weir_base::settings::{Settings, SettingsError};
use weir_base::state::read_bounded;
use weir_base::text;

use super::chain::FallbackChain;
use super::code::Code;
use super::compiler;
use super::generation::{Generation, Trials, ValidationError};
use super::published::Published;
use crate::call::{CallContext, Readings, Requests};
use crate::decision::{Decision, DecisionKind, WIT_VERSION, with_decision};
use crate::sandbox::{Digest, MAX_MODULE_BYTES, Module};

/// A compiled module.
#[derive(Clone)]
pub struct PolicyModule(pub(super) Arc<Code>);

/// Why a module cannot be used, or an input cannot be given to it.
#[derive(Debug, thiserror::Error)]
pub enum OfflineError {
    /// The host would refuse the module.
    #[error("{0}")]
    Invalid(String),
    /// The module, or the built-in policy behind it, refuses the settings.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The JSON is not an input of this decision.
    #[error("not an input of `{0}`: {1}")]
    Input(DecisionKind, String),
}

/// A validated module with its settings.
pub struct OfflineRunner {
    /// What the validation found.
    pub report: ValidationReport,
    eval: Box<Eval>,
}

type Eval = dyn Fn(&str, Readings) -> Result<Evaluation, OfflineError>;

/// What a module used on the host's sample inputs.
#[derive(Clone, Debug, Serialize)]
pub struct ValidationReport {
    /// The decision that it was validated for.
    pub decision: DecisionKind,
    /// The most fuel that one call used.
    pub fuel: u64,
    /// The fuel limit of a call with a small input.
    pub fuel_limit: u64,
    /// The most processor time that one call took, in microseconds.
    pub time_us: u128,
    /// The time limit of a call with a small input.
    pub time_limit_us: u128,
    /// Why a call would count as a fault, although it was answered.
    pub overrun: Option<String>,
    /// Its memories and tables after the calls.
    pub memory_bytes: usize,
    /// The limit on `memory_bytes`.
    pub memory_limit: usize,
    /// Its warnings about the settings, and the keys that it does not read.
    pub warnings: Vec<String>,
}

/// The result of one call.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The module's answer, or the built-in's if it deferred. None after a fault.
    pub answer: Option<Value>,
    /// Whether the module deferred.
    pub deferred: bool,
    /// The facts and the writers that it read.
    pub read: Readings,
    /// What it asked for, and the built-in too if it deferred.
    pub requests: Requests,
    /// Why the call failed.
    pub fault: Option<String>,
    /// The fuel that the module's call used. 0 after a fault.
    pub fuel: u64,
}

/// The SHA-256 of a module's file, in hexadecimal, as status shows it.
pub fn sha256(module: &[u8]) -> String {
    Digest::of(module).to_string()
}

impl PolicyModule {
    /// Reads and compiles a file, within the limits that `settings` give the compiler.
    pub fn read(path: &Path, settings: &Settings) -> Result<Self, OfflineError> {
        let invalid = |why: String| {
            OfflineError::Invalid(text::printable(&format!("`{}`: {why}", path.display()), 2048))
        };
        let bytes =
            read_bounded(path, MAX_MODULE_BYTES).map_err(|error| invalid(error.to_string()))?;
        let code = Code::file(bytes);
        code.finish(compiler::compile_now(&code.bytes, settings));
        code.module().map_err(|error| invalid(error.to_string()))?;
        Ok(Self(code))
    }

    /// A built-in policy.
    pub fn builtin(kind: DecisionKind) -> Self {
        Self(Code::builtin(kind))
    }

    /// The SHA-256 of the module's file, in hexadecimal.
    pub fn sha256(&self) -> String {
        self.0.digest.to_string()
    }

    /// The module as a store holds it.
    pub fn to_published(&self) -> Published {
        Published::of_code(&self.0)
    }

    /// The version of `weir:policy` that it was built against.
    pub fn wit_version(&self) -> Option<String> {
        self.0.module().ok().and_then(Module::wit_version)
    }

    /// The size of the module's file.
    pub fn bytes(&self) -> usize {
        self.0.bytes.len()
    }

    /// The decisions that it exports. Never empty.
    pub fn decisions(&self) -> Result<Vec<DecisionKind>, OfflineError> {
        let module = self.0.module().map_err(|error| OfflineError::Invalid(error.to_string()))?;
        match module.decisions() {
            decisions if decisions.is_empty() => Err(OfflineError::Invalid(format!(
                "it exports no decision of weir:policy@{WIT_VERSION}, but [{}]: build it \
                 with `weir policy build`",
                module.exports().join(", ")
            ))),
            decisions => Ok(decisions),
        }
    }

    /// Validates it for one decision, exactly as a running host would.
    pub fn validate(
        &self,
        kind: DecisionKind,
        settings: &Settings,
    ) -> Result<OfflineRunner, OfflineError> {
        with_decision!(kind, D => Ok(OfflineRunner::new(self.chain::<D>(settings)?, settings)))
    }

    pub(super) fn chain<D: Decision>(
        &self,
        settings: &Settings,
    ) -> Result<FallbackChain<D>, OfflineError> {
        let builtin = Generation::builtin(settings)?;
        let serving =
            Generation::validate(&self.0, &builtin.settings).map_err(|error| match error {
                ValidationError::Settings(_) => {
                    OfflineError::Settings(error.into_settings_error::<D>(settings))
                }
                other => OfflineError::Invalid(other.to_string()),
            })?;
        Ok(FallbackChain::new(0, serving, None, builtin))
    }
}

impl OfflineRunner {
    fn new<D: Decision>(chain: FallbackChain<D>, settings: &Settings) -> Self {
        let Trials { usage, time, overrun } = &chain.serving.trials;
        let limits = chain.serving.limits;
        let report = ValidationReport {
            decision: D::KIND,
            fuel: usage.fuel,
            fuel_limit: limits.fuel(0),
            time_us: time.as_micros(),
            time_limit_us: limits.time(0).as_micros(),
            overrun: overrun.as_ref().map(ToString::to_string),
            memory_bytes: usage.memory_bytes,
            memory_limit: limits.memory_bytes,
            warnings: chain.warnings(settings),
        };
        let eval = move |json: &str, given: Readings| {
            let json = &mut serde_json::Deserializer::from_str(json);
            let input = serde_path_to_error::deserialize(json).map_err(|error| {
                // The path names the place. The line would be wrong for an input among cases.
                let error = error.to_string();
                let why = error.rsplit_once(" at line ").map_or(&*error, |(why, _)| why);
                OfflineError::Input(D::KIND, text::printable(why, 1024))
            })?;
            Ok(evaluate(&chain, &input, given.into()))
        };
        Self { report, eval: Box::new(eval) }
    }

    /// Answers one input, given as JSON. Fields that it leaves out are zero, empty or none.
    pub fn eval(&self, json: &str, given: Readings) -> Result<Evaluation, OfflineError> {
        (self.eval)(json, given)
    }
}

/// Unlike a host, it does not fall back on a fault: an author wants to see it.
fn evaluate<D: Decision>(
    chain: &FallbackChain<D>,
    input: &D::Input,
    mut context: CallContext,
) -> Evaluation {
    let (answer, deferred, fuel) = match chain.serving.call_measured(input, &mut context) {
        Ok((None, usage)) => (chain.builtin.call(input, &mut context), true, usage.fuel),
        Ok((answer, usage)) => (Ok(answer), false, usage.fuel),
        Err(fault) => (Err(fault), false, 0),
    };
    Evaluation {
        fault: answer.as_ref().err().map(ToString::to_string),
        answer: answer.ok().flatten().and_then(|answer| serde_json::to_value(answer).ok()),
        deferred,
        read: context.read,
        requests: context.requests,
        fuel,
    }
}
