use std::fs;

use tempfile::TempDir;

use super::*;

const GIB: u64 = 1 << 30;
const MACHINE: (u64, f64) = (64 * GIB, 16.0);

/// A made-up machine of 64 GiB and 16 CPUs.
struct Root(TempDir);

impl Root {
    fn new(cgroup: &str, mounts: &[String]) -> Self {
        Self(tempfile::tempdir().unwrap())
            .with("proc/meminfo", "MemTotal:       67108864 kB\nMemFree: 1 kB")
            .with("sys/devices/system/cpu/online", "0-15")
            .with_process("self", cgroup, mounts)
    }

    /// The usual v2 layout, with the process in `cgroup`.
    fn v2(cgroup: &str) -> Self {
        Self::new(&format!("0::{cgroup}"), &[v2("/", "/cg")])
    }

    fn with_process(self, name: &str, cgroup: &str, mounts: &[String]) -> Self {
        self.with(&format!("proc/{name}/cgroup"), cgroup)
            .with(&format!("proc/{name}/mountinfo"), &mounts.join("\n"))
            .with(&format!("proc/{name}/status"), "State:\tS\nPid:\t42\nCpus_allowed_list:\t0-15")
    }

    fn with(self, path: &str, text: &str) -> Self {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    fn with_gib(self, path: &str, gib: u64) -> Self {
        self.with(path, &(gib * GIB).to_string())
    }

    fn detect(&self) -> Resources {
        detect(self.0.path(), None).unwrap()
    }

    fn figures(&self) -> (u64, f64) {
        let found = self.detect();
        (found.memory_bytes, found.cpu_cores)
    }

    fn memory_of(&self, pid: u32) -> u64 {
        detect(self.0.path(), Some(pid)).unwrap().memory_bytes
    }
}

fn v2(root: &str, point: &str) -> String {
    format!("30 20 0:29 {root} {point} rw shared:4 - cgroup2 cgroup2 rw,nsdelegate")
}

fn v1(root: &str, point: &str, controllers: &str) -> String {
    format!("31 20 0:30 {root} {point} rw - cgroup cgroup rw,{controllers}")
}

#[test]
fn a_limit_on_a_parent_counts_and_is_named() {
    let root = Root::v2("/a/b")
        .with("cg/a/b/memory.max", "max")
        .with("cg/a/memory.max", "21474836480")
        .with("cg/a/b/cpu.max", "400000 100000")
        .with("cg/a/cpu.max", "75000 50000");
    let found = root.detect();
    assert_eq!((found.memory_bytes, found.cpu_cores), (21_474_836_480, 1.5));
    assert!(found.memory_source.ends_with("/cg/a/memory.max"), "{found:?}");
    assert!(found.cpu_source.ends_with("/cg/a/cpu.max"), "{found:?}");
    assert_eq!(found.warnings, [""; 0]);
}

#[test]
fn proc_cgroups_is_not_consulted() {
    let root = Root::v2("/")
        .with("proc/cgroups", "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpu\t0\t1\t1")
        .with("cg/memory.max", "2147483648");
    assert_eq!(root.figures().0, 2_147_483_648);
}

#[test]
fn every_unlimited_number_of_v1_gives_the_machine() {
    for unlimited in ["18446744073709551615", "9223372036854771712", "9223372036854710272", "-1"] {
        let found = Root::new("4:memory:/", &[v1("/", "/cg", "memory")])
            .with("proc/meminfo", "MemTotal: 15400952 kB")
            .with("cg/memory.limit_in_bytes", unlimited)
            .detect();
        assert_eq!(found.memory_bytes, 15_770_574_848);
        assert!(found.memory_source.ends_with("/proc/meminfo"));
        assert_eq!(found.warnings, [""; 0]);
    }
}

#[test]
fn limits_above_the_machine_are_capped() {
    let root = Root::v2("/").with_gib("cg/memory.max", 100).with("cg/cpu.max", "9900000 100000");
    assert_eq!(root.figures(), MACHINE);
}

#[test]
fn memory_high_counts_and_protections_do_not() {
    let root = Root::v2("/a")
        .with_gib("cg/a/memory.max", 8)
        .with_gib("cg/a/memory.high", 6)
        .with_gib("cg/a/memory.low", 1)
        .with_gib("cg/a/memory.swap.max", 1);
    assert_eq!(root.figures().0, 6 * GIB);
}

#[test]
fn a_cpuset_smaller_than_the_quota_wins() {
    let mounts = [v1("/", "/cpu", "cpu,cpuacct"), v1("/", "/set", "cpuset")];
    let root = Root::new("3:cpuset:/c\n2:cpu,cpuacct:/c", &mounts)
        .with("cpu/c/cpu.cfs_quota_us", "800000")
        .with("cpu/c/cpu.cfs_period_us", "100000")
        .with("set/c/cpuset.cpus", "1-2,3-4");
    assert_eq!(root.figures().1, 4.0);
}

#[test]
fn a_partition_is_not_narrowed_by_its_parent() {
    let root = Root::v2("/a")
        .with("cg/a/cpuset.cpus.effective", "0-11")
        .with("cg/cpuset.cpus.effective", "11-15");
    assert_eq!(root.figures().1, 12.0);
}

#[test]
fn cpus_that_are_allowed_but_offline_do_not_count() {
    let root = Root::v2("/")
        .with("proc/self/status", "Cpus_allowed_list:\t2-127")
        .with("sys/devices/system/cpu/online", "0-3");
    assert_eq!(root.figures().1, 2.0);
}

#[test]
fn cpus_that_lxcfs_renumbers_still_count() {
    let lxcfs = "9 1 0:9 /x /sys/devices/system/cpu/online rw - fuse.lxcfs lxcfs rw".to_owned();
    let root = Root::new("0::/", &[v2("/", "/cg"), lxcfs])
        .with("proc/self/status", "Cpus_allowed_list:\t2-5")
        .with("sys/devices/system/cpu/online", "0-3");
    assert_eq!(root.figures().1, 4.0);
}

#[test]
fn the_mask_stands_in_for_a_missing_list() {
    let root = Root::v2("/").with("proc/self/status", "Cpus_allowed:\t0000,00000712");
    assert_eq!(root.figures().1, 5.0);
}

#[test]
fn v1_reports_the_limit_of_a_hidden_parent() {
    let root = Root::new("4:memory:/pod/c", &[v1("/pod/c", "/cg", "memory")])
        .with("cg/memory.limit_in_bytes", "9223372036854771712")
        .with("cg/memory.stat", "hierarchical_memsw_limit 5\nhierarchical_memory_limit 4096");
    assert_eq!(root.figures().0, 4096);
}

#[test]
fn a_v1_parent_binds_only_with_hierarchy_on() {
    let root = Root::new("4:memory:/a/b", &[v1("/", "/cg", "memory")])
        .with_gib("cg/a/memory.limit_in_bytes", 1)
        .with_gib("cg/a/b/memory.limit_in_bytes", 3)
        .with("cg/a/b/memory.use_hierarchy", "0")
        .with("cg/a/memory.use_hierarchy", "0");
    assert_eq!(root.figures().0, 3 * GIB);
    assert_eq!(root.with("cg/a/memory.use_hierarchy", "1").figures().0, GIB);
}

#[test]
fn a_hybrid_host_may_split_the_controllers() {
    let root = Root::new("2:cpu:/a\n0::/b", &[v1("/", "/cpu", "cpu"), v2("/", "/unified")])
        .with("cpu/a/cpu.cfs_quota_us", "25000")
        .with("cpu/a/cpu.cfs_period_us", "100000")
        .with_gib("unified/b/memory.max", 2);
    assert_eq!(root.figures(), (2 * GIB, 0.25));
}

#[test]
fn a_nested_container_is_found_below_its_mount_root() {
    let root = Root::new("4:memory:/docker/a/docker/b", &[v1("/docker/a", "/cg", "memory")])
        .with_gib("cg/memory.limit_in_bytes", 4)
        .with_gib("cg/docker/b/memory.limit_in_bytes", 2);
    assert_eq!(root.figures().0, 2 * GIB);
}

#[test]
fn every_bind_mount_of_an_ancestor_counts_and_no_other() {
    let mounts =
        [v2("/pod/c", "/cg"), v2("/po", "/prefix"), v2("/pod/c/d", "/child"), v2("/", "/host")];
    let root = Root::new("0::/pod/c", &mounts)
        .with_gib("cg/memory.max", 8)
        .with_gib("prefix/memory.max", 1)
        .with_gib("child/memory.max", 1)
        .with_gib("host/pod/memory.max", 4);
    assert_eq!(root.figures().0, 4 * GIB);
}

#[test]
fn a_mount_that_another_covers_is_not_used() {
    // Through the covered mount, `/cg/a` would be us. It is our child.
    let root = Root::new("0::/a", &[v2("/", "/cg"), v2("/a", "/cg")])
        .with_gib("cg/memory.max", 4)
        .with_gib("cg/a/memory.max", 1);
    assert_eq!(root.figures().0, 4 * GIB);
}

#[test]
fn names_may_hold_spaces_colons_and_backslashes() {
    let mounts = [v2(r"/a\134x2db.slice", r"/my\040cgroups")];
    let root = Root::new(r"0::/a\x2db.slice/cri:c 1", &mounts)
        .with_gib("my cgroups/cri:c 1/memory.max", 2);
    assert_eq!(root.figures().0, 2 * GIB);
}

#[test]
fn a_name_cannot_move_the_cursor() {
    let found = Root::v2("/\x1b[2J").with_gib("cg/\x1b[2J/memory.max", 2).detect();
    assert!(found.memory_source.ends_with(r"/cg/\u{1b}[2J/memory.max"), "{found:?}");
}

#[test]
fn a_threaded_cgroup_takes_memory_from_its_domain() {
    let root = Root::v2("/domain/workers")
        .with("cg/domain/workers/cgroup.type", "threaded")
        .with("cg/domain/workers/cpu.max", "200000 100000")
        .with_gib("cg/domain/memory.max", 3);
    assert_eq!(root.figures(), (3 * GIB, 2.0));
}

#[test]
fn a_mount_from_before_the_namespace_is_searched() {
    let root = Root::new("0::/app", &[v2("/../..", "/cg")])
        .with_gib("cg/memory.max", 32)
        .with("cg/x/other/app/cgroup.procs", "420")
        .with_gib("cg/x/other/memory.max", 1)
        .with_gib("cg/y/ours/memory.max", 5);
    let unfound = root.detect();
    assert_eq!((unfound.memory_bytes, unfound.warnings.len()), (32 * GIB, 1));
    assert_eq!(root.with("cg/y/ours/app/cgroup.threads", "7\n42").figures().0, 5 * GIB);
}

#[test]
fn no_table_leads_out_of_a_mount() {
    for (cgroup, point) in [("/../out", "/cg"), ("/a/../../out", "/cg"), ("/", "/cg/../out")] {
        let found = Root::new(&format!("0::{cgroup}"), &[v2("/", point)])
            .with_gib("cg/a/memory.max", 1)
            .with_gib("out/memory.max", 1)
            .detect();
        assert_eq!(found.memory_bytes, MACHINE.0, "{cgroup} at {point}");
        assert!(found.warnings[0].contains("no mount shows"));
    }
}

#[test]
fn a_server_in_a_sibling_container_is_read_through_its_own_root() {
    let root = Root::v2("/")
        .with_gib("cg/memory.max", 1)
        .with_process("7", "0::/../server", &[v2("/../server", "/cg")])
        .with_gib("proc/7/root/cg/memory.max", 16);
    assert_eq!(root.memory_of(7), 16 * GIB);
    assert_eq!(root.figures().0, GIB);
}

#[test]
fn our_mounts_show_the_ancestors_that_a_container_cannot_see() {
    let root = Root::v2("/weir")
        .with_gib("cg/pod/memory.max", 4)
        .with_process("7", "0::/pod/server", &[v2("/pod/server", "/cg")])
        .with_gib("proc/7/root/cg/memory.max", 16);
    assert_eq!(root.memory_of(7), 4 * GIB);
}

#[test]
fn a_server_that_cannot_be_entered_is_an_error_unless_our_mounts_show_it() {
    let root = Root::v2("/")
        .with_process("7", "0::/../server", &[v2("/../server", "/cg")])
        .with_process("8", "0::/server", &[v2("/server", "/cg")])
        .with_gib("cg/server/memory.max", 2);
    // A link to itself cannot be followed, even by root.
    for pid in [7, 8] {
        std::os::unix::fs::symlink("root", root.0.path().join(format!("proc/{pid}/root"))).unwrap();
    }
    assert!(matches!(detect(root.0.path(), Some(7)), Err(DetectError::Denied(7))));
    assert_eq!(root.memory_of(8), 2 * GIB);
}

#[test]
fn a_missing_or_ended_process_is_an_error() {
    let root = Root::v2("/").with("proc/8/status", "State:\tZ (zombie)\nThreads:\t1");
    for pid in [7, 8] {
        assert!(matches!(detect(root.0.path(), Some(pid)), Err(DetectError::NoProcess(_))));
    }
}

#[test]
fn nonsense_is_skipped_with_a_warning() {
    for (memory, cpu) in [("", ""), ("0", "0 100000"), ("lots", "5 0"), ("-5", "NaN 1")] {
        let found = Root::v2("/a")
            .with("cg/a/memory.max", memory)
            .with("cg/a/cpu.max", cpu)
            .with_gib("cg/memory.max", 2)
            .detect();
        assert_eq!((found.memory_bytes, found.cpu_cores), (2 * GIB, 16.0));
        assert_eq!(found.warnings.len(), 2, "{found:?}");
    }
}

#[test]
fn a_pipe_is_not_waited_for() {
    let root = Root::v2("/").with("cg/cpu.max", "max");
    let pipe = root.0.path().join("cg/memory.max");
    rustix::fs::mkfifoat(rustix::fs::CWD, pipe, rustix::fs::Mode::RWXU).unwrap();
    assert!(root.detect().warnings[0].ends_with("not a regular file"));
}

#[test]
fn a_kernel_without_cgroups_gives_the_machine_and_an_empty_root_an_error() {
    assert_eq!(Root::new("", &[]).figures(), MACHINE);
    let error = detect(tempfile::tempdir().unwrap().path(), None).unwrap_err();
    assert!(error.to_string().starts_with("found no memory size in `"), "{error}");
}

#[test]
fn a_changed_limit_is_seen_at_once() {
    let root = Root::v2("/").with_gib("cg/memory.max", 2);
    assert_eq!(root.figures().0, 2 * GIB);
    assert_eq!(root.with_gib("cg/memory.max", 3).figures().0, 3 * GIB);
}

#[test]
fn mutated_tables_break_no_parser() {
    let tables = format!(
        "5:memory:/../a/b\n0::/a\n{}\n{}",
        v1("/../a", "/cg", "memory"),
        v2("/..", r"/c\040g")
    );
    let seeds = [
        tables.as_str(),
        "MemTotal: 18014398509481983 kB\nhierarchical_memory_limit 10",
        "State:\tZ\nNSpid:\t9\t1\nCpus_allowed:\tff,00000712\nCpus_allowed_list:\t1,4,8-10",
        "0-4294967295,0-16383",
        "150000 100000",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..20_000 {
        let mut data = seeds[round % seeds.len()].as_bytes().to_vec();
        for _ in 0..random.usize(0..6) {
            let at = random.usize(..data.len());
            match random.u8(0..4) {
                0 => data[at] = random.u8(..),
                1 => data.insert(at, *random.choice(b"/.:,- \n\\09").unwrap()),
                2 => drop(data.splice(at..at, *b"/../")),
                _ => drop(data.remove(at)),
            }
        }
        fuzz_cgroup_tables(&data);
    }
}
