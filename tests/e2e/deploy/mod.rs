//! The files in examples/deploy, checked with the real binary and their own checkers.

mod alerts;
mod dashboard;
mod haproxy;
mod incidents;
mod kubernetes;
mod nginx;

use std::path::PathBuf;

fn example(name: &str) -> PathBuf {
    crate::support::repository().join("examples/deploy").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(example(name)).unwrap()
}

/// An example with each of these texts replaced, all of which it must have.
fn adapted(name: &str, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(read(name), |text, (from, to)| {
        assert!(text.contains(from), "`{name}` has no `{from}`");
        text.replace(from, to)
    })
}
