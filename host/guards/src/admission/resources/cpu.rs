//! The CPU quotas of cgroups, and the CPUs that a process may run on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cgroup::{Levels, Version};
use super::files::{Files, field};
use super::{Limit, lowest};

/// Twice the most that the kernel can be built for.
const MAX_CPUS: u32 = 16_384;
const DEFAULT_PERIOD_US: &str = "100000";

type Cpus = BTreeSet<u32>;

/// What the kernel says of CPUs outside any cgroup.
pub(super) struct Machine<'a> {
    pub(super) status: &'a str,
    pub(super) status_path: PathBuf,
    pub(super) online_path: PathBuf,
    pub(super) online_is_renumbered: bool,
}

pub(super) fn tightest(
    files: &mut Files,
    machine: &Machine<'_>,
    cpusets: &Levels,
    quotas: &Levels,
) -> Option<Limit<f64>> {
    let mut limits = Vec::from_iter(usable_cpus(files, machine, cpusets));
    for level in &quotas.folders {
        limits.extend(match quotas.version {
            Some(Version::V1) => quota_v1(files, &level.folder),
            _ => quota_v2(files, &level.folder),
        });
    }
    lowest(limits).filter(|limit| limit.value.is_finite())
}

/// The CPUs that every list allows, and the last list that took some away.
fn usable_cpus(files: &mut Files, machine: &Machine<'_>, cpusets: &Levels) -> Option<Limit<f64>> {
    let allowed =
        affinity(machine.status).map(|value| Limit { value, file: machine.status_path.clone() });
    // The affinity can name CPUs that are not plugged in.
    let online = (!machine.online_is_renumbered)
        .then(|| files.parsed(&machine.online_path, list))
        .flatten()
        .map(|value| Limit { value, file: machine.online_path.clone() });
    let lists = [allowed, cpuset(files, cpusets), online].into_iter().flatten();
    let usable = lists.reduce(|usable, next| {
        let value = &usable.value & &next.value;
        // The process runs somewhere, so a list that would leave it no CPU does not apply to it.
        let narrows = !value.is_empty() && value.len() < usable.value.len();
        if narrows { Limit { value, file: next.file } } else { usable }
    })?;
    Some(Limit { value: usable.value.len() as f64, file: usable.file })
}

/// The innermost cpuset. An ancestor's leaves out the CPUs that it gave to a partition below it.
fn cpuset(files: &mut Files, cpusets: &Levels) -> Option<Limit<Cpus>> {
    let names: &[&str] = match cpusets.version? {
        Version::V1 => &["cpuset.effective_cpus", "cpuset.cpus"],
        Version::V2 => &["cpuset.cpus.effective"],
    };
    let from_own = cpusets.folders.iter().skip_while(|level| !level.is_own);
    from_own
        .flat_map(|level| names.iter().map(|name| level.folder.join(name)))
        .find_map(|file| Some(Limit { value: list(&files.text(&file)?)?, file }))
}

fn quota_v2(files: &mut Files, folder: &Path) -> Option<Limit<f64>> {
    let file = folder.join("cpu.max");
    Some(Limit { value: files.parsed(&file, cpu_max)?, file })
}

fn quota_v1(files: &mut Files, folder: &Path) -> Option<Limit<f64>> {
    let file = folder.join("cpu.cfs_quota_us");
    let quota = files.parsed(&file, quota)?;
    let period = files.parsed(&folder.join("cpu.cfs_period_us"), micros)?;
    Some(Limit { value: quota / period, file })
}

fn cpu_max(text: &str) -> Option<f64> {
    let mut fields = text.split_ascii_whitespace();
    Some(quota(fields.next()?)? / micros(fields.next().unwrap_or(DEFAULT_PERIOD_US))?)
}

fn quota(text: &str) -> Option<f64> {
    match text {
        "max" | "-1" => Some(f64::INFINITY),
        _ => micros(text),
    }
}

fn micros(text: &str) -> Option<f64> {
    text.parse::<u64>().ok().filter(|&micros| micros > 0).map(|micros| micros as f64)
}

/// Some sandboxes give only the mask.
fn affinity(status: &str) -> Option<Cpus> {
    field(status, "Cpus_allowed_list:")
        .and_then(list)
        .or_else(|| field(status, "Cpus_allowed:").and_then(mask))
}

/// The list format of cpuset(7), such as `1,4,8-10`.
fn list(text: &str) -> Option<Cpus> {
    let mut cpus = Cpus::new();
    let mut named = 0;
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        named = last.checked_sub(first)?.saturating_add(1).saturating_add(named);
        if named > MAX_CPUS {
            return None;
        }
        cpus.extend(first..=last);
    }
    Some(cpus)
}

/// The mask format of cpuset(7), such as `0000,00000712`.
fn mask(text: &str) -> Option<Cpus> {
    let mut cpus = Cpus::new();
    for (digit, lowest) in text.chars().rev().filter(|&c| c != ',').zip((0..MAX_CPUS).step_by(4)) {
        let bits = digit.to_digit(16)?;
        cpus.extend((0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| lowest + bit));
    }
    (!cpus.is_empty()).then_some(cpus)
}

/// For fuzzing: no text may give no CPU at all, or a list without bound.
#[cfg(any(test, feature = "testing"))]
pub(super) fn check_parsers(text: &str) {
    assert!(cpu_max(text).is_none_or(|cores| cores > 0.0));
    for cpus in [affinity(text), list(text), mask(text)].into_iter().flatten() {
        assert!((1..=MAX_CPUS as usize).contains(&cpus.len()));
    }
}
