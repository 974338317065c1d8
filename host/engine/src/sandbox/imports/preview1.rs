//! WASI 0.1 for a core module, as inert as [`wasi`](super::wasi).
//!
//! Its functions work on the guest's memory, which the host cannot reach in a component. So they
//! are in an adapter, `preview1.wat`, that is linked to the module and calls the host for the rest.

use std::fmt::Write;

use wasmparser::{FuncType, ValType};
use wasmtime::component::{LinkerInstance, WasmList};
use wit_component::StringEncoding;

use super::ExitError;
use crate::sandbox::guest::{Caller, Guest, charge};

pub(super) const HOST_INTERFACE: &str = "weir:preview1/host";
const HOST_WIT: &str = "package weir:preview1;
    interface host {
        unix-ms: func() -> u64;
        random: func() -> u64;
        write: func(stream-number: u32, bytes: list<u8>);
        exit: func();
    }
    world adapter { import host; }";

const ADAPTER: &str = include_str!("preview1.wat");
const ERRNO_BADF: u16 = 8;

pub(super) fn define(instance: &mut LinkerInstance<'_, Guest>) -> wasmtime::Result<()> {
    instance.func_wrap("unix-ms", |mut caller: Caller<'_>, ()| {
        charge(&mut caller, 0).map(|()| (caller.data().unix_ms,))
    })?;
    instance.func_wrap("random", |mut caller: Caller<'_>, ()| {
        charge(&mut caller, 0).map(|()| (caller.data_mut().random(),))
    })?;
    instance.func_wrap(
        "write",
        |mut caller: Caller<'_>, (stream, bytes): (u32, WasmList<u8>)| {
            charge(&mut caller, bytes.len())?;
            let bytes = bytes.as_le_slice(&caller).to_vec();
            caller.data_mut().output.write(stream, &bytes);
            Ok(())
        },
    )?;
    instance.func_wrap("exit", |_, ()| Err::<(), _>(ExitError.into()))
}

/// An adapter that has each of these functions. Those that `preview1.wat` lacks are about files and
/// sockets, and answer that the descriptor is bad.
pub(in crate::sandbox) fn adapter(functions: &[(&str, FuncType)]) -> wasmtime::Result<Vec<u8>> {
    let mut text = format!("(module {ADAPTER}");
    for (name, ty) in functions {
        if !ADAPTER.contains(&format!("(export \"{name}\")")) {
            let name: String = name.bytes().map(|byte| format!("\\{byte:02x}")).collect();
            let (params, results) = (types(ty.params()), types(ty.results()));
            let body = if results == "i32" {
                format!("i32.const {ERRNO_BADF}")
            } else {
                "unreachable".into()
            };
            write!(text, "(func (export \"{name}\") (param {params}) (result {results}) {body})")?;
        }
    }
    let mut adapter = wat::parse_str(text + ")")?;
    let mut resolve = wit_parser::Resolve::default();
    let mut describe = || {
        let package = resolve.push_str("preview1.wit", HOST_WIT)?;
        let world = resolve.select_world(&[package], None)?;
        wit_component::embed_component_metadata(&mut adapter, &resolve, world, StringEncoding::UTF8)
    };
    describe().map_err(wasmtime::Error::msg)?;
    Ok(adapter)
}

fn types(list: &[ValType]) -> String {
    list.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}
