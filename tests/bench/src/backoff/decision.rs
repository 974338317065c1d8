//! One decision through the sandbox, with fuel on, against the same rule in regorus's compiled VM.

use std::hint::black_box;

use anyhow::{Context, Result};
use weir::settings::SCHEMA;
use weir_engine::decision::backoff::{Backoff, Cause, Input};
use weir_engine::policy::Policy;

use crate::measure::{Report, nanos_per_call};

/// An attempt and a random number.
type Question = (u32, f64);

pub(super) fn run(report: &mut Report) -> Result<()> {
    let policy = Policy::<Backoff>::load(&SCHEMA.defaults().into(), None)?;
    let delay_ms = |&(attempt, random): &Question| {
        let input = Input { cause: Cause::DiskLocked, attempt, random, ..Input::default() };
        policy.decide(&input).ok().map(|ruling| ruling.delay_ms)
    };
    let mut random = fastrand::Rng::with_seed(4);
    let questions: Vec<Question> = (0..64).map(|_| (random.u32(..8), random.f64())).collect();
    let answers = questions.iter().map(delay_ms);
    let answers: Vec<u64> = answers.collect::<Option<_>>().context("the policy did not answer")?;
    let peer = peer::Rule::compile(&questions, &answers)?;

    let weir = |threads| {
        nanos_per_call(threads, 100_000, || {
            let mut questions = questions.iter().cycle();
            move || _ = black_box(questions.next().map(delay_ms))
        })
    };
    // In turns, and each has its best: a neighbour that takes a core only ever adds time.
    let rounds = [(); 15].map(|()| [weir(1), peer.nanos(1), weir(2), peer.nanos(2)]);
    let [one, peer_one, two, peer_two] = std::array::from_fn(|column| {
        rounds.iter().filter_map(|round| round.get(column).copied()).fold(f64::MAX, f64::min)
    });
    report.figure("a decision, on 1 and 2 threads", format_args!("{one:.0} ns, {two:.0} ns"));
    report.figure("the same in regorus", format_args!("{peer_one:.0} ns, {peer_two:.0} ns"));
    report.at_least("times faster than regorus", peer_one / one, 5.0);
    report.at_least("throughput of 2 threads over 1", 2.0 * one / two, 1.6);
    Ok(())
}

#[cfg(feature = "peers")]
mod peer {
    use std::hint::black_box;

    use anyhow::{Result, ensure};
    use regorus::languages::rego::compiler::Compiler;
    use regorus::rvm::vm::{ExecutionMode, RegoVM};
    use regorus::{Engine, Value};

    use super::Question;
    use crate::measure::nanos_per_call;

    pub(super) struct Rule(Vec<Question>);

    impl Rule {
        /// Fails unless it gives the same answers.
        pub(super) fn compile(questions: &[Question], answers: &[u64]) -> Result<Self> {
            let rule = Self(questions.to_vec());
            let (mut vm, inputs) = rule.load()?;
            for (input, &answer) in inputs.into_iter().zip(answers) {
                vm.set_input(input);
                let theirs = vm.execute()?.as_u64()?;
                ensure!(theirs == answer, "regorus answers {theirs} where Weir answers {answer}");
            }
            Ok(rule)
        }

        /// In its fastest mode: no limits, inputs built beforehand, nothing shared between threads.
        pub(super) fn nanos(&self, threads: usize) -> f64 {
            nanos_per_call(threads, 10_000, || {
                #[expect(clippy::expect_used, reason = "`compile` has loaded it once")]
                let (mut vm, inputs) = self.load().expect("the rule loads");
                let mut inputs = inputs.into_iter().cycle();
                move || {
                    vm.set_input(inputs.next().unwrap_or(Value::Null));
                    let _ = black_box(vm.execute());
                }
            })
        }

        fn load(&self) -> Result<(RegoVM, Vec<Value>)> {
            const ENTRY: &str = "data.backoff.delay_ms";
            let mut engine = Engine::new();
            engine.add_policy("rule.rego".into(), include_str!("rule.rego").into())?;
            let policy = engine.compile_with_entrypoint(&ENTRY.into())?;
            let mut vm = RegoVM::new();
            vm.set_execution_mode(ExecutionMode::RunToCompletion);
            vm.load_program(Compiler::compile_from_policy(&policy, &[ENTRY])?);
            let mut inputs = Vec::new();
            for (attempt, random) in &self.0 {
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
        pub(super) fn compile(_: &[super::Question], _: &[u64]) -> anyhow::Result<Self> {
            anyhow::bail!("regorus is not built in: run `just bench`, or add `--features peers`")
        }

        pub(super) fn nanos(&self, _threads: usize) -> f64 {
            match *self {}
        }
    }
}
