//! A compiled policy module.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use wasmtime::component::{Component, InstancePre};
use wasmtime::{Config, Engine, OutOfMemory};
use weir_base::text;

use super::error::LoadError;
use super::guest::Guest;
use super::imports::{self, Uses};
use super::limits::{MAX_MODULE_BYTES, MAX_STACK_BYTES};
use super::output::LogBudget;
use super::wrap;
use crate::decision::{DecisionKind, WIT_VERSION};

/// Compiled and linked, ready to be instantiated.
pub(crate) struct Module {
    pub(super) linked: InstancePre<Guest>,
    pub(super) uses: Uses,
    pub(super) log_budget: Arc<LogBudget>,
}

impl Module {
    pub(crate) fn compile(bytes: &[u8]) -> Result<Self, LoadError> {
        if bytes.is_empty() {
            return Err(LoadError::Empty);
        }
        if bytes.len() > MAX_MODULE_BYTES {
            return Err(LoadError::TooLarge);
        }
        let engine = ENGINE.as_ref().map_err(Clone::clone)?;
        // The compiler has bugs too, and a file must not be able to end the thread that compiles.
        let compile = std::panic::AssertUnwindSafe(|| {
            Component::from_binary(engine, &wrap::into_component(bytes)?).map_err(|error| {
                if error.is::<OutOfMemory>() || error.root_cause().is::<Errno>() {
                    LoadError::Engine(format!("{error:#}"))
                } else if error.root_cause().to_string().contains("component model async") {
                    LoadError::Async
                } else {
                    LoadError::malformed(error.root_cause())
                }
            })
        });
        let component = std::panic::catch_unwind(compile)
            .unwrap_or_else(|_| Err(LoadError::malformed("the compiler failed on it")))?;
        Self::linked(&component)
    }

    /// Its machine code: what Wasmtime's `serialize` gives, without the copy, which for a policy in
    /// Python would be a third of the host's memory.
    #[expect(unsafe_code, reason = "Wasmtime gives the image only as addresses")]
    pub(crate) fn machine_code(&self) -> &[u8] {
        let image = self.linked.component().image_range();
        // SAFETY: the range is that of a slice which the component owns and never changes.
        unsafe { std::slice::from_raw_parts(image.start, image.end.addr() - image.start.addr()) }
    }

    /// Fails for the code of another processor, or of another version of the engine.
    ///
    /// # Safety
    ///
    /// `compiled` must be what [`Self::machine_code`] gave, unchanged. It runs with no further check.
    #[expect(unsafe_code, reason = "machine code cannot be validated")]
    pub(crate) unsafe fn deserialize(compiled: &[u8]) -> Result<Self, LoadError> {
        let engine = ENGINE.as_ref().map_err(Clone::clone)?;
        // SAFETY: the caller's promise is the one that Wasmtime asks for.
        let component = unsafe { Component::deserialize(engine, compiled) };
        Self::linked(&component.map_err(|error| LoadError::Engine(format!("{error:#}")))?)
    }

    fn linked(component: &Component) -> Result<Self, LoadError> {
        // The image of its memory holds a descriptor, and guarding must go on when none is left.
        component
            .initialize_copy_on_write_image()
            .map_err(|error| LoadError::Engine(format!("{error:#}")))?;
        let (linked, uses) = imports::link(component)
            .map_err(|error| LoadError::Imports(text::printable(&format!("{error:#}"), 300)))?;
        Ok(Self { linked, uses, log_budget: Arc::default() })
    }

    /// The decisions that it exports, in a version that this host speaks.
    pub(crate) fn decisions(&self) -> Vec<DecisionKind> {
        let component = self.linked.component();
        let exported =
            |kind: &_| component.get_export_index(None, interface(*kind).as_str()).is_some();
        DecisionKind::ALL.iter().copied().filter(exported).collect()
    }

    /// The names of all that it exports, safe to print.
    pub(crate) fn exports(&self) -> Vec<String> {
        let ty = self.linked.component().component_type();
        let first = ty.exports(self.linked.engine()).take(8);
        first.map(|(name, _)| text::printable(name, 80)).collect()
    }

    /// The version of `weir:policy` that it was built against, safe to print.
    pub(crate) fn wit_version(&self) -> Option<String> {
        let ty = self.linked.component().component_type();
        let mut names = ty.exports(self.linked.engine()).map(|(name, _)| name);
        let (_, version) = names.find(|name| name.starts_with("weir:policy/"))?.split_once('@')?;
        Some(text::printable(version, 80))
    }

    pub(crate) fn reads_facts(&self) -> bool {
        self.uses.facts
    }

    pub(crate) fn log_lines_dropped(&self) -> u64 {
        self.log_budget.dropped.load(Ordering::Relaxed)
    }
}

static ENGINE: LazyLock<Result<Engine, LoadError>> = LazyLock::new(|| {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .max_wasm_stack(MAX_STACK_BYTES)
        // A logged decision must replay to the same answer on any machine.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Otherwise each data segment becomes code, and Go's 30,000 take a gigabyte to compile.
        .memory_init_cow(true)
        .native_unwind_info(false)
        .generate_address_map(false);
    Engine::new(&config).map_err(|error| LoadError::Engine(format!("{error:#}")))
});

/// The full name of a decision's interface.
pub(super) fn interface(kind: DecisionKind) -> String {
    format!("weir:policy/{kind}@{WIT_VERSION}")
}

/// The SHA-256 of a module's file, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest(String);

impl Digest {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let digest = <Sha256 as sha2::Digest>::digest(bytes);
        Self(digest.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Enough to tell modules apart in a log line.
    pub(crate) fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }
}

/// A stored digest becomes a file name, so it is checked.
impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let valid = hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then_some(Self(hex)).ok_or("not a SHA-256 digest")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
