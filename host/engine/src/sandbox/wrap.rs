//! Makes a component of the core module that `cargo build` or clang gives.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use wasm_encoder::{
    CodeSection, ExportKind, ExportSection, Function, FunctionSection, NameMap, NameSection,
    TypeSection, ValType,
};
use wasmparser::{FuncType, Parser, Payload, TypeRef};

use super::error::LoadError;

/// Starts the name of each stub, which is how a fault finds out that one was called.
pub(super) const STUB_PREFIX: &str = "weir-stub:";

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
    let wrap = || {
        // Wasmtime validates the result, so the encoder need not.
        let mut encoder = wit_component::ComponentEncoder::default().module(bytes)?;
        for (module, functions) in &info.wasi_imports {
            encoder = encoder.adapter(module, &stubs(module, functions))?;
        }
        encoder.encode()
    };
    wrap().map(Cow::Owned).map_err(|error| LoadError::malformed(format_args!("{error:#}")))
}

#[derive(Default)]
struct ModuleInfo<'a> {
    describes_interface: bool,
    /// The functions of WASI 0.1, by import module. Later versions are component imports, which the
    /// linker stubs.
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

/// A module that exports each function with a body that traps.
fn stubs(module: &str, functions: &[(&str, FuncType)]) -> Vec<u8> {
    let mut types = TypeSection::new();
    let mut declared = FunctionSection::new();
    let mut exports = ExportSection::new();
    let mut code = CodeSection::new();
    let mut names = NameMap::new();
    let mut trap = Function::new([]);
    trap.instructions().unreachable().end();
    for (index, (name, ty)) in (0..).zip(functions) {
        types.ty().function(ty.params().iter().map(integer), ty.results().iter().map(integer));
        declared.function(index);
        exports.export(name, ExportKind::Func, index);
        code.function(&trap);
        names.append(index, &format!("{STUB_PREFIX}{module}#{name}"));
    }
    let mut name_section = NameSection::new();
    name_section.functions(&names);
    let mut stubs = wasm_encoder::Module::new();
    stubs.section(&types).section(&declared).section(&exports).section(&code);
    stubs.section(&name_section);
    stubs.finish()
}

/// WASI 0.1 passes only integers.
fn integer(ty: &wasmparser::ValType) -> ValType {
    if *ty == wasmparser::ValType::I64 { ValType::I64 } else { ValType::I32 }
}
