//! Compiles in a child process, whose memory and time the kernel limits and then takes back.
//!
//! The child is this same program under another name. It reads a module from standard input, and
//! writes its machine code, or why there is none, to standard output. Both are files in memory that
//! only the two processes hold.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{self, DumpableBehavior, Resource, Rlimit, Signal};
use weir_base::{clock, text};

use super::Urgency;
use super::limits::{Allowance, Limits};
use crate::sandbox::{LoadError, MAX_COMPILED_BYTES, Module};

const CHILD_NAME: &str = "weir-compiler";
/// The child's exit code for a module that does not compile.
const INVALID: i32 = 3;
const PANICKED: i32 = 101;

/// Set once this program is known to act as the child.
static FREE_MEMORY: OnceLock<fn() -> Option<u64>> = OnceLock::new();

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Invalid(LoadError),
    #[error("{0}")]
    OverLimit(String),
    /// It may be the fault of another process, so no restart remembers it.
    #[error("the compiler was killed, most likely for want of memory: free some and restart Weir")]
    Killed,
    #[error("the compiler could not run ({0}): check the limits on processes and open files")]
    Interrupted(#[from] io::Error),
    #[error("it is no longer wanted")]
    Abandoned,
}

/// From now on, modules are compiled in a child process. In that child, this never returns.
/// `free_memory` gives the bytes that this process's cgroup has left.
pub fn isolate_compiler(free_memory: fn() -> Option<u64>) {
    if std::env::args_os().next().is_some_and(|name| name == CHILD_NAME) {
        std::process::exit(run_as_child().unwrap_or(1));
    }
    FREE_MEMORY.get_or_init(|| free_memory);
}

/// Whether [`isolate_compiler`] has been called.
pub fn is_compiler_isolated() -> bool {
    FREE_MEMORY.get().is_some()
}

pub(super) fn allowance(limits: Limits) -> Allowance {
    limits.allowance(FREE_MEMORY.get().and_then(|free_memory| free_memory()))
}

/// Without a child process, the limits do not apply and nothing can be abandoned.
pub(super) fn compile(
    bytes: &[u8],
    allowance: Allowance,
    urgency: Urgency,
    is_wanted: impl Fn() -> bool,
) -> Result<Module, Failure> {
    if !is_compiler_isolated() {
        return Module::compile(bytes).map_err(Failure::Invalid);
    }
    let (input, mut output) = (file_in_memory(bytes)?, file_in_memory(&[])?);
    let Allowance { limits, memory_bytes } = allowance;
    let niceness = if urgency == Urgency::Background { 10 } else { 0 };
    // Unlike its path, this link still leads to the same program after an upgrade.
    let child = Command::new("/proc/self/exe")
        .arg0(CHILD_NAME)
        .args([memory_bytes, limits.cpu_seconds, niceness].map(|number| number.to_string()))
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(Stdio::null())
        .spawn()?;
    let status = wait(child, limits, is_wanted)?;
    match (status.code(), status.signal().and_then(Signal::from_named_raw)) {
        (Some(0), _) => {
            let compiled = read_back(&mut output)?;
            #[expect(unsafe_code, reason = "compiling elsewhere means loading machine code")]
            // SAFETY: this program wrote these bytes, to a file that has no name.
            unsafe { Module::deserialize(&compiled) }.map_err(Failure::Invalid)
        }
        (Some(INVALID), _) => {
            let why = text::printable(&String::from_utf8_lossy(&read_back(&mut output)?), 1024);
            Err(Failure::Invalid(LoadError::Reported(why)))
        }
        // That is how a failed allocation ends.
        (_, Some(Signal::ABORT)) => Err(Failure::OverLimit(allowance.over_memory())),
        (_, Some(Signal::XCPU)) => Err(Failure::OverLimit(allowance.over_time())),
        (_, Some(Signal::KILL)) => Err(Failure::Killed),
        (Some(PANICKED), _) | (_, Some(Signal::SEGV | Signal::BUS | Signal::ILL)) => {
            Err(Failure::OverLimit(format!("the compiler crashed on it ({status}): rebuild it")))
        }
        _ => Err(io::Error::other(status.to_string()).into()),
    }
}

fn wait(
    mut child: Child,
    limits: Limits,
    is_wanted: impl Fn() -> bool,
) -> Result<ExitStatus, Failure> {
    // A child that is stopped uses no processor time.
    let timeout = Duration::from_secs(limits.cpu_seconds.saturating_mul(20).max(60));
    let started = clock::now();
    let failure = loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        } else if !is_wanted() {
            break Failure::Abandoned;
        } else if clock::now() - started > timeout {
            break io::Error::from(io::ErrorKind::TimedOut).into();
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    child.kill().and_then(|()| child.wait())?;
    Err(failure)
}

fn file_in_memory(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create(CHILD_NAME, MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

fn read_back(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the exit code.
fn run_as_child() -> io::Result<i32> {
    let numbers: Vec<u64> = std::env::args().skip(1).filter_map(|it| it.parse().ok()).collect();
    let [memory_bytes, cpu_seconds, niceness] = *numbers else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    // Should memory run out all the same, the kernel is to pick this process and not the host.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let _ = process::nice(i32::try_from(niceness).unwrap_or(0));
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    for (resource, limit) in [(Resource::Data, memory_bytes), (Resource::Cpu, cpu_seconds)] {
        let maximum = process::getrlimit(resource).maximum;
        let current = Some(limit.min(maximum.unwrap_or(u64::MAX)));
        process::setrlimit(resource, Rlimit { current, maximum })?;
    }

    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let (code, output) = match Module::compile(&bytes).map(|module| module.machine_code().to_vec())
    {
        Ok(compiled) if compiled.len() <= MAX_COMPILED_BYTES => (0, compiled),
        Ok(_) => {
            let limit = text::size(MAX_COMPILED_BYTES as u64);
            (INVALID, format!("its machine code is over {limit}: make it smaller").into_bytes())
        }
        // The engine fails only for want of memory, when it maps the machine code.
        Err(LoadError::Engine(_)) => std::process::abort(),
        Err(error) => (INVALID, error.to_string().into_bytes()),
    };
    let mut stdout = io::stdout();
    stdout.write_all(&output).and_then(|()| stdout.flush())?;
    Ok(code)
}
