//! Checks the manual's table of keys against the registry.

use std::fmt::Write;

use crate::support::{generated, weir};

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
    generated::check_part("docs/settings.md", &tables);
}
