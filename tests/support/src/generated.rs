//! Files that are written from the code. With `WEIR_BLESS` set, a test rewrites its file.

use std::{env, fs};

use super::repository;

const START: &str =
    "<!-- generated: `WEIR_BLESS=1 tests/run test manual` writes what follows -->\n";
const END: &str = "<!-- end of generated -->\n";

/// Asserts that a file of the repository has this text.
#[track_caller]
pub fn check(file: &str, text: &str) {
    let path = repository().join(file);
    if env::var_os("WEIR_BLESS").is_some() {
        return fs::write(path, text).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == text;
    assert!(is_current, "{file} is out of date: run this test with WEIR_BLESS=1");
}

/// The same for the marked part of a page.
#[track_caller]
pub fn check_part(file: &str, text: &str) {
    let page = fs::read_to_string(repository().join(file)).unwrap();
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    check(file, &format!("{before}{START}{text}\n{END}{after}"));
}
