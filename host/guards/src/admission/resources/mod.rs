//! How much memory and CPU a process may use: the tightest limit on its cgroup and the visible
//! ancestors, capped by the machine.
//!
//! Nothing is cached, so the next `detect` sees a limit that changed at run time.

mod cgroup;
mod cpu;
mod files;
mod memory;
mod overrides;
mod reported;
#[cfg(test)]
mod tests;
pub(crate) mod usage;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Serialize;

use self::cgroup::{Cgroups, Levels, View};
use self::files::{Files, field, shown};
pub(crate) use self::overrides::overridden;
pub use self::overrides::resolve;
pub use self::reported::ServerProcess;

/// What a process may use, and where each figure came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Resources {
    /// Never zero.
    pub memory_bytes: u64,
    /// The file or setting that gave `memory_bytes`.
    pub memory_source: String,
    /// Above zero, and a fraction under a quota.
    pub cpu_cores: f64,
    /// The file or setting that gave `cpu_cores`.
    pub cpu_source: String,
    /// What was skipped, and so may hide a tighter limit.
    pub warnings: Vec<String>,
}

/// Why a process's resources are unknown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DetectError {
    /// The process has ended, or is in another pid namespace.
    #[error("no process {0} is running here; a sidecar must share the server's pid namespace")]
    NoProcess(u32),
    /// The process's cgroup can be reached only through its own mounts, which are closed to us.
    #[error(
        "may not read the cgroup of process {0}; run as its user and group, or with \
         CAP_SYS_PTRACE, or set `tablet-server.advertised-resource.memory-size`"
    )]
    Denied(u32),
    /// Neither a cgroup nor the machine gave a figure.
    #[error("found no {what} in `{path}`; check that procfs is mounted there")]
    Unknown {
        /// The figure that is missing.
        what: &'static str,
        /// Where it was expected.
        path: String,
    },
}

/// What shows which cgroups a process is in.
struct Process {
    folder: PathBuf,
    status: String,
    membership: Vec<u8>,
    views: Vec<View>,
    pid: Option<u32>,
}

impl Process {
    /// Reads process `pid`, or this process, below `root` (normally `/`).
    fn read(files: &mut Files, root: &Path, pid: Option<u32>) -> Result<Self, DetectError> {
        let own = root.join("proc/self");
        let folder = pid.map_or_else(|| own.clone(), |pid| root.join(format!("proc/{pid}")));
        let status = files.text(&folder.join("status")).unwrap_or_default();
        let membership = files.bytes(&folder.join("cgroup")).unwrap_or_default();

        // The kernel writes both tables for the reader's cgroup namespace, so our mounts and the
        // process's own are two views of one tree. Each may show levels that the other does not.
        let views = vec![View::read(files, &own, root.to_owned())];
        let mut process =
            Self { pid: pid.or_else(|| own_pid(&status)), folder, status, membership, views };
        let Some(pid) = pid else { return Ok(process) };
        if (process.status.is_empty() && process.membership.is_empty())
            || has_ended(&process.status)
        {
            return Err(DetectError::NoProcess(pid));
        }
        let base = match process.folder.join("root").metadata().map_err(|error| error.kind()) {
            Ok(_) => process.folder.join("root"),
            // A made-up root need not give each process a root of its own.
            Err(ErrorKind::NotFound) if root != Path::new("/") => root.to_owned(),
            Err(ErrorKind::NotFound) => return Err(DetectError::NoProcess(pid)),
            // Answering with the machine's memory would count a whole node as one container.
            Err(_) if process.levels("memory").is_hidden() => return Err(DetectError::Denied(pid)),
            Err(_) => return Ok(process),
        };
        process.views.push(View::read(files, &process.folder, base));
        Ok(process)
    }

    fn levels(&self, controller: &str) -> Levels {
        Cgroups { table: &self.membership, views: &self.views, pid: self.pid }.levels(controller)
    }
}

/// Reads the resources of process `pid`, or of this process, below `root`.
fn detect(root: &Path, pid: Option<u32>) -> Result<Resources, DetectError> {
    let mut files = Files::default();
    let process = Process::read(&mut files, root, pid)?;
    let memory_levels = process.levels("memory");
    let cpu_levels = process.levels("cpu");
    let cpuset_levels = process.levels("cpuset");
    if memory_levels.is_hidden() || cpu_levels.is_hidden() {
        files.warn("no mount shows the process's cgroup, so its limits may be missed".to_owned());
    }

    let meminfo = root.join("proc/meminfo");
    let memory = memory::tightest(&mut files, &meminfo, &memory_levels)
        .ok_or_else(|| DetectError::Unknown { what: "memory size", path: shown(&meminfo) })?;
    let machine = cpu::Machine {
        status: &process.status,
        status_path: process.folder.join("status"),
        online_path: root.join("sys/devices/system/cpu/online"),
        online_is_renumbered: process.views.first().is_some_and(View::renumbers_cpus),
    };
    let cpu =
        cpu::tightest(&mut files, &machine, &cpuset_levels, &cpu_levels).ok_or_else(|| {
            DetectError::Unknown { what: "CPU list", path: shown(&machine.status_path) }
        })?;

    Ok(Resources {
        memory_bytes: memory.value,
        memory_source: shown(&memory.file),
        cpu_cores: cpu.value,
        cpu_source: shown(&cpu.file),
        warnings: files.warnings,
    })
}

/// The bytes that are left under this process's tightest limit on memory.
pub fn free_memory() -> Option<u64> {
    let mut files = Files::default();
    let levels = Process::read(&mut files, Path::new("/"), None).ok()?.levels("memory");
    let limit = memory::tightest(&mut files, Path::new("/proc/meminfo"), &levels)?;
    Some(memory::free(&mut files, &limit).unwrap_or(limit.value))
}

/// One bound on a resource, and the file that states it.
struct Limit<T> {
    value: T,
    file: PathBuf,
}

/// The lowest limit. Of equals, the first is named.
fn lowest<T: PartialOrd>(limits: impl IntoIterator<Item = Limit<T>>) -> Option<Limit<T>> {
    limits.into_iter().reduce(|low, next| if next.value < low.value { next } else { low })
}

/// A main thread that has exited is a zombie too, while the other threads go on.
fn has_ended(status: &str) -> bool {
    field(status, "State:").is_some_and(|state| state.starts_with(['Z', 'X']))
        && field(status, "Threads:").is_none_or(|threads| threads == "1")
}

fn own_pid(status: &str) -> Option<u32> {
    // The last of `NSpid` is the number in our own pid namespace, which `cgroup.procs` uses.
    let numbers = field(status, "NSpid:").or_else(|| field(status, "Pid:"))?;
    numbers.split_ascii_whitespace().last()?.parse().ok()
}

/// Runs every parser of this module on `data`, without touching a file.
#[cfg(any(test, feature = "testing"))]
pub fn fuzz_cgroup_tables(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let mounts: Vec<_> = crate::mounts::parse(data).collect();
    cgroup::check_tables(data, &mounts);
    cpu::check_parsers(&text);
    memory::check_parsers(&text);
    let _ = (has_ended(&text), own_pid(&text));
}
