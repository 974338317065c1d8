//! One running, configured copy of a module.

use std::sync::Arc;

use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Lift, Lower, TypedFunc};

use super::fault::{FailedCall, Fault};
use super::guest::Guest;
use super::limits::{Limits, MAX_TRANSFER_BYTES, MemoryBudget};
use super::module::{Module, interface};
use super::output::Output;
use crate::call::{CallContext, Requests};
use crate::decision::configure::{Accepted, Notice, Setting};
use crate::decision::{Decision, DecisionKind, WIT_VERSION};

/// Answers one decision. After a fault it cannot be called again.
pub(crate) struct Instance<D: Decision> {
    store: Store<Guest>,
    decide: Decide<D>,
    limits: Limits,
    uses_context: bool,
    configured_bytes: usize,
    fuel_given: u64,
}

/// The lifetime is a placeholder: see [`Instance::call`].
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
        limits: Limits,
    ) -> Result<Result<(Self, Accepted), Notice>, Fault> {
        let output = Output::new(D::KIND, Arc::clone(&module.log_budget));
        let guest = Guest::new(output, MemoryBudget { used: 0, limit: limits.memory_bytes });
        let mut store = Store::new(module.linked.engine(), guest);
        store.limiter(|guest| &mut guest.memory);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);

        let fuel = limits.fuel(settings.iter().map(Setting::elements).sum());
        let instance = run(&mut store, &limits, fuel, |store| module.linked.instantiate(store))?;
        let configure: TypedFunc<(&[Setting],), (Result<Accepted, Notice>,)> =
            export(module, &mut store, instance, D::KIND, "configure")?;
        let decide = export(module, &mut store, instance, D::KIND, "decide")?;
        let (answer,) = run(&mut store, &limits, fuel, |store| configure.call(store, (settings,)))?;

        let instance = Self {
            configured_bytes: store.data().memory.used,
            store,
            decide,
            limits,
            uses_context: module.uses.context,
            fuel_given: fuel,
        };
        Ok(answer.map(|accepted| (instance, accepted)))
    }

    /// `None` means that the guest defers.
    #[inline]
    pub(crate) fn decide(
        &mut self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<Option<D::Answer>, Fault> {
        if self.uses_context { self.call_in(input, context) } else { self.call(input) }
    }

    fn call_in(
        &mut self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<Option<D::Answer>, Fault> {
        let guest = self.store.data_mut();
        guest.reseed(D::seed(input));
        guest.context = std::mem::take(context);
        let answer = self.call(input);
        *context = std::mem::take(&mut self.store.data_mut().context);

        let checked = answer.and_then(|answer| {
            D::check_requests(input, &context.requests).map(|()| answer).map_err(Fault::new)
        });
        checked.inspect_err(|_| context.requests = Requests::default())
    }

    #[inline]
    fn call(&mut self, input: &D::Input) -> Result<Option<D::Answer>, Fault> {
        self.fuel_given = self.limits.fuel(D::elements(input));
        // `TypedFunc` is covariant in its parameters, so the borrow need only last for the call.
        let decide: &TypedFunc<(&D::Input,), _> = &self.decide;
        let (answer,) = run(&mut self.store, &self.limits, self.fuel_given, |store| {
            decide.call(store, (input,))
        })?;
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

/// A guest runs on its caller's stack. If that has too little left, which would abort the process,
/// the call gets a stack of its own, at the cost of a few microseconds.
#[inline]
fn run<T>(
    store: &mut Store<Guest>,
    limits: &Limits,
    fuel: u64,
    call: impl FnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
) -> Result<T, Fault> {
    let result = store.set_fuel(fuel).and_then(|()| match limits.stack_bytes {
        Some(bytes) => stacker::maybe_grow(bytes, bytes, || call(store)),
        None => call(store),
    });
    let guest = store.data_mut();
    let last_words = guest.output.finish();
    result.map_err(|error| {
        Fault::from_call(&error, &FailedCall { fuel, memory_limit: guest.memory.limit, last_words })
    })
}

fn export<Params, Results>(
    module: &Module,
    store: &mut Store<Guest>,
    instance: wasmtime::component::Instance,
    decision: DecisionKind,
    function: &str,
) -> Result<TypedFunc<Params, Results>, Fault>
where
    Params: ComponentNamedList + Lower,
    Results: ComponentNamedList + Lift,
{
    let (component, interface) = (module.linked.component(), interface(decision));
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
