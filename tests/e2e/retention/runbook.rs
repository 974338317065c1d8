//! Every command that the runbook or an alert gives, run as it stands.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{incident, wait_for_lead};
use crate::guests::Guest;
use crate::support::fleet::Fleet;
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::Ensemble;
use crate::support::{self, Run, Weir, repository, wait_for, wait_until, weir_command};

const PATH: &str = "/fluss/tabletservers/tables/42/laketable";

/// The node of the incident, at the default root.
fn incident() -> Option<(Ensemble, Znodes)> {
    let ensemble = Ensemble::start()?;
    let fluss = Znodes::connect(&ensemble.address());
    fluss.put_all([znodes::table("/fluss", "shop.orders", 42, true, None)]);
    fluss.put(PATH, incident::node(&incident::entries(incident::ENTRIES)));
    Some((ensemble, fluss))
}

fn entries(fluss: &Znodes) -> Vec<Value> {
    fluss.get(PATH)["lake_snapshots"].as_array().unwrap().clone()
}

fn commit(fluss: &Znodes) {
    let mut node = fluss.get(PATH);
    let list = node["lake_snapshots"].as_array_mut().unwrap();
    let next = list.last().unwrap()["snapshot_id"].as_u64().unwrap() / 2 + 1;
    list.push(incident::entry(next as usize).parse().unwrap());
    fluss.put(PATH, node);
}

/// The commands between backticks in a text.
fn quoted_commands(text: &str) -> impl Iterator<Item = &str> {
    text.split("`weir ").skip(1).map(|rest| rest.split('`').next().unwrap())
}

/// Gives the words after `weir` to a shell.
fn run(host: &Weir, command: &str) -> Run {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#""$0" {command}"#)]).arg(weir_command().get_program());
    support::run(shell.current_dir(host.path("")).env("WEIR_STATE_DIR", host.state_dir()))
}

#[test]
fn the_runbook_followed_word_for_word_rescues_the_node_and_can_be_undone() {
    let Some((ensemble, fluss)) = incident() else { return };
    let shell = Weir::new();
    let runbook = fs::read_to_string(repository().join("docs/rescue-znode.md")).unwrap();
    let runbook = runbook.replace("localhost:2181", &ensemble.address());
    let blocks = runbook.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let blocks = blocks.collect::<String>().replace("\\\n", "");
    let mut commands = blocks.lines().map(|line| line.strip_prefix("weir ").unwrap());
    let mut next = || commands.next().unwrap();

    run(&shell, next()).fails_with(&format!("{PATH} (shop.orders)"));
    run(&shell, next()).success().says("floor      none");
    run(&shell, next()).success().says("keeps every snapshot from 4000 on");
    assert_eq!(entries(&fluss).len(), incident::ENTRIES);
    run(&shell, next()).success().says("dropped 1999 entries");
    assert_eq!(entries(&fluss)[0]["snapshot_id"], 4000);
    commit(&fluss);

    let keeper_args =
        next().strip_prefix("run ").unwrap().replace("$PWD", &shell.path("").to_string_lossy());
    let mut keeper = Weir::new().args(keeper_args.split_whitespace()).start();
    wait_for_lead(&keeper);
    assert_eq!(keeper.status()["retention"]["error"], Value::Null);
    run(&shell, next()).success().says("1048575 for a reply");
    keeper.stop();

    run(&shell, next()).success().says("would restore 1997 entries");
    run(&shell, next()).success().says("restored 1997 entries");
    commit(&fluss);
    assert_eq!(commands.next(), None, "the runbook has a command that this test does not run");
    assert_eq!(quoted_commands(&runbook).find(|command| command.contains("--")), None);

    keeper.restart();
    wait_until("the keeper's trim", || entries(&fluss).len() < incident::ENTRIES * 6 / 10);
}

#[test]
fn the_command_in_the_keeper_s_alert_plans_the_trim_from_any_folder() {
    let Some((ensemble, _fluss)) = incident() else { return };
    let floor = "weir.policy.retention.earliest-snapshot.42";
    let host = Weir::new().args(["--zookeeper", &ensemble.address()]);
    let host = host.config(&format!("{floor}: 21")).start();
    for (local_floor, dropped) in [(None, 10), (Some(41), 20)] {
        if let Some(id) = local_floor {
            host.cli(["config", "set", "--local", &format!("{floor}={id}")]).success();
        }
        let command = wait_for("the alert", || {
            let alerts = host.status()["alerts"].to_string();
            quoted_commands(&alerts).find(|it| it.starts_with("zk trim")).map(str::to_owned)
        });
        run(&Weir::new(), &command).success().says(&format!("would drop {dropped} entries"));
    }
}

/// Alerts are raised by the libraries and the policies, so all their messages are searched.
#[test]
fn every_other_command_in_a_message_runs() {
    const KEY: &str = "weir.admission.timeout";
    let fleet = Fleet::start(1, None);
    let host = &fleet[0];
    host.serve("metadata", &Guest::new("metadata").build());
    host.cli(["config", "set", &format!("{KEY}=9s")]).success();
    let checkpoint = crate::flink::fixture("v4-flink1.20.5-union-checkpoint");

    let mut source = String::new();
    for folder in fs::read_dir(repository().join("host")).unwrap().map(|it| it.unwrap().path()) {
        if folder.join("src").is_dir() && !folder.ends_with("cli") {
            read_messages(&folder.join("src"), &mut source);
        }
    }
    read_messages(&repository().join("policies/metadata/src"), &mut source);
    let mut commands: Vec<_> = quoted_commands(&source).collect();
    commands.sort_unstable();
    commands.dedup();
    assert!(commands.len() >= 8, "{commands:?}");
    for command in commands {
        if command.starts_with("fleet ") {
            fleet.publish(&Guest::new("backoff").build(), "").success();
        }
        let typed = command.replace("FILE", checkpoint.to_str().unwrap()).replace("{keys}", KEY);
        let done = run(host, &typed);
        // This one needs a policy's crate around it, and says so.
        done.exits(if command == "policy build" { 1 } else { 0 });
    }
}

/// Adds the code below `folder`, without its comments and with its long strings joined.
fn read_messages(folder: &Path, all: &mut String) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            read_messages(&path, all);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let code = fs::read_to_string(path).unwrap();
            let lines = code.lines().map(str::trim).filter(|line| !line.starts_with("//"));
            all.extend(lines.map(|line| line.trim_end_matches('\\')));
        }
    }
}
