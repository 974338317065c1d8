//! What the manual's sentences name must exist: pages, headings, commands, flags, settings, metrics.

use std::collections::BTreeSet;
use std::fs;

use super::{all_pages, read_page};
use crate::support::{repository, weir};

/// A page without its blocks of code.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// Each text between backticks, with the page that has it.
fn spans() -> BTreeSet<(String, String)> {
    let mut spans = BTreeSet::new();
    for (path, page) in all_pages() {
        spans.extend(
            prose(&page).split('`').skip(1).step_by(2).map(|it| (it.to_owned(), path.clone())),
        );
    }
    spans
}

/// As GitHub makes them.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = heading
            .trim()
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        kept.replace(' ', "-")
    };
    prose(page)
        .lines()
        .filter(|it| it.starts_with('#'))
        .map(|it| anchor(it.trim_start_matches('#')))
        .collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (path, page) in all_pages() {
        let (own, text) = (repository().join(&path), prose(&page));
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { own.clone() } else { own.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor);
            if !target.exists() || !anchor.is_empty() && !has_anchor() {
                broken.push(format!("{path}: {link}"));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_in_a_sentence_has_those_subcommands_and_flags() {
    let spans = spans();
    let commands = Vec::from_iter(
        spans.iter().filter_map(|(it, path)| Some((it.strip_prefix("weir ")?, path))),
    );
    assert!(commands.len() > 50, "{commands:?}");
    for (command, path) in commands {
        let words = command.split_whitespace();
        let names = words.clone().take_while(|word| word.starts_with(char::is_lowercase)).take(2);
        let help = weir(names.chain(["--help"]));
        assert_eq!(help.code, Some(0), "{path}: `weir {command}`: {}", help.stderr);
        for flag in words.filter(|word| word.starts_with("--")) {
            assert!(help.stdout.contains(flag), "{path}: `weir {command}` has no `{flag}`");
        }
    }
}

#[test]
fn every_setting_and_metric_in_a_sentence_exists() {
    let listed = weir(["config", "show", "--keys", "--json"]).success().json();
    let keys = Vec::from_iter(
        listed["keys"].as_array().unwrap().iter().map(|it| it["key"].as_str().unwrap()),
    );
    // The agent's options and the facts of one call look like settings.
    let others = read_page("docs/agent.md") + &read_page("docs/facts.md");
    let metrics = read_page("docs/metrics.md");
    let mut unknown = Vec::new();
    for (span, path) in spans() {
        let name = span.split(['=', '{', '<', ' ']).next().unwrap().trim_end_matches(':');
        let is_known = if name.starts_with("weir.") {
            let is_key = |key: &&str| {
                key.starts_with(name)
                    || key.split_once('<').is_some_and(|(family, _)| name.starts_with(family))
            };
            keys.iter().any(is_key)
                || others.contains(&format!("| `{name}` |"))
                || NOT_SETTINGS.contains(&name)
        } else {
            !name.starts_with("weir_")
                || name.contains([':', '/', '.'])
                || metrics.contains(&format!("`{name}` |"))
        };
        unknown.extend((!is_known).then(|| format!("{path}: {span}")));
    }
    assert!(unknown.is_empty(), "{unknown:#?}");
}

const NOT_SETTINGS: &[&str] = &[
    "weir.sock",
    "weir.service",
    "weir.Random()",
    "weir.agent.core",
    "weir.agent.kafka",
    "weir.agent.fluss",
];
