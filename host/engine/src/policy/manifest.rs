//! What the state folder remembers of one decision: `policy-<decision>.json`, and the modules that
//! it names, as `modules-v1/<decision>-<sha256>.wasm`.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::state::{
    Folder, PendingWrite, StateDir, StateError, has_content, read_bounded, write_atomically,
};

use super::cache;
use super::code::Code;
use super::published::{Bundle, OwnSettings};
use super::status::{GenerationRecord, Override, OverrideKind};
use crate::decision::DecisionKind;
use crate::sandbox::{Digest, MAX_MODULE_BYTES};

const VERSION: u32 = 1;
const MODULES: &str = "modules-v1";
const GENERATIONS_KEPT: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct PolicyManifest {
    pub(super) generation: u64,
    /// None for the built-in.
    pub(super) serving: Option<Digest>,
    pub(super) previous: Option<Digest>,
    /// The settings that those two were published with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) serving_settings: OwnSettings,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) previous_settings: OwnSettings,
    /// The id of the policy file's content, or of the published module, when it was last put in
    /// service. While that stays the same, a promotion or a rollback holds.
    pub(super) file: Option<Digest>,
    #[serde(rename = "override")]
    pub(super) override_: Option<Override>,
    /// The latest first.
    pub(super) history: VecDeque<GenerationRecord>,
}

impl PolicyManifest {
    /// A manifest that cannot be read is reported by the state folder, and the policy folder
    /// decides.
    pub(super) fn load(state: &StateDir, kind: DecisionKind) -> Self {
        state.load(&format!("policy-{kind}"), VERSION).ok().flatten().unwrap_or_default()
    }

    pub(super) fn is_overridden_by_operator(&self) -> bool {
        self.override_.as_ref().is_some_and(|it| it.kind != OverrideKind::Faulting)
    }

    pub(super) fn set_previous(&mut self, previous: Option<&Bundle>) {
        self.previous = previous.and_then(|it| it.code.file_digest());
        self.previous_settings = previous.and_then(|it| it.own.clone());
    }

    /// Ends the present generation and begins the next.
    pub(super) fn advance(&mut self, serving: &Bundle, why: &str, now: Timestamp) {
        if let Some(ending) = self.history.front_mut() {
            (ending.until, ending.went_because) = (Some(now), Some(why.to_owned()));
        }
        self.generation += 1;
        self.serving = serving.code.file_digest();
        self.serving_settings.clone_from(&serving.own);
        self.history.push_front(GenerationRecord {
            generation: self.generation,
            source: serving.code.source,
            sha256: serving.code.digest.to_string(),
            since: now,
            came_because: why.to_owned(),
            until: None,
            went_because: None,
        });
        self.history.truncate(GENERATIONS_KEPT);
    }

    /// Has the manifest stored, with the modules that it names. It returns at once.
    pub(super) fn store(
        &self,
        state: &StateDir,
        kind: DecisionKind,
        codes: Vec<Arc<Code>>,
    ) -> PendingWrite {
        let (manifest, modules) = (self.clone(), codes.clone());
        let stored = state.submit(&format!("policy-{kind}"), move |folder| {
            manifest.write(folder, kind, &modules)
        });
        // Only a restart gains from these, so no swap waits for them and none is tried again.
        state.submit(&format!("compiled-{kind}"), move |folder| {
            if let Err(error) =
                codes.iter().try_for_each(|it| cache::store(folder.path(), kind, it))
            {
                tracing::warn!(decision = kind.name(), "cannot keep a compiled module: {error}");
            }
            Ok(())
        });
        stored
    }

    /// Modules first, then the manifest, then the clean-up: a crash at any point leaves a manifest
    /// whose modules are there.
    fn write(
        &self,
        folder: &Folder,
        kind: DecisionKind,
        codes: &[Arc<Code>],
    ) -> Result<(), StateError> {
        for code in codes {
            store_module(&folder.path().join(module_name(kind, &code.digest)), code)?;
        }
        folder.store(&format!("policy-{kind}"), VERSION, self)?;

        let digests = self.serving.iter().chain(&self.previous);
        let names = digests.flat_map(|it| [module_name(kind, it), cache::name(kind, it)]);
        let kept: Vec<_> = names.map(|name| folder.path().join(name)).collect();
        let prefix = format!("{kind}-");
        let listings = [MODULES, cache::FOLDER].map(|name| fs::read_dir(folder.path().join(name)));
        for entry in listings.into_iter().flatten().flatten().flatten() {
            let name = entry.file_name();
            let ours = name.to_string_lossy().trim_start_matches('.').starts_with(&prefix);
            if ours && !kept.contains(&entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

/// The kept module with this digest. It is compiled if its machine code was kept too.
pub(super) fn load_module(state: &StateDir, kind: DecisionKind, digest: &Digest) -> Arc<Code> {
    let read = |path: &Path| read_bounded(path, MAX_MODULE_BYTES);
    let why = match state.read(module_name(kind, digest), read).map(|it| it.map(Code::file)) {
        Ok(Some(code)) if code.digest == *digest => {
            cache::load(state, kind, &code);
            return code;
        }
        Ok(Some(_)) => "its copy in the state folder is corrupt".to_owned(),
        Ok(None) => "its copy in the state folder is missing".to_owned(),
        Err(error) => format!("its copy is lost: {error}"),
    };
    Code::lost(digest.clone(), why)
}

fn store_module(path: &Path, code: &Code) -> Result<(), StateError> {
    if has_content(path, &code.bytes).unwrap_or(false) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| write_atomically(path, &code.bytes))
        .map_err(|source| StateError::Write { path: path.to_owned(), source })
}

fn module_name(kind: DecisionKind, digest: &Digest) -> PathBuf {
    Path::new(MODULES).join(format!("{kind}-{digest}.wasm"))
}
