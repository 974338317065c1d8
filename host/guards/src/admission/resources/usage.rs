//! How much of its memory a server uses, and how long it waits for memory, CPU and I/O.

use std::path::{Path, PathBuf};

use super::cgroup::Levels;
use super::files::{Files, field};
use super::{Limit, Process, memory};

/// Whose usage is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    /// The cgroup of this process, or of the one with this id.
    Process(Option<u32>),
    /// The whole machine, where no server is known.
    Machine,
    /// A server in another pid namespace. The machine's memory would say nothing of its own.
    Hidden,
}

/// The files to read. Finding them costs far more than reading them.
pub(crate) struct UsageFiles {
    memory_limit: Option<Limit<u64>>,
    /// For each of [`RESOURCES`].
    pressure: [PathBuf; 3],
}

const RESOURCES: [&str; 3] = ["memory", "cpu", "io"];

impl UsageFiles {
    pub(crate) fn find(root: &Path, subject: Subject) -> Self {
        let files = &mut Files::default();
        let process = match subject {
            Subject::Process(pid) => Process::read(files, root, pid).ok(),
            Subject::Machine | Subject::Hidden => None,
        };
        let memory_levels = match &process {
            Some(process) => Some(process.levels("memory")),
            None => (subject == Subject::Machine)
                .then_some(Levels { version: None, folders: Vec::new() }),
        };
        // No version 1 hierarchy has this name, so these are the levels of version 2.
        let unified = process.map(|process| process.levels("pressure").folders).unwrap_or_default();
        let pressure = RESOURCES.map(|resource| {
            let own = unified.iter().filter(|level| level.is_own);
            let mut own = own.map(|level| level.folder.join(format!("{resource}.pressure")));
            own.find(|file| file.exists())
                .unwrap_or_else(|| root.join("proc/pressure").join(resource))
        });
        let meminfo = root.join("proc/meminfo");
        let memory_limit =
            memory_levels.and_then(|levels| memory::tightest(files, &meminfo, &levels));
        Self { memory_limit, pressure }
    }

    /// The facts that can be read, by name.
    pub(crate) fn read(&self) -> Vec<(String, f64)> {
        let files = &mut Files::default();
        let mut facts = Vec::new();
        if let Some(limit) = &self.memory_limit
            && let Some(free) = memory::free(files, limit)
        {
            let (used, limit) = (limit.value.saturating_sub(free) as f64, limit.value as f64);
            let memory =
                [("used-bytes", used), ("limit-bytes", limit), ("used-ratio", used / limit)];
            facts.extend(memory.map(|(name, value)| (format!("memory.{name}"), value)));
        }
        for (resource, file) in RESOURCES.iter().zip(&self.pressure) {
            facts.extend(stalls(resource, &files.text(file).unwrap_or_default()));
        }
        facts
    }
}

/// Reads lines such as `some avg10=1.50 avg60=0.30 avg300=0.06 total=912`, which are in percent.
fn stalls(resource: &str, text: &str) -> Vec<(String, f64)> {
    let mut facts = Vec::new();
    for tasks in ["some", "full"] {
        let words = field(text, tasks).unwrap_or_default().split(' ');
        for (window, percent) in words.filter_map(|word| word.split_once('=')) {
            if let ("avg10" | "avg60" | "avg300", Ok(share)) =
                (window, format!("{percent}e-2").parse())
            {
                facts.push((format!("pressure.{resource}.{tasks}.{window}"), share));
            }
        }
    }
    facts
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;

    use super::*;

    #[test]
    fn a_server_is_measured_in_its_own_cgroup_and_by_the_machine_where_that_has_no_figure() {
        let root = tempfile::tempdir().unwrap();
        let stall = |percent| format!("some avg10={percent} avg60=0.00 avg300=0.00 total=9\n");
        for (file, text) in [
            ("proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n"),
            ("proc/7/cgroup", "0::/pod/server\n"),
            ("proc/meminfo", "MemTotal: 100 kB\nMemAvailable: 90 kB\n"),
            ("proc/pressure/memory", &stall("1.00")),
            ("proc/pressure/io", &stall("2.00")),
            ("cg/pod/memory.max", "4000"),
            ("cg/pod/memory.stat", "anon 2900\nfile 1000\nshmem 100\n"),
            ("cg/pod/server/memory.pressure", &stall("37.50")),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let read = |subject| {
            let facts = BTreeMap::from_iter(UsageFiles::find(root.path(), subject).read());
            [
                "memory.used-ratio",
                "pressure.memory.some.avg10",
                "pressure.io.some.avg10",
                "pressure.cpu.some.avg10",
            ]
            .map(|name| facts.get(name).copied())
        };
        assert_eq!(read(Subject::Process(Some(7))), [Some(0.75), Some(0.375), Some(0.02), None]);
        assert_eq!(read(Subject::Machine), [Some(0.1), Some(0.01), Some(0.02), None]);
        for unseen in [Subject::Hidden, Subject::Process(Some(8))] {
            assert_eq!(read(unseen), [None, Some(0.01), Some(0.02), None]);
        }
    }
}
