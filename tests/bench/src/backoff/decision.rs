//! One decision through the sandbox, against the same rule in regorus's compiled VM. It is made as in
//! `weir run`: with fuel, the metric of its time, and the decision log.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir::settings::SCHEMA;
use weir_base::state::StateDir;
use weir_engine::decision::backoff::{Backoff, Cause, Input};
use weir_engine::policy::log::DecisionLog;
use weir_engine::policy::{Policies, PolicySources};

use crate::measure::{Report, median, nanos_per_call};

/// An attempt and a random number.
type Question = (u32, f64);

/// Calls are timed in groups, since reading the clock costs a tenth of one.
const GROUP: u32 = 20;
/// So many groups in a turn, and a turn so often, stay within what the log takes. A decision that
/// the log drops is cheaper.
const GROUPS: usize = 15;
const TURN: Duration = Duration::from_millis(60);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let home = tempfile::tempdir()?;
    let sources = PolicySources::new(None, StateDir::open(home.path(), &[])?);
    let policies = Policies::load(&SCHEMA.defaults().into(), sources)?;
    let (policy, log) = (policies.get::<Backoff>(), DecisionLog::start(&policies)?);
    let delay_ms = |&(attempt, random): &Question| {
        let input = Input { cause: Cause::DiskLocked, attempt, random, ..Input::default() };
        policy.decide(&input).ok().map(|ruling| ruling.delay_ms)
    };
    let mut random = fastrand::Rng::with_seed(4);
    let questions: Vec<Question> = (0..64).map(|_| (random.u32(..8), random.f64())).collect();
    let answers = questions.iter().map(delay_ms);
    let answers: Vec<u64> = answers.collect::<Option<_>>().context("the policy did not answer")?;
    let formula = peer::Rule::compile(include_str!("formula.rego"), &questions, &answers)?;
    let table = peer::Rule::compile(include_str!("table.rego"), &questions, &answers)?;
    let weir = || {
        let mut questions = questions.iter().cycle();
        move || _ = black_box(questions.next().map(delay_ms))
    };

    for (form, rule) in [("the policy's formula", formula), ("a table of its results", table)] {
        let [ours, theirs] = medians(weir(), rule.caller());
        report.figure(
            &format!("beside {form}"),
            format_args!("{ours:.0} ns; regorus {theirs:.0} ns"),
        );
        report.at_least("times faster than regorus", theirs / ours, 10.0);
    }
    let logged = log.status();
    ensure!(logged.written > 0 && logged.dropped == 0, "the log did not keep up: {logged:?}");

    // In turns, and each has its best: a neighbour that takes a core only ever adds time.
    let rounds = [(); 7].map(|()| [1, 2].map(|threads| nanos_per_call(threads, 100_000, weir)));
    let best = |best: [f64; 2], round: [f64; 2]| [best[0].min(round[0]), best[1].min(round[1])];
    let [one, two] = rounds.into_iter().fold([f64::MAX; 2], best);
    report.figure("in a storm, on 1 and 2 threads", format_args!("{one:.0} ns, {two:.0} ns"));
    report.at_least("throughput of 2 threads over 1", 2.0 * one / two, 1.6);
    Ok(())
}

/// The nanoseconds of a call to each. They take turns for six seconds.
fn medians(mut weir: impl FnMut(), mut peer: impl FnMut()) -> [f64; 2] {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..100 {
        let turn = Instant::now();
        ours.extend([(); GROUPS].map(|()| nanos_in_group(&mut weir)));
        while turn.elapsed() < TURN {
            theirs.push(nanos_in_group(&mut peer));
        }
    }
    [median(ours), median(theirs)]
}

fn nanos_in_group(mut call: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..GROUP).for_each(|_| call());
    start.elapsed().as_secs_f64() * 1e9 / f64::from(GROUP)
}

#[cfg(feature = "peers")]
mod peer {
    use std::hint::black_box;

    use anyhow::{Result, ensure};
    use regorus::languages::rego::compiler::Compiler;
    use regorus::rvm::vm::{ExecutionMode, RegoVM};
    use regorus::{Engine, Value};

    use super::Question;

    pub(super) struct Rule {
        rego: &'static str,
        questions: Vec<Question>,
    }

    impl Rule {
        /// Fails unless it gives the same answers.
        pub(super) fn compile(
            rego: &'static str,
            questions: &[Question],
            answers: &[u64],
        ) -> Result<Self> {
            let rule = Self { rego, questions: questions.to_vec() };
            let (mut vm, inputs) = rule.load()?;
            for (input, &answer) in inputs.into_iter().zip(answers) {
                vm.set_input(input);
                let theirs = vm.execute()?.as_u64()?;
                ensure!(theirs == answer, "regorus answers {theirs} where Weir answers {answer}");
            }
            Ok(rule)
        }

        /// In its fastest mode: no limits, and inputs built beforehand.
        pub(super) fn caller(&self) -> impl FnMut() + use<> {
            #[expect(clippy::expect_used, reason = "`compile` has loaded it once")]
            let (mut vm, inputs) = self.load().expect("the rule loads");
            let mut inputs = inputs.into_iter().cycle();
            move || {
                vm.set_input(inputs.next().unwrap_or(Value::Null));
                let _ = black_box(vm.execute());
            }
        }

        fn load(&self) -> Result<(RegoVM, Vec<Value>)> {
            const ENTRY: &str = "data.backoff.delay_ms";
            let mut engine = Engine::new();
            engine.add_policy("rule.rego".into(), self.rego.into())?;
            let policy = engine.compile_with_entrypoint(&ENTRY.into())?;
            let mut vm = RegoVM::new();
            vm.set_execution_mode(ExecutionMode::RunToCompletion);
            vm.load_program(Compiler::compile_from_policy(&policy, &[ENTRY])?);
            let mut inputs = Vec::new();
            for (attempt, random) in &self.questions {
                let input = serde_json::json!({
                    "cause": "disk_locked", "attempt": attempt, "random": random,
                });
                inputs.push(Value::from_json_str(&input.to_string())?);
            }
            Ok((vm, inputs))
        }
    }
}

#[cfg(not(feature = "peers"))]
mod peer {
    pub(super) enum Rule {}

    impl Rule {
        pub(super) fn compile(_: &str, _: &[super::Question], _: &[u64]) -> anyhow::Result<Self> {
            anyhow::bail!("regorus is not built in: run `just bench`, or add `--features peers`")
        }

        pub(super) fn caller(&self) -> fn() {
            match *self {}
        }
    }
}
