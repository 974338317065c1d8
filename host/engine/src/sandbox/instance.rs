//! One running, configured copy of a module.

use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Lift, Lower, TypedFunc};

use super::fault::Fault;
use super::guest::Guest;
use super::limits::{MAX_TRANSFER_BYTES, MemoryBudget, fuel_for};
use super::module::{Module, interface};
use crate::decision::configure::{Accepted, Notice, Setting};
use crate::decision::{Decision, WIT_VERSION};

/// Answers one decision. After a fault it cannot be called again.
pub(crate) struct Instance<D: Decision> {
    store: Store<Guest>,
    decide: Decide<D>,
    configured_bytes: usize,
    fuel_given: u64,
}

/// The lifetime is a placeholder: see [`Instance::decide`].
type Decide<D> = TypedFunc<(&'static <D as Decision>::Input,), (Option<<D as Decision>::Answer>,)>;

/// What the latest call cost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) fuel: u64,
    pub(crate) memory_bytes: usize,
}

impl<D: Decision> Instance<D> {
    /// Instantiates and configures. The inner error is the guest's refusal of the settings.
    pub(crate) fn start(
        module: &Module,
        settings: &[Setting],
    ) -> Result<Result<(Self, Accepted), Notice>, Fault> {
        let guest = Guest {
            decision: D::KIND,
            log_budget: Arc::clone(&module.log_budget),
            last_error_line: None,
            memory: MemoryBudget::default(),
        };
        let mut store = Store::new(module.linked.engine(), guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);

        let fuel = fuel_for(settings.iter().map(Setting::elements).sum());
        let instance = with_fuel(&mut store, fuel, |store| module.linked.instantiate(store))?;
        let configure: TypedFunc<(&[Setting],), (Result<Accepted, Notice>,)> =
            export(module, &mut store, instance, "configure")?;
        let decide = export(module, &mut store, instance, "decide")?;
        let (answer,) = with_fuel(&mut store, fuel, |store| configure.call(store, (settings,)))?;

        let configured_bytes = store.data().memory.used;
        Ok(answer
            .map(|accepted| (Self { store, decide, configured_bytes, fuel_given: fuel }, accepted)))
    }

    /// `None` means that the guest defers.
    #[inline]
    pub(crate) fn decide(&mut self, input: &D::Input) -> Result<Option<D::Answer>, Fault> {
        self.fuel_given = fuel_for(D::elements(input));
        // `TypedFunc` is covariant in its parameters, so the borrow need only last for the call.
        let decide: &TypedFunc<(&D::Input,), _> = &self.decide;
        let (answer,) =
            with_fuel(&mut self.store, self.fuel_given, |store| decide.call(store, (input,)))?;
        if let Some(answer) = &answer {
            D::check(input, answer)
                .map_err(|why| Fault::new(format!("its answer is out of bounds: {why}")))?;
        }
        Ok(answer)
    }

    /// How much its memory has grown since it was configured. It never shrinks.
    pub(crate) fn growth(&self) -> usize {
        self.store.data().memory.used.saturating_sub(self.configured_bytes)
    }

    pub(crate) fn usage(&self) -> Usage {
        let fuel = self.fuel_given.saturating_sub(self.store.get_fuel().unwrap_or(0));
        Usage { fuel, memory_bytes: self.store.data().memory.used }
    }
}

#[inline]
fn with_fuel<T>(
    store: &mut Store<Guest>,
    fuel: u64,
    call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
) -> Result<T, Fault> {
    store.data_mut().last_error_line = None;
    store
        .set_fuel(fuel)
        .and_then(|()| call(store))
        .map_err(|error| Fault::from_call(&error, fuel, store.data().last_error_line.as_deref()))
}

fn export<Params, Results>(
    module: &Module,
    store: &mut Store<Guest>,
    instance: wasmtime::component::Instance,
    function: &str,
) -> Result<TypedFunc<Params, Results>, Fault>
where
    Params: ComponentNamedList + Lower,
    Results: ComponentNamedList + Lift,
{
    let (component, interface) = (module.linked.component(), interface(store.data().decision));
    let Some(exported) = component.get_export_index(None, interface.as_str()) else {
        let others = match module.exports().as_slice() {
            [] => "nothing".to_owned(),
            names => format!("`{}`", names.join("`, `")),
        };
        return Err(Fault::new(format!(
            "it does not export `{interface}`, but {others}: name the file for the decision \
             that it was built for"
        )));
    };
    let mismatch = |detail: &str| {
        Fault::new(format!(
            "its `{function}` does not fit `{interface}` ({detail}): rebuild it against the \
             WIT of {WIT_VERSION}"
        ))
    };
    let index = component
        .get_export_index(Some(&exported), function)
        .ok_or_else(|| mismatch("it is missing"))?;
    instance.get_typed_func(store, index).map_err(|error| mismatch(&format!("{error:#}")))
}
