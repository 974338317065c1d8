//! A module's bytes, their hash and their compiled form.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::thread;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::published::{OwnSettings, offer_id};
use crate::decision::DecisionKind;
use crate::sandbox::{Digest, LoadError, Module};

/// Where a module comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "PolicySource"))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// It is embedded in Weir.
    Builtin,
    /// It was read from the policy folder, or from the fleet's store.
    File,
}

/// A file's bytes with their hash. Clones share the bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Content {
    pub(super) digest: Digest,
    pub(super) bytes: Arc<Vec<u8>>,
    pub(super) own: OwnSettings,
}

impl Content {
    pub(super) fn id(&self) -> Digest {
        offer_id(&self.digest, &self.own)
    }
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        Self { digest: Digest::of(&bytes), bytes: Arc::new(bytes), own: None }
    }
}

/// The bytes that were hashed are the bytes that are compiled and kept: a file is read only once.
pub(super) struct Code {
    pub(super) source: Source,
    pub(super) digest: Digest,
    pub(super) bytes: Arc<Vec<u8>>,
    module: OnceLock<Result<Module, LoadError>>,
    /// The limit of the compiler that it passed. Unlike an error, it ends when the limits change.
    pub(super) refusal: Mutex<Option<String>>,
    /// Whether its compiled form has been read from the state folder, or written to it.
    pub(super) was_cached: AtomicBool,
}

impl Code {
    /// It is compiled when first needed, once in a process.
    pub(super) fn builtin(kind: DecisionKind) -> Arc<Self> {
        static BUILTINS: Mutex<BTreeMap<DecisionKind, Arc<Code>>> = Mutex::new(BTreeMap::new());
        let new = || Arc::new(Self::new(Source::Builtin, kind.builtin().to_vec().into()));
        Arc::clone(BUILTINS.lock().entry(kind).or_insert_with(new))
    }

    /// It is compiling until [`Self::finish`] is called.
    pub(super) fn file(content: impl Into<Content>) -> Arc<Self> {
        Arc::new(Self::new(Source::File, content.into()))
    }

    /// Stands for a module whose bytes are gone.
    pub(super) fn lost(digest: Digest, why: String) -> Arc<Self> {
        let module = Err(LoadError::Reported(why)).into();
        Arc::new(Self {
            module,
            ..Self::new(Source::File, Content { digest, bytes: Arc::default(), own: None })
        })
    }

    fn new(source: Source, Content { digest, bytes, .. }: Content) -> Self {
        Self {
            source,
            digest,
            bytes,
            module: OnceLock::new(),
            refusal: Mutex::default(),
            was_cached: AtomicBool::new(false),
        }
    }

    pub(super) fn finish(&self, compiled: Result<Module, LoadError>) {
        self.module.get_or_init(|| compiled);
    }

    /// Whether it has been compiled, or has failed to.
    pub(super) fn is_finished(&self) -> bool {
        self.module.get().is_some()
    }

    pub(super) fn is_compiling(&self) -> bool {
        self.source == Source::File && !self.is_finished() && self.refusal.lock().is_none()
    }

    /// Waits for a built-in to be compiled, but never for a file.
    pub(super) fn module(&self) -> Result<&Module, LoadError> {
        let compiled = match self.source {
            Source::Builtin => self.module.get_or_init(|| Module::compile(&self.bytes)),
            Source::File => self.module.get().ok_or_else(|| {
                self.refusal.lock().clone().map_or(LoadError::Compiling, LoadError::Reported)
            })?,
        };
        compiled.as_ref().map_err(Clone::clone)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.module.get().is_some_and(Result::is_err)
    }

    /// The digest, unless it is built in.
    pub(super) fn file_digest(&self) -> Option<Digest> {
        (self.source == Source::File).then(|| self.digest.clone())
    }

    /// A built-in reads only those of its own call, and asking one would compile it.
    pub(super) fn reads_facts(&self) -> bool {
        self.source == Source::File && self.module().is_ok_and(Module::reads_facts)
    }

    pub(super) fn log_lines_dropped(&self) -> u64 {
        let compiled = self.module.get().and_then(|module| module.as_ref().ok());
        compiled.map_or(0, Module::log_lines_dropped)
    }
}

/// Compiles the built-in policies that are not compiled yet, so that no caller waits for one.
pub fn compile_builtins() {
    let compile = |&kind: &DecisionKind| drop(Code::builtin(kind).module());
    thread::scope(|scope| {
        // A second thread halves the wait. If it cannot start, this one does all the work.
        let from_the_end = || DecisionKind::ALL.iter().rev().for_each(compile);
        let _ =
            thread::Builder::new().name("weir-builtins".into()).spawn_scoped(scope, from_the_end);
        DecisionKind::ALL.iter().for_each(compile);
    });
}
