//! The imports of `weir:policy`, which the files of `wit/` document.

use wasmtime::component::{LinkerInstance, WasmStr};
use weir_base::text::quoted;

use super::MisuseError;
use crate::call::{Writer, WriterVerdict};
use crate::facts::Fact;
use crate::sandbox::guest::{Caller, Guest, charge};
use crate::sandbox::output::Level;

pub(super) const LOG: &str = "weir:policy/log";
pub(super) const FACTS: &str = "weir:policy/facts";

pub(super) fn define(
    instance: &mut LinkerInstance<'_, Guest>,
    interface: &str,
) -> wasmtime::Result<()> {
    match interface {
        LOG => instance.func_wrap("log", log),
        FACTS => instance.func_wrap("get", get_fact),
        "weir:policy/random" => instance.func_wrap("next", next_random),
        "weir:policy/write-control" => {
            instance.func_wrap("heaviest-writers", heaviest_writers)?;
            instance.func_wrap("throttle-writer", |caller, (name, rate)| {
                restrict(caller, &name, WriterVerdict::Throttle(rate))
            })?;
            instance.func_wrap("reject-writer", |caller, (name,)| {
                restrict(caller, &name, WriterVerdict::Reject)
            })?;
            instance.func_wrap("sample-within", sample_within)?;
            instance.func_wrap("state-limit", state_limit)
        }
        _ => Ok(()),
    }
}

fn log(mut caller: Caller<'_>, (level, line): (Level, WasmStr)) -> wasmtime::Result<()> {
    let line = text(&mut caller, &line)?;
    caller.data_mut().output.log(level, &line);
    Ok(())
}

fn get_fact(mut caller: Caller<'_>, (name,): (WasmStr,)) -> wasmtime::Result<(Fact,)> {
    let name = text(&mut caller, &name)?;
    let context = &mut caller.data_mut().context;
    if name.len() > MAX_NAME_BYTES {
        return misuse(format!("it read a fact whose name is over {MAX_NAME_BYTES} bytes"));
    }
    let fact = context.read_fact(&name);
    if context.read.facts.len() > MAX_FACTS_READ {
        return misuse(format!("it read more than {MAX_FACTS_READ} facts in one call"));
    }
    Ok((fact,))
}

fn next_random(mut caller: Caller<'_>, (): ()) -> wasmtime::Result<(f64,)> {
    charge(&mut caller, 0)?;
    let bits = caller.data_mut().random() >> (u64::BITS - f64::MANTISSA_DIGITS);
    Ok((bits as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64,))
}

fn heaviest_writers(mut caller: Caller<'_>, (): ()) -> wasmtime::Result<(Vec<Writer>,)> {
    let writers = caller.data_mut().context.read_writers().to_vec();
    charge(&mut caller, writers.len() * size_of::<Writer>())?;
    Ok((writers,))
}

/// A name that is not among the writers would be ignored, and its author should know.
fn restrict(
    mut caller: Caller<'_>,
    name: &WasmStr,
    verdict: WriterVerdict,
) -> wasmtime::Result<()> {
    let name = text(&mut caller, name)?;
    let context = &mut caller.data_mut().context;
    if !context.read_writers().iter().any(|writer| writer.name == name) {
        return misuse(format!(
            "it restricts {}, which is not among the heaviest writers: to name a table or topic in \
             advance, put it into a class",
            quoted(&name)
        ));
    }
    if verdict == WriterVerdict::Throttle(0) {
        return misuse(format!(
            "it throttles {} to 0 bytes a second: reject it instead",
            quoted(&name)
        ));
    }
    context.requests.restrict(&name, verdict);
    Ok(())
}

fn sample_within(mut caller: Caller<'_>, (ms,): (u64,)) -> wasmtime::Result<()> {
    charge(&mut caller, 0)?;
    caller.data_mut().context.requests.sample_within(ms);
    Ok(())
}

fn state_limit(
    mut caller: Caller<'_>,
    (volume, limit, recover): (u32, f64, f64),
) -> wasmtime::Result<()> {
    // The list is searched at each call, so a guest pays for letting it grow.
    let stated = caller.data().context.requests.limits.len();
    charge(&mut caller, stated)?;
    caller.data_mut().context.requests.state_limit(volume, limit, recover);
    Ok(())
}

fn text(caller: &mut Caller<'_>, text: &WasmStr) -> wasmtime::Result<String> {
    let text = text.to_str(&*caller)?.into_owned();
    charge(caller, text.len())?;
    Ok(text)
}

fn misuse<T>(what: String) -> wasmtime::Result<T> {
    Err(MisuseError(what).into())
}

/// Every name that is read goes into the decision log.
const MAX_FACTS_READ: usize = 256;
/// Room for the name of a fact that holds a folder's path.
const MAX_NAME_BYTES: usize = 4352;
