//! The memory limits of cgroups, and the machine's memory.

use std::path::Path;

use super::cgroup::{Level, Levels, Version};
use super::files::{Files, field};
use super::{Limit, lowest};

/// Version 1 writes "no limit" as a number near 2^63 or 2^64 that depends on the page size.
const UNLIMITED: u64 = 1 << 62;

pub(super) fn tightest(files: &mut Files, meminfo: &Path, levels: &Levels) -> Option<Limit<u64>> {
    let mut limits = Vec::new();
    limits.extend(files.parsed(meminfo, total).map(|value| Limit { value, file: meminfo.into() }));
    for level in &levels.folders {
        let names: &[&str] = match levels.version {
            // Past `memory.high` the kernel stalls a process, which for a server is an outage too.
            Some(Version::V2) => &["memory.max", "memory.high"],
            Some(Version::V1) if binds_v1(files, level) => &["memory.limit_in_bytes"],
            _ => &[],
        };
        for file in names.iter().map(|name| level.folder.join(name)) {
            limits.extend(files.parsed(&file, limit).map(|value| Limit { value, file }));
        }
    }
    // Version 1 also reports the tightest limit of all ancestors, hidden ones included.
    for level in &levels.folders {
        if level.is_own && levels.version == Some(Version::V1) {
            let file = level.folder.join("memory.stat");
            let inherited = files.text(&file).and_then(|stat| inherited(&stat));
            limits.extend(inherited.map(|value| Limit { value, file }));
        }
    }
    lowest(limits).filter(|limit| limit.value < UNLIMITED)
}

/// What is left of a limit once the page cache, which the kernel can drop, is taken as free.
pub(super) fn free(files: &mut Files, limit: &Limit<u64>) -> Option<u64> {
    if limit.file.ends_with("meminfo") {
        return kibibytes(&files.text(&limit.file)?, "MemAvailable:");
    }
    let stat = files.text(&limit.file.with_file_name("memory.stat"))?;
    let sum = |names: [&str; 2]| -> Option<u64> {
        names.iter().map(|name| field(&stat, name)?.parse::<u64>().ok()).sum()
    };
    let used = sum(["total_rss ", "total_shmem "]).or_else(|| sum(["anon ", "shmem "]))?;
    Some(limit.value.saturating_sub(used))
}

/// Before Linux 5.11, a parent could leave its children out of its memory accounting.
fn binds_v1(files: &mut Files, level: &Level) -> bool {
    level.is_own || files.text(&level.folder.join("memory.use_hierarchy")).as_deref() != Some("0")
}

fn limit(text: &str) -> Option<u64> {
    match text {
        "max" | "-1" => Some(UNLIMITED),
        _ => text.parse().ok().filter(|&bytes| bytes > 0),
    }
}

fn inherited(stat: &str) -> Option<u64> {
    limit(field(stat, "hierarchical_memory_limit ")?)
}

fn total(meminfo: &str) -> Option<u64> {
    kibibytes(meminfo, "MemTotal:").filter(|&bytes| bytes > 0)
}

/// A field of `meminfo`, in bytes.
fn kibibytes(meminfo: &str, name: &str) -> Option<u64> {
    field(meminfo, name)?.strip_suffix("kB")?.trim().parse::<u64>().ok()?.checked_mul(1024)
}

/// For fuzzing: no text may give a limit of zero.
#[cfg(any(test, feature = "testing"))]
pub(super) fn check_parsers(text: &str) {
    assert!(![limit(text), inherited(text), total(text)].contains(&Some(0)));
}

#[test]
fn the_page_cache_counts_as_free_under_each_kind_of_limit() {
    let dir = tempfile::tempdir().unwrap();
    for (limit, stat, text) in [
        ("memory.max", "memory.stat", "anon 1000\nfile 3000\nshmem 24\nanon_thp 0"),
        ("memory.limit_in_bytes", "memory.stat", "shmem 1\ntotal_rss 1000\ntotal_shmem 24"),
        ("meminfo", "meminfo", "MemTotal: 4 kB\nMemFree: 0 kB\nMemAvailable: 3 kB"),
    ] {
        std::fs::write(dir.path().join(stat), text).unwrap();
        let limit = Limit { value: 4096, file: dir.path().join(limit) };
        assert_eq!(free(&mut Files::default(), &limit), Some(3072), "{text}");
    }
}
