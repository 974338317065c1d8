//! WASI 0.2 with nothing behind it, so that a language's runtime starts and can report an error.
//!
//! There are no arguments, environment, files or sockets, and standard input is empty. The wall
//! clock and the random numbers come from the call's input, the monotonic clock stands still, and a
//! wait ends at once. Whatever needs a file or a socket is left to trap, since no guest can get one.

use wasmtime::component::{LinkerInstance, Resource, Val};

use super::MisuseError;
use crate::sandbox::guest::{Caller, Guest, charge};
use crate::sandbox::output::{STDERR, STDOUT};

/// Takes the arguments, and gives the result if the function has one.
type Function = fn(&mut Caller<'_>, &[Val]) -> wasmtime::Result<Option<Val>>;

pub(super) fn define(
    instance: &mut LinkerInstance<'_, Guest>,
    interface: &str,
    names: &[&str],
) -> wasmtime::Result<()> {
    for name in names {
        let Some(function) = function(interface, name) else { continue };
        instance.func_new(name, move |mut caller, _, arguments, results| {
            charge(&mut caller, FUEL_FOR_DYNAMIC_CALL)?;
            // A borrowed handle must be given back before the call returns.
            let arguments = arguments.iter().map(|it| number_of_handle(&mut caller, it));
            let arguments = arguments.collect::<wasmtime::Result<Vec<_>>>()?;
            let result = function(&mut caller, &arguments)?;
            results.iter_mut().zip(result).for_each(|(place, value)| *place = value);
            Ok(())
        })?;
    }
    Ok(())
}

fn function(interface: &str, name: &str) -> Option<Function> {
    let method = name.trim_start_matches("[method]");
    Some(match (interface, method) {
        ("cli/environment", "get-arguments" | "get-environment")
        | ("filesystem/preopens", "get-directories") => |_, _| Ok(Some(Val::List(Vec::new()))),
        ("cli/environment", "initial-cwd")
        | ("cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _) => {
            |_, _| Ok(Some(Val::Option(None)))
        }
        ("cli/exit", _) => |_, _| Err(ExitError.into()),
        ("cli/stdout", "get-stdout") => |caller, _| handle(caller, STDOUT),
        ("cli/stderr", "get-stderr") => |caller, _| handle(caller, STDERR),
        ("cli/stdin", "get-stdin")
        | ("sockets/instance-network", "instance-network")
        | ("io/streams", "input-stream.subscribe" | "output-stream.subscribe")
        | ("clocks/monotonic-clock", "subscribe-instant" | "subscribe-duration") => {
            |caller, _| handle(caller, 0)
        }

        ("io/streams", "output-stream.check-write") => |_, _| Ok(success(Some(Val::U64(4096)))),
        ("io/streams", "output-stream.write" | "output-stream.blocking-write-and-flush") => write,
        ("io/streams", "output-stream.flush" | "output-stream.blocking-flush") => {
            |_, _| Ok(success(None))
        }
        ("io/streams", _) if method.starts_with("input-stream.") => {
            |_, _| Ok(failure(Val::Variant("closed".into(), None)))
        }
        ("io/poll", "pollable.ready") => |_, _| Ok(Some(Val::Bool(true))),
        ("io/poll", "pollable.block") => |_, _| Ok(None),
        ("io/poll", "poll") => all_ready,

        ("clocks/monotonic-clock", "now") => |_, _| Ok(Some(Val::U64(MONOTONIC_NANOS))),
        ("clocks/monotonic-clock", "resolution") => |_, _| Ok(Some(Val::U64(1_000_000))),
        ("clocks/wall-clock", "now") => |caller, _| Ok(datetime(caller.data().unix_ms)),
        ("clocks/wall-clock", "resolution") => |_, _| Ok(datetime(1)),

        (_, "get-random-u64" | "get-insecure-random-u64") => |caller, _| Ok(Some(random(caller))),
        (_, "get-random-bytes" | "get-insecure-random-bytes") => random_bytes,
        // It seeds hash tables once in an instance, so it must not depend on which call came first.
        ("random/insecure-seed", "insecure-seed") => {
            |_, _| Ok(Some(Val::Tuple(vec![Val::U64(0), Val::U64(0)])))
        }

        (_, "create-tcp-socket" | "create-udp-socket" | "resolve-addresses") => {
            |_, _| Ok(failure(Val::Enum("access-denied".into())))
        }
        _ => return None,
    })
}

/// The guest asked to end its process.
#[derive(Debug, thiserror::Error)]
#[error("it exited")]
pub(in crate::sandbox) struct ExitError;

fn handle(caller: &mut Caller<'_>, number: u32) -> wasmtime::Result<Option<Val>> {
    // A handle that is never dropped takes the host's memory, and so counts as the guest's.
    caller.data_mut().memory.charge(BYTES_PER_HANDLE)?;
    Ok(Some(Val::Resource(Resource::<()>::new_own(number).try_into_resource_any(caller)?)))
}

fn number_of_handle(caller: &mut Caller<'_>, value: &Val) -> wasmtime::Result<Val> {
    match value {
        Val::Resource(handle) => Ok(Val::U32(handle.try_into_resource::<()>(caller)?.rep())),
        Val::List(items) => {
            charge(caller, items.len() * size_of::<Val>())?;
            let items = items.iter().map(|item| number_of_handle(caller, item));
            Ok(Val::List(items.collect::<wasmtime::Result<_>>()?))
        }
        other => Ok(other.clone()),
    }
}

fn write(caller: &mut Caller<'_>, arguments: &[Val]) -> wasmtime::Result<Option<Val>> {
    if let [Val::U32(stream), Val::List(items)] = arguments {
        let byte = |item: &Val| if let Val::U8(byte) = item { Some(*byte) } else { None };
        caller.data_mut().output.write(*stream, &Vec::from_iter(items.iter().filter_map(byte)));
    }
    Ok(success(None))
}

fn all_ready(_: &mut Caller<'_>, arguments: &[Val]) -> wasmtime::Result<Option<Val>> {
    let count = if let [Val::List(pollables)] = arguments { pollables.len() } else { 0 };
    Ok(Some(Val::List((0..).take(count).map(Val::U32).collect())))
}

fn random(caller: &mut Caller<'_>) -> Val {
    Val::U64(caller.data_mut().random())
}

fn random_bytes(caller: &mut Caller<'_>, arguments: &[Val]) -> wasmtime::Result<Option<Val>> {
    let [Val::U64(count @ ..=MAX_RANDOM_BYTES)] = *arguments else {
        return Err(MisuseError(format!(
            "it asked for more than {MAX_RANDOM_BYTES} random bytes at once"
        ))
        .into());
    };
    charge(caller, count as usize * size_of::<Val>())?;
    let bytes = std::iter::repeat_with(|| caller.data_mut().random()).flat_map(u64::to_le_bytes);
    Ok(Some(Val::List(bytes.take(count as usize).map(Val::U8).collect())))
}

fn datetime(unix_ms: u64) -> Option<Val> {
    let nanoseconds = Val::U32((unix_ms % 1000) as u32 * 1_000_000);
    Some(Val::Record(vec![
        ("seconds".into(), Val::U64(unix_ms / 1000)),
        ("nanoseconds".into(), nanoseconds),
    ]))
}

fn success(value: Option<Val>) -> Option<Val> {
    Some(Val::Result(Ok(value.map(Box::new))))
}

fn failure(error: Val) -> Option<Val> {
    Some(Val::Result(Err(Some(Box::new(error)))))
}

/// Go's runtime refuses to start at 0.
const MONOTONIC_NANOS: u64 = 1_000_000_000;
const MAX_RANDOM_BYTES: u64 = 64 << 10;
const BYTES_PER_HANDLE: usize = 32;
const FUEL_FOR_DYNAMIC_CALL: usize = 1000;
