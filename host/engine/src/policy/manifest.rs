//! What the state folder remembers of one decision: `policy-<decision>.json`, and the modules that
//! it names, as `modules-v1/<decision>-<sha256>.wasm`.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::state::{StateDir, StateError, read_bounded, write_atomically};

use super::code::Code;
use super::status::{GenerationRecord, Override};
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
    /// The policy file's content when it was last put in service. While the file stays that, a
    /// promotion or a rollback holds.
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

    /// Ends the present generation and begins the next.
    pub(super) fn advance(
        &mut self,
        serving: &Code,
        previous: Option<&Code>,
        why: &str,
        now: Timestamp,
    ) {
        if let Some(ending) = self.history.front_mut() {
            (ending.until, ending.went_because) = (Some(now), Some(why.to_owned()));
        }
        self.generation += 1;
        self.serving = serving.file_digest();
        self.previous = previous.and_then(Code::file_digest);
        self.history.push_front(GenerationRecord {
            generation: self.generation,
            source: serving.source,
            sha256: serving.digest.to_string(),
            since: now,
            came_because: why.to_owned(),
            until: None,
            went_because: None,
        });
        self.history.truncate(GENERATIONS_KEPT);
    }

    /// Modules first, then the manifest, then the clean-up: a crash at any point leaves a manifest
    /// whose modules are there.
    pub(super) fn store(
        &self,
        state: &StateDir,
        kind: DecisionKind,
        codes: &[&Code],
    ) -> Result<(), StateError> {
        let Some(folder) = state.prepare()? else { return Ok(()) };
        let files = codes.iter().filter(|code| code.file_digest().is_some());
        let kept = files
            .map(|code| store_module(&module_path(folder, kind, &code.digest), code))
            .collect::<Result<Vec<_>, _>>();
        state.track(&format!("modules-{kind}"), kept)?;
        state.store(&format!("policy-{kind}"), VERSION, self)?;

        let prefix = format!("{kind}-");
        let named = [&self.serving, &self.previous]
            .map(|digest| Some(module_path(folder, kind, digest.as_ref()?)));
        for entry in fs::read_dir(folder.join(MODULES)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let ours = name.to_string_lossy().trim_start_matches('.').starts_with(&prefix);
            if ours && !named.contains(&Some(entry.path())) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

/// The kept module with this digest, compiled.
pub(super) fn load_module(
    state: &StateDir,
    kind: DecisionKind,
    digest: &Digest,
) -> Result<Arc<Code>, String> {
    let path = module_path(state.path().unwrap_or(Path::new("")), kind, digest);
    let bytes = read_bounded(&path, MAX_MODULE_BYTES)
        .map_err(|error| format!("its copy cannot be read: {error}"))?;
    if Digest::of(&bytes) != *digest {
        return Err("its copy in the state folder is corrupt".into());
    }
    Code::compile(bytes).map_err(|error| error.to_string())
}

fn store_module(path: &Path, code: &Code) -> Result<(), StateError> {
    if read_bounded(path, MAX_MODULE_BYTES).is_ok_and(|kept| kept == *code.bytes) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| write_atomically(path, &code.bytes))
        .map_err(|source| StateError::Write { path: path.to_owned(), source })
}

fn module_path(folder: &Path, kind: DecisionKind, digest: &Digest) -> PathBuf {
    folder.join(MODULES).join(format!("{kind}-{digest}.wasm"))
}
