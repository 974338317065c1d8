//! What a guest can call.

mod policy;
pub(super) mod preview1;
mod wasi;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, InstancePre, Linker};

pub(super) use self::wasi::ExitError;
use super::guest::Guest;

/// A mistake in a call to the host, in words for the policy's author.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct MisuseError(String);

/// What a module's imports let it do.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Uses {
    /// Whether it imports more than the log, so that a call needs its context and its seed.
    pub(super) context: bool,
    pub(super) facts: bool,
}

/// Each interface is defined under the name that the module imports, whatever its version: a
/// function that does not fit is refused, and one that this host lacks traps when it is called.
pub(super) fn link(component: &Component) -> wasmtime::Result<(InstancePre<Guest>, Uses)> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    linker.allow_shadowing(true);
    linker.define_unknown_imports_as_traps(component)?;
    let mut uses = Uses::default();
    for (name, import) in component.component_type().imports(engine) {
        let ComponentItem::ComponentInstance(ty) = import.ty else { continue };
        let interface = name.split_once('@').map_or(name, |(interface, _)| interface);
        let functions =
            ty.exports(engine).filter(|(_, it)| matches!(it.ty, ComponentItem::ComponentFunc(_)));
        let functions: Vec<_> = functions.map(|(function, _)| function).collect();
        if functions.is_empty() {
            continue;
        }
        let instance = &mut linker.instance(name)?;
        match interface.split_once(':') {
            Some(("wasi", interface)) => wasi::define(instance, interface, &functions)?,
            _ if interface == preview1::HOST_INTERFACE => preview1::define(instance)?,
            _ => policy::define(instance, interface)?,
        }
        uses.context |= interface != policy::LOG;
        uses.facts |= interface == policy::FACTS;
    }
    Ok((linker.instantiate_pre(component)?, uses))
}
