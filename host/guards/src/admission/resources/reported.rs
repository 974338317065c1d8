//! The resources of a server whose agent says where to find them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Resources, detect};

/// A server's process, as it sees itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ServerProcess {
    /// Its number in its own pid namespace.
    pub pid: u32,
    /// What `/proc/self/ns/pid` links to. Empty if that cannot be read.
    pub pid_namespace: String,
    /// The JVM's figure, which follows its own container's limit.
    pub memory_bytes: u64,
    /// The JVM's figure.
    pub cpu_cores: f64,
}

impl ServerProcess {
    /// The tighter of the JVM's figures and Weir's own reading. A JVM misses `memory.high` and its
    /// cgroup's ancestors, and Weir cannot see into a container with a pid namespace of its own.
    pub(crate) fn resources(&self, root: &Path) -> Resources {
        const SOURCE: &str = "the server's JVM";
        let reported = Resources {
            memory_bytes: self.memory_bytes,
            memory_source: SOURCE.to_owned(),
            cpu_cores: self.cpu_cores,
            cpu_source: SOURCE.to_owned(),
            warnings: Vec::new(),
        };
        let Some(pid) = self.visible_pid(root) else { return reported };
        let Ok(mut found) = detect(root, Some(pid)) else { return reported };
        if (1..found.memory_bytes).contains(&reported.memory_bytes) {
            found.memory_bytes = reported.memory_bytes;
            found.memory_source = reported.memory_source;
        }
        if reported.cpu_cores > 0.0 && reported.cpu_cores < found.cpu_cores {
            found.cpu_cores = reported.cpu_cores;
            found.cpu_source = reported.cpu_source;
        }
        found
    }

    /// None if it is in another pid namespace, where its number means another process.
    pub(crate) fn visible_pid(&self, root: &Path) -> Option<u32> {
        let ours = root.join("proc/self/ns/pid").read_link().ok()?;
        (ours == Path::new(&self.pid_namespace)).then_some(self.pid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pid_is_read_only_in_its_own_namespace_and_the_tighter_figure_wins() {
        let root = Path::new("/");
        let own = detect(root, None).unwrap();
        let namespace = Path::new("/proc/self/ns/pid").read_link().unwrap().display().to_string();
        let memory = |pid, pid_namespace: &str, memory_bytes| {
            let pid_namespace = pid_namespace.to_owned();
            let process = ServerProcess { pid, pid_namespace, memory_bytes, cpu_cores: 1.0 };
            process.resources(root).memory_bytes
        };
        let pid = std::process::id();
        assert_eq!(memory(pid, &namespace, u64::MAX), own.memory_bytes);
        assert_eq!(memory(pid, &namespace, 0), own.memory_bytes);
        assert_eq!(memory(pid, &namespace, 4096), 4096);
        assert_eq!(memory(pid, "pid:[1]", u64::MAX), u64::MAX);
        assert_eq!(memory(u32::MAX, &namespace, u64::MAX), u64::MAX);
    }
}
