//! The files in examples/deploy, checked with the real binary and their own checkers.

mod alerts;
mod units;

use std::path::PathBuf;

fn example(name: &str) -> PathBuf {
    crate::support::repository().join("examples/deploy").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(example(name)).unwrap()
}
