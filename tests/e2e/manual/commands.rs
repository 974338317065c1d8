//! Types the commands of a page into one shell.
//!
//! Those of a `sh` block must succeed. In a `console` block they must also print what follows their
//! `$` line, in which `…` stands for any text.

use std::fs;
use std::time::Instant;

use super::Operator;
use crate::support::{Dialogue, TIMEOUT, wait_until};

#[derive(Debug, Default)]
pub(super) struct Step {
    pub(super) command: String,
    output: Vec<String>,
}

pub(super) fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        let (language, lines) = block.split_once('\n').unwrap();
        // A block in a list is indented, as its last line shows.
        let indent = lines.rsplit('\n').next().unwrap();
        for line in lines.trim_end().lines().map(|line| line.strip_prefix(indent).unwrap_or(line)) {
            match (language, line.strip_prefix("$ "), steps.last_mut()) {
                ("sh" | "console", _, Some(last)) if last.is_unfinished() => {
                    last.command += &format!("\n{line}");
                }
                ("sh", ..) => steps.push(Step { command: line.into(), ..Step::default() }),
                ("console", Some(command), _) => {
                    steps.push(Step { command: command.into(), ..Step::default() })
                }
                ("console", None, Some(last)) => last.output.push(line.into()),
                _ => {}
            }
        }
    }
    steps
}

impl Step {
    fn is_unfinished(&self) -> bool {
        self.command.ends_with('\\') || shlex::split(&self.command).is_none()
    }

    fn is_shown_in(&self, printed: &str) -> bool {
        let shown = self.output.join("\n");
        shown.split('…').try_fold(printed, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
    }
}

pub(super) struct Shell<'a> {
    operator: &'a Operator,
    bash: Dialogue,
}

impl<'a> Shell<'a> {
    pub(super) fn new(operator: &'a Operator) -> Self {
        let serve =
            "while read -r _; do source /tmp/typed </dev/null &>/tmp/printed; echo $?; done";
        let mut bash = operator.machine.command("bash");
        let bash = Dialogue::start(bash.args(["-c", &format!("{}\n{serve}", operator.prelude)]));
        Self { operator, bash }
    }

    /// For what a test adds to the page. Every line must succeed.
    #[track_caller]
    pub(super) fn prepare(&mut self, script: &str) {
        for line in script.lines() {
            let (code, printed) = self.enter(line);
            assert_eq!(code, "0", "{line}\n{printed}");
        }
    }

    #[track_caller]
    pub(super) fn follow(&mut self, step: &Step) {
        let Step { command, output } = step;
        if command.starts_with("weir run ") {
            return self.start_host(command.trim_end_matches('&'));
        }
        // A reader types more slowly than a host starts, logs or loads a file.
        let only_asks = ["curl", "weir status", "weir fleet status", "weir policy replay"];
        let may_be_early = !output.is_empty() && only_asks.iter().any(|it| command.starts_with(it));
        let start = Instant::now();
        wait_until(command, || {
            let (code, printed) = self.enter(command);
            // A replay that finds differences exits 1, as `diff` does.
            let is_right =
                step.is_shown_in(&printed) && (code == "0" || command.contains("replay"));
            let may_retry = may_be_early && start.elapsed() < TIMEOUT / 2;
            assert!(
                is_right || may_retry,
                "$ {command}\nexited with {code}, and printed:\n{printed}"
            );
            is_right
        });
    }

    /// As in another terminal, where it takes the place of the page's earlier host.
    fn start_host(&mut self, command: &str) {
        self.prepare("[[ -z $host ]] || { kill $host && wait $host; }");
        self.enter(&format!(": >/tmp/host.log; {command} &>/tmp/host.log & host=$!"));
        self.prepare("eventually grep serving /tmp/host.log || { cat /tmp/host.log; false; }");
    }

    /// Gives the exit code, and what was printed.
    fn enter(&mut self, command: &str) -> (String, String) {
        fs::write(self.operator.machine.outside("/tmp/typed"), command).unwrap();
        let code = self.bash.ask(&["go"]);
        (code, fs::read_to_string(self.operator.machine.outside("/tmp/printed")).unwrap())
    }
}

#[test]
fn a_page_s_blocks_become_commands_and_other_output_is_noticed() {
    let page =
        "```sh\na \\\n  b\nc '{\n}'\n```\n```yaml\nd\n```\n  ```console\n  $ e\n  f…g\n  ```";
    let steps = steps(page);
    assert_eq!(Vec::from_iter(steps.iter().map(|it| &it.command)), ["a \\\n  b", "c '{\n}'", "e"]);
    assert_eq!(["f g", "g f"].map(|printed| steps[2].is_shown_in(printed)), [true, false]);
}
