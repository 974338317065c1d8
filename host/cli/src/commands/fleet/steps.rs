//! `weir fleet advance`, `resume`, `halt` and `rollback`.

use anyhow::bail;
use weir::policy::DecisionKind;
use weir::settings::SCHEMA;
use weir_fleet::manifest::Entry;
use weir_fleet::rollout::StepError;

use super::follow::{Follow, Until};
use super::store::{OpenStore, StoreArgs};
use crate::arguments::module_name;
use crate::client::HostArgs;
use crate::commands::policy::module::decision_parser;
use crate::output::{Exit, Output, UsageError};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The decision, if more than one could be meant
    #[arg(value_parser = decision_parser())]
    decision: Option<DecisionKind>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct AdvanceArgs {
    /// Also if hosts are behind, or too few decisions were compared. A halt still counts
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    step: Args,
}

#[derive(Debug, clap::Args)]
pub(super) struct RollbackArgs {
    /// A module that has been on all hosts: its hash, or `builtin`
    #[arg(long, value_name = "HASH", value_parser = module_name)]
    to: String,
    #[command(flatten)]
    step: Args,
}

pub(super) fn advance(args: &AdvanceArgs, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    follow(&args.step, Until::Advanced { force: args.force }, host, out)
}

pub(super) fn resume(args: &Args, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    follow(args, Until::Paused, host, out)
}

fn follow(args: &Args, until: Until, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let mut store = args.store.open(host, out)?;
    let decision = args.choose(&store, |entry| entry.rollout.is_some())?;
    let entry = store.entry(decision);
    Follow::after(&mut store, decision, entry)?.run(until)
}

pub(super) fn halt(args: &Args, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let mut store = args.store.open(host, out)?;
    let decision = args.choose(&store, |entry| entry.rollout.is_some())?;
    let entry = store.entry(decision);
    if entry.rollout.is_none() && entry.halted.is_none() {
        bail!(
            "no rollout of `{decision}` is going on: undo one that has ended with `weir fleet rollback`"
        );
    }
    let halted = entry.halted(&format!("by {}", store.author().name()));
    Follow::after(&mut store, decision, halted)?.await_hosts()
}

pub(super) fn roll_back(args: &RollbackArgs, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let mut store = args.step.store.open(host, out)?;
    let decision = args.step.choose(&store, |entry| {
        !matches!(entry.rolled_back_to(&args.to, &SCHEMA), Err(StepError::UnknownRelease { .. }))
    })?;
    let entry = store.entry(decision).rolled_back_to(&args.to, &SCHEMA)?;
    Follow::after(&mut store, decision, entry)?.await_hosts()
}

impl Args {
    /// The decision that was typed, or the only one that `fits`. If none does, it is the one that was
    /// changed last, as by a command that was killed after its last step.
    fn choose(
        &self,
        store: &OpenStore,
        fits: impl Fn(&Entry) -> bool,
    ) -> anyhow::Result<DecisionKind> {
        let manifest = &store.latest.manifest;
        let entries =
            || manifest.entries().filter(|(it, _)| self.decision.is_none_or(|typed| typed == *it));
        let fitting: Vec<_> =
            entries().filter(|(_, it)| fits(it)).map(|(it, _)| it.name()).collect();
        if let [_, _, ..] = *fitting {
            bail!(UsageError(format!("name the decision: `{}`", fitting.join("` or `"))));
        }
        match entries().max_by_key(|(_, entry)| (fits(entry), entry.changed)) {
            Some((decision, _)) => Ok(decision),
            None => {
                let what = self.decision.map(|it| format!("`{it}` ")).unwrap_or_default();
                bail!("no {what}policy has been published in `{}`", store.publisher.store())
            }
        }
    }
}
