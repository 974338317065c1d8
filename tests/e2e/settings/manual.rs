//! Checks the manual's table of keys against the registry.

use std::fmt::Write;
use std::{env, fs};

use crate::support::{repository, weir};

const START: &str =
    "<!-- keys: `WEIR_BLESS=1 just test settings::manual` writes what follows -->\n";
const END: &str = "<!-- end of keys -->\n";

#[test]
fn it_lists_every_key_as_the_binary_does() {
    let listed = weir(["config", "show", "--keys", "--json"]).success().json();
    let (mut tables, mut area) = (String::new(), "");
    for key in listed["keys"].as_array().unwrap() {
        let field = |name: &str| key[name].as_str().unwrap_or_default();
        if area != field("area") {
            area = field("area");
            let head = "| Key | Kind | Default | Change | Meaning |\n|---|---|---|---|---|";
            writeln!(tables, "\n### {area}\n\n{head}").unwrap();
        }
        let default = key["default"].as_str().map(|text| format!("`{text}`")).unwrap_or_default();
        let [name, kind, change, doc] = ["key", "kind", "change", "doc"].map(field);
        writeln!(tables, "| `{name}` | {kind} | {default} | {change} | {doc} |").unwrap();
    }

    let path = repository().join("docs/settings.md");
    let page = fs::read_to_string(&path).unwrap();
    let (before, after) = (page.split_once(START).unwrap().0, page.split_once(END).unwrap().1);
    let current = format!("{before}{START}{tables}\n{END}{after}");
    if env::var_os("WEIR_BLESS").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/settings.md is out of date: run this test with WEIR_BLESS=1");
}
