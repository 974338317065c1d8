//! The kernel's cgroup and mount tables, and its limit files.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| weir_guards::admission::resources::fuzz_cgroup_tables(
    data
));
