//! Finds the folders of a process's cgroup and its ancestors, as cgroups(7) and
//! cgroup_namespaces(7) describe them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::files::{self, Files};
use crate::mounts::{self, Mount};

/// The most folders that a search for an unnamed cgroup visits, on each level.
const MAX_SEARCHED: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    V1,
    V2,
}

/// The cgroups that one controller puts over a process.
pub(super) struct Levels {
    /// `None` where the process has no such controller.
    pub(super) version: Option<Version>,
    /// For each mount that shows any of them, innermost first.
    pub(super) folders: Vec<Level>,
}

pub(super) struct Level {
    pub(super) folder: PathBuf,
    /// The process's own cgroup, as opposed to an ancestor.
    pub(super) is_own: bool,
}

impl Levels {
    /// The process is in a cgroup that we could not find.
    pub(super) fn is_hidden(&self) -> bool {
        self.version.is_some() && !self.folders.iter().any(|level| level.is_own)
    }
}

/// The mounts of one process, and the folder that their mount points are relative to.
pub(super) struct View {
    base: PathBuf,
    mounts: Vec<Mount>,
}

impl View {
    pub(super) fn read(files: &mut Files, process: &Path, base: PathBuf) -> Self {
        let table = files.bytes(&process.join("mountinfo")).unwrap_or_default();
        let mut mounts: Vec<_> = mounts::parse(&table).collect();
        // A mount hides the earlier ones at its point.
        let mut points = HashSet::new();
        mounts.reverse();
        mounts.retain(|mount| points.insert(mount.point.clone()));
        mounts.reverse();
        Self { base, mounts }
    }

    /// LXCFS lists a container's CPUs as 0 to n - 1, whichever they really are.
    pub(super) fn renumbers_cpus(&self) -> bool {
        self.mounts.iter().any(|mount| {
            mount.fs_type == "fuse.lxcfs" && mount.point.starts_with("/sys/devices/system/cpu")
        })
    }
}

/// A process's cgroup table, and the views in which to look for its cgroups.
pub(super) struct Cgroups<'a> {
    pub(super) table: &'a [u8],
    pub(super) views: &'a [View],
    pub(super) pid: Option<u32>,
}

impl Cgroups<'_> {
    pub(super) fn levels(&self, controller: &str) -> Levels {
        let Some((version, cgroup)) = membership(self.table, controller) else {
            return Levels { version: None, folders: Vec::new() };
        };
        let mut folders = Vec::new();
        for view in self.views {
            for mount in view.mounts.iter().filter(|mount| serves(mount, version, controller)) {
                let (Some(point), Some(route)) = (inside(&mount.point), route(&mount.root, cgroup))
                else {
                    continue;
                };
                let top = view.base.join(point);
                match self.follow(&top, &route) {
                    Some(own) => folders.extend(
                        own.ancestors()
                            .take_while(|folder| folder.starts_with(&top))
                            .map(|folder| Level { folder: folder.into(), is_own: folder == own }),
                    ),
                    None => folders.push(Level { folder: top, is_own: false }),
                }
            }
        }
        Levels { version: Some(version), folders }
    }

    /// The process's own folder. Where the namespace hides names, it is the one that lists us.
    fn follow(&self, top: &Path, route: &Route) -> Option<PathBuf> {
        let named = |from: &Path| from.iter().chain(&route.names).collect::<PathBuf>();
        if route.unnamed == 0 {
            return Some(named(top));
        }
        let mut candidates = vec![top.to_owned()];
        for _ in 0..route.unnamed {
            candidates = candidates
                .iter()
                .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten())
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|entry| entry.path())
                .take(MAX_SEARCHED)
                .collect();
        }
        let pid = self.pid?.to_string();
        candidates.iter().map(|folder| named(folder)).find(|folder| lists(folder, &pid))
    }
}

/// A threaded cgroup has no readable `cgroup.procs`. Its main thread has the process's number.
fn lists(folder: &Path, pid: &str) -> bool {
    ["cgroup.threads", "cgroup.procs"]
        .iter()
        .find_map(|name| files::read(&folder.join(name)).ok())
        .is_some_and(|list| list.split(|&byte| byte == b'\n').any(|line| line == pid.as_bytes()))
}

/// The process's cgroup for a controller. One that a v1 hierarchy holds is not on v2.
fn membership<'a>(table: &'a [u8], controller: &str) -> Option<(Version, &'a Path)> {
    let mut unified = None;
    for line in table.split(|&byte| byte == b'\n') {
        // The path comes last, and may hold colons of its own.
        let mut fields = line.splitn(3, |&byte| byte == b':');
        let (Some(id), Some(controllers), Some(path)) =
            (fields.next(), fields.next(), fields.next())
        else {
            continue;
        };
        let path = Path::new(OsStr::from_bytes(path));
        if controllers.split(|&byte| byte == b',').any(|name| name == controller.as_bytes()) {
            return Some((Version::V1, path));
        }
        if id == b"0" && controllers.is_empty() {
            unified = Some((Version::V2, path));
        }
    }
    unified
}

fn serves(mount: &Mount, version: Version, controller: &str) -> bool {
    match version {
        Version::V1 => mount.fs_type == "cgroup" && mount.has_super_option(controller),
        Version::V2 => mount.fs_type == "cgroup2",
    }
}

/// The way down from a mount's top to a cgroup.
#[derive(Debug, PartialEq, Eq)]
struct Route {
    /// Levels above the namespace's root, whose names the kernel does not show. They come first.
    unnamed: usize,
    names: PathBuf,
}

/// `None` unless the mount's root is the cgroup or one of its ancestors.
fn route(mount_root: &Path, cgroup: &Path) -> Option<Route> {
    let (root_ups, root_names) = split_ups(mount_root)?;
    let (ups, names) = split_ups(cgroup)?;
    let unnamed = root_ups.checked_sub(ups)?;
    if unnamed > 0 && root_names != Path::new("") {
        return None;
    }
    Some(Route { unnamed, names: names.strip_prefix(root_names).ok()?.to_owned() })
}

/// A path outside the reader's namespace starts with `..`. Anywhere else, `..` is refused.
fn split_ups(path: &Path) -> Option<(usize, PathBuf)> {
    let parts = path.strip_prefix("/").ok()?.components();
    let ups = parts.clone().take_while(|part| *part == Component::ParentDir).count();
    let names = parts.skip(ups).map(|part| matches!(part, Component::Normal(_)).then_some(part));
    Some((ups, names.collect::<Option<_>>()?))
}

/// An absolute path as a relative one that cannot leave the folder it is joined to.
fn inside(path: &Path) -> Option<PathBuf> {
    split_ups(path).and_then(|(ups, names)| (ups == 0).then_some(names))
}

/// For fuzzing: no pair of tables may lead out of a mount.
#[cfg(any(test, feature = "testing"))]
pub(super) fn check_tables(table: &[u8], mounts: &[Mount]) {
    let Some((_, cgroup)) = membership(table, "memory") else { return };
    for mount in mounts {
        let below = route(&mount.root, cgroup).map(|route| route.names);
        for path in [inside(&mount.point), below].into_iter().flatten() {
            assert!(path.components().all(|part| matches!(part, Component::Normal(_))), "{path:?}");
        }
    }
}
