//! Makes a component of the core module that Cargo, Go or clang gives.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use wasmparser::{FuncType, Parser, Payload, TypeRef};

use super::error::LoadError;
use super::imports::preview1;

/// Returns a component as it is.
pub(super) fn into_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if Parser::is_component(bytes) {
        return Ok(Cow::Borrowed(bytes));
    }
    if !Parser::is_core_wasm(bytes) {
        return Err(LoadError::NotWasm);
    }
    let info = ModuleInfo::of(bytes).map_err(|error| LoadError::malformed(error.message()))?;
    if !info.describes_interface {
        return Err(LoadError::NoInterface);
    }
    // Wasmtime validates the result, so the encoder need not.
    let mut encoder =
        wit_component::ComponentEncoder::default().module(bytes).map_err(malformed)?;
    for (module, functions) in &info.wasi_imports {
        let adapter = preview1::adapter(functions).map_err(malformed)?;
        encoder = encoder.adapter(module, &adapter).map_err(malformed)?;
    }
    encoder.encode().map(Cow::Owned).map_err(malformed)
}

fn malformed(error: impl Display) -> LoadError {
    LoadError::malformed(format_args!("{error:#}"))
}

#[derive(Default)]
struct ModuleInfo<'a> {
    describes_interface: bool,
    /// The functions of WASI 0.1, by import module. Later versions are component imports.
    wasi_imports: BTreeMap<&'a str, Vec<(&'a str, FuncType)>>,
}

impl<'a> ModuleInfo<'a> {
    fn of(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let (mut info, mut types, mut seen) = (Self::default(), Vec::new(), BTreeSet::new());
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(section) => {
                    types = section.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
                }
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        if let TypeRef::Func(index) = import.ty
                            && let Some(ty) = types.get(index as usize)
                            && import.module.starts_with("wasi_")
                            && seen.insert((import.module, import.name))
                        {
                            let functions = info.wasi_imports.entry(import.module).or_default();
                            functions.push((import.name, FuncType::clone(ty)));
                        }
                    }
                }
                Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                    info.describes_interface = true;
                }
                _ => {}
            }
        }
        Ok(info)
    }
}
