//! `weir fleet publish`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use weir::policy::DecisionKind;
use weir::settings::{Pairs, SCHEMA};
use weir_base::clock;
use weir_base::settings::{Sources, quantity};
use weir_base::text::quoted;
use weir_engine::policy::published::Published;
use weir_fleet::manifest::{Canary, Plan, Release};
use weir_fleet::rollout::choose_canaries;
use weir_fleet::view::Discovery;

use super::follow::{Follow, Until};
use super::store::{OpenStore, StoreArgs};
use crate::arguments::parse_assignment;
use crate::client::HostArgs;
use crate::commands::policy::module::ModuleArgs;
use crate::output::{Exit, Output, UsageError};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// One of the policy's own settings, which travels with it; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
    sets: Vec<(String, String)>,
    /// Check the module with the hosts' settings file. Nothing in it is published
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The stage to start in
    #[arg(long, value_enum, default_value_t = Stage::Shadow)]
    stage: Stage,
    /// The hosts that serve it first: names between commas, or a share
    #[arg(long, value_name = "HOSTS", default_value = "10%", value_parser = parse_canary)]
    canary: Canary,
    /// Move on without `weir fleet advance`, once a stage has passed and has lasted this long
    #[arg(long, value_name = "DURATION", value_parser = quantity::duration)]
    auto: Option<Duration>,
    /// How many decisions each stage must compare, on all its hosts together
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    min_decisions: u64,
    /// Halt if it differs from the stable module on more than this share of decisions, on one host
    /// or on all together
    #[arg(long, value_name = "SHARE", default_value = "1%", value_parser = parse_share)]
    max_disagreement: f64,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Stage {
    /// Every host compares it with the module that serves
    Shadow,
    /// Some hosts serve it
    Canary,
    /// Every host serves it, with no trial
    All,
}

pub(super) fn run(args: &Args, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let (module, decision) = args.validated_module(out)?;
    let mut store = args.store.open(host, out)?;
    if args.stage != Stage::All {
        args.check_hosts(&store, decision)?;
    }
    let sha256 = store.publisher.add_module(&module)?;
    let release = Release { sha256, settings: Pairs::from_iter(args.sets.clone()) };
    let entry = store.entry(decision);
    let plan = args.plan();

    let next = match &entry.rollout {
        _ if args.stage == Stage::All || entry.stable.as_ref() == Some(&release) => {
            entry.serving(Some(release))
        }
        Some(rollout) if rollout.candidate == release && rollout.plan == plan => entry.clone(),
        _ if args.stage == Stage::Shadow => entry.starting(release, plan, clock::wall()),
        _ => entry
            .starting(release, plan, clock::wall())
            .advanced(decision.name(), &store.view()?)?,
    };
    if entry.rollout.is_some() && next.rollout != entry.rollout {
        out.note(format_args!(
            "this ends the rollout by {}: {}",
            entry.by,
            entry.describe(&SCHEMA)
        ));
    }
    Follow::after(&mut store, decision, next)?.run(Until::Paused)
}

impl Args {
    fn validated_module(&self, out: Output) -> anyhow::Result<(Published, DecisionKind)> {
        let settings = Sources::new(self.config.clone(), self.sets.clone()).read(&SCHEMA)?;
        let (module, decision) = self.module.load_one(&settings)?;
        if let Some((key, _)) = self.sets.iter().find(|(key, _)| !Release::may_have(decision, key))
        {
            bail!(UsageError(format!(
                "only the keys `weir.policy.{decision}.*` travel with this policy: set {} with \
                 `weir config set`",
                quoted(key)
            )));
        }
        let validated = module.validate(decision, &settings);
        let report = validated.context("the hosts would refuse it")?.report;
        report.warnings.iter().chain(&report.overrun).for_each(|warning| out.warn(warning));
        Ok((module.to_published(), decision))
    }

    /// Finds out now what would stop the rollout later.
    fn check_hosts(&self, store: &OpenStore, decision: DecisionKind) -> anyhow::Result<()> {
        let view =
            store.view().context("a rollout in stages needs a host, unlike `--stage all`")?;
        if view.found_by == Discovery::None {
            store.out.warn(
                "the host knows of no others, so it alone judges the rollout: set `weir.fleet.hosts`",
            );
        }
        choose_canaries(&self.canary, decision.name(), &view)?;
        Ok(())
    }

    fn plan(&self) -> Plan {
        Plan {
            canary: self.canary.clone(),
            auto_ms: self.auto.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
            min_decisions: self.min_decisions,
            max_disagreement: self.max_disagreement,
        }
    }
}

/// A bare number would be a host's name.
fn parse_canary(text: &str) -> Result<Canary, String> {
    if text.ends_with('%') {
        return parse_share(text).map(Canary::Share);
    }
    let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
    let names: Vec<_> = names.map(str::to_owned).collect();
    let fix = "write names such as `1,2`, or a share such as `10%`";
    if names.is_empty() { Err(fix.to_owned()) } else { Ok(Canary::Hosts(names)) }
}

/// A bare `1` could mean one percent or all.
fn parse_share(text: &str) -> Result<f64, String> {
    let share = quantity::number(text).ok().filter(|it| *it == 0.0 || text.ends_with('%'));
    share.filter(|it| (0.0..=1.0).contains(it)).ok_or("write a share from 0% to 100%".to_owned())
}
