//! Runs the commands of `docs/policies.md`, and checks that they print what it shows.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::TempDir;

use super::building;
use crate::support::{Process, Run, TIMEOUT, free_port, repository, run, tool, wait_for};

/// A `$` line, and the output below it. In that, `…` stands for any text.
struct Step<'a> {
    command: &'a str,
    output: Vec<&'a str>,
}

#[test]
fn its_commands_print_what_it_says() {
    let (Some(_), Some(_)) = (tool("curl"), tool("componentize-qjs")) else { return };
    let guide = fs::read_to_string(repository().join("docs/policies.md")).unwrap();
    let guide = guide.replace("127.0.0.1:9400", &format!("127.0.0.1:{}", free_port()));
    let steps = steps(&guide);
    assert!(steps.iter().any(|step| step.command.starts_with("weir policy promote")));

    let home = TempDir::new().unwrap();
    let mut background = Vec::new();
    for step in steps {
        if let Some(command) = step.command.strip_suffix('&') {
            let mut shell = shell(&format!("exec {command}"), home.path());
            background.push(Process::spawn(shell.stdout(Stdio::null()).stderr(Stdio::null())));
            continue;
        }
        // A reader types more slowly than a host starts, logs or loads a file.
        let may_be_early =
            ["curl", "weir policy replay"].iter().any(|c| step.command.starts_with(c));
        let start = Instant::now();
        wait_for(step.command, || {
            let printed = run(&mut shell(step.command, home.path()));
            let as_shown = step.is_met_by(&printed);
            let may_retry = may_be_early && start.elapsed() < TIMEOUT;
            assert!(as_shown || may_retry, "$ {}\n{printed:#?}", step.command);
            as_shown.then_some(())
        });
    }
}

fn steps(guide: &str) -> Vec<Step<'_>> {
    let blocks = guide.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut steps: Vec<Step<'_>> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push(Step { command, output: Vec::new() }),
            None => steps.last_mut().unwrap().output.push(line),
        }
    }
    steps
}

impl Step<'_> {
    fn is_met_by(&self, printed: &Run) -> bool {
        let (shown, both) =
            (self.output.join("\n"), format!("{}{}", printed.stderr, printed.stdout));
        let mut pieces = shown.split('…');
        let all_found =
            pieces.try_fold(both.as_str(), |rest, piece| Some(rest.split_once(piece)?.1));
        // A replay that finds differences exits 1, as `diff` does.
        all_found.is_some() && (printed.code == Some(0) || self.command.contains("replay"))
    }
}

fn shell(command: &str, home: &Path) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_weir")).parent().unwrap();
    let mut shell = building(Command::new("sh"));
    shell.args(["-c", &format!("PATH=\"$0:$PATH\"; {command}")]).arg(binaries);
    for name in ["WEIR_STATE_DIR", "WEIR_ADDRESS", "WEIR_TOKEN", "WEIR_TOKEN_FILE"] {
        shell.env_remove(name);
    }
    shell.current_dir(home).env("XDG_STATE_HOME", home).env("no_proxy", "*").stdin(Stdio::null());
    shell
}
