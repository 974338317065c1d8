//! The machine code of the modules that the state folder keeps, so that a restart need not compile
//! them: `compiled-v1/<decision>-<sha256>.cwasm`.
//!
//! A file is a checksum, and then the code. The checksum is the SHA-256 of Weir's version, the
//! module's hash and the code. A file that fails any check is ignored, and the module is compiled.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use sha2::{Digest as _, Sha256};
use weir_base::state::{StateDir, read_private, write_private};

use super::code::Code;
use crate::decision::DecisionKind;
use crate::sandbox::{Digest, MAX_COMPILED_BYTES, Module};

pub(super) const FOLDER: &str = "compiled-v1";
const CHECKSUM_BYTES: usize = 32;

/// The name of a module's file, within the state folder.
pub(super) fn name(kind: DecisionKind, digest: &Digest) -> PathBuf {
    Path::new(FOLDER).join(format!("{kind}-{digest}.cwasm"))
}

/// Finishes `code`, if its machine code is kept.
pub(super) fn load(state: &StateDir, kind: DecisionKind, code: &Code) {
    match read(state, kind, &code.digest) {
        Ok(Some(module)) => {
            code.finish(Ok(module));
            code.was_cached.store(true, Ordering::Relaxed);
        }
        Ok(None) => {}
        Err(why) => {
            let sha256 = code.digest.short();
            tracing::info!(decision = kind.name(), sha256, "a module is compiled again: {why}");
        }
    }
}

fn read(state: &StateDir, kind: DecisionKind, digest: &Digest) -> Result<Option<Module>, String> {
    let read = |path: &Path| read_private(path, CHECKSUM_BYTES + MAX_COMPILED_BYTES);
    let Some(file) = state.read(name(kind, digest), read).map_err(|error| error.to_string())?
    else {
        return Ok(None);
    };
    let (_, compiled) = file
        .split_first_chunk()
        .filter(|(stored, compiled)| **stored == checksum(digest, compiled))
        .ok_or("its machine code is corrupt, or of another version of Weir")?;
    #[expect(unsafe_code, reason = "a quick restart means loading machine code")]
    // SAFETY: only this user can have written the file, and the checksum shows that it is whole,
    // and is what `store` wrote for this module.
    unsafe { Module::deserialize(compiled) }.map(Some).map_err(|error| error.to_string())
}

/// Does nothing for a module that is not compiled yet, or whose file is there.
pub(super) fn store(state_folder: &Path, kind: DecisionKind, code: &Code) -> io::Result<()> {
    let path = state_folder.join(name(kind, &code.digest));
    let Ok(module) = code.module() else { return Ok(()) };
    if code.was_cached.load(Ordering::Relaxed) && path.exists() {
        return Ok(());
    }
    let compiled = module.machine_code();
    DirBuilder::new().recursive(true).mode(0o700).create(state_folder.join(FOLDER))?;
    write_private(&path, &[&checksum(&code.digest, compiled), compiled])?;
    code.was_cached.store(true, Ordering::Relaxed);
    Ok(())
}

fn checksum(digest: &Digest, compiled: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let names = format!("{} {digest}", env!("CARGO_PKG_VERSION"));
    Sha256::new().chain_update(names).chain_update(compiled).finalize().into()
}
