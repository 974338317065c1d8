//! The cluster that is to restore a snapshot, and whether the snapshot fits it.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use serde::Serialize;
use weir::settings::SCHEMA;
use weir_base::settings::kind::{Kind, Positive, Size};
use weir_base::settings::{Settings, Sources};
use weir_base::text::size;
use weir_flink::cluster::{Cluster, Clusters, FlinkConfig, Version};
use weir_flink::fit::{self, Fit, Message, Messages};
use weir_flink::format::Report;
use weir_flink::keys::misread_frame_size;
use weir_storage::Location;

use crate::arguments::parse_assignment;
use crate::output::{Output, Style, UsageError, bar};

pub(super) const BAR_CELLS: usize = 12;

/// A flag wins over `--flink-config`, and that over the settings.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The cluster that restores it")]
pub(super) struct Target {
    /// The job's parallelism at the restore [default: as in the file]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=32_768))]
    pub(super) parallelism: Option<u32>,
    /// Flink's RPC frame size, `pekko.framesize` [default: 10mb]
    #[arg(long, value_name = "SIZE", value_parser = frame_size)]
    frame_size: Option<(u64, String)>,
    /// Flink's version, such as 1.20 [default: judged as 2.1 and older]
    #[arg(long, value_name = "VERSION", value_parser = Version::read)]
    flink_version: Option<Version>,
    /// Flink's config.yaml or conf folder, to take those two from
    #[arg(long, value_name = "PATH")]
    flink_config: Option<PathBuf>,
    /// Weir's settings file, to judge as a host with it would
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A setting that wins over the file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
}

/// The largest task at a restore.
#[derive(Debug, Serialize)]
pub(super) struct Restore<'a> {
    pub(super) operator_id: Option<&'a str>,
    /// The least state that it receives.
    pub(super) bytes: u64,
    /// The most.
    upper_bytes: u64,
    pub(super) frame_size_bytes: u64,
    pub(super) flink_version: Option<Version>,
    pub(super) parallelism: u32,
    /// Whether `result` is `fits`.
    pub(super) fits: bool,
    pub(super) result: Fit,
    #[serde(flatten)]
    pub(super) messages: Messages,
    /// Those that are sure to fit.
    fitting_parallelisms: Vec<RangeInclusive<u32>>,
    #[serde(skip)]
    max_parallelism: u32,
}

fn frame_size(text: &str) -> Result<(u64, String), String> {
    Ok((<Positive<Size>>::read(text)?, text.to_owned()))
}

impl Target {
    pub(super) fn settings(&self, out: Output) -> anyhow::Result<Settings> {
        let settings = Sources::new(self.config.clone(), self.set.clone()).read(&SCHEMA)?;
        let mut keys = settings.file().into_iter().flat_map(|file| file.keys.keys());
        if keys.any(|key| key.starts_with("pekko.") || key.starts_with("jobmanager.")) {
            out.warn(
                "`--config` takes only Weir's keys from a file: for Flink's, give `--flink-config`",
            );
        }
        settings.warnings().iter().for_each(|warning| out.warn(warning));
        Ok(settings)
    }

    /// For this `_metadata` file.
    pub(super) fn cluster(
        &self,
        settings: &Settings,
        file: &Location,
        out: Output,
    ) -> anyhow::Result<Cluster> {
        let mut failure = None;
        let clusters = Clusters::new(settings, |path| {
            FlinkConfig::read(path).map_err(|why| failure = Some(why)).ok()
        });
        if let Some(why) = failure {
            bail!(why);
        }
        let absolute = file.local().and_then(|path| std::path::absolute(path).ok());
        let mut cluster =
            clusters.of_file(&absolute.map_or(file.clone(), |it| file.with_path(it))).clone();
        if let Some(path) = &self.flink_config {
            cluster = cluster.configured_by(&FlinkConfig::read(path).map_err(|why| anyhow!(why))?);
        }
        cluster.version = self.flink_version.or(cluster.version);
        if let Some((bytes, text)) = &self.frame_size {
            misread_frame_size(text).into_iter().for_each(|warning| out.warn(warning));
            (cluster.frame_size, cluster.frame_setting) = (*bytes, "--frame-size".to_owned());
        }
        Ok(cluster)
    }

    pub(super) fn restore<'a>(
        &self,
        report: &'a Report,
        cluster: &Cluster,
    ) -> Result<Restore<'a>, UsageError> {
        let highest = report.max_parallelism();
        if let Some(parallelism) = self.parallelism.filter(|&it| it > highest) {
            return Err(UsageError(format!(
                "Flink does not restore at a parallelism of {parallelism}: the job's maximum is \
                 {highest}"
            )));
        }
        let task = report.task_state(self.parallelism);
        let messages = Messages::new(task, cluster);
        Ok(Restore {
            operator_id: report.largest_restore(self.parallelism).map(|it| it.id.as_str()),
            bytes: task.received.lower_bytes,
            upper_bytes: task.received.upper_bytes,
            frame_size_bytes: cluster.frame_size,
            flink_version: cluster.version,
            parallelism: self.parallelism.unwrap_or(report.parallelism()),
            fits: messages.result() == Fit::Fits,
            result: messages.result(),
            messages,
            fitting_parallelisms: fit::fitting_parallelisms(report, cluster),
            max_parallelism: highest,
        })
    }
}

impl Restore<'_> {
    pub(super) fn describe(&self, text: &mut String, title: &str, out: Output) -> fmt::Result {
        let version = match self.flink_version {
            Some(version) => format!("Flink {version}"),
            None => "Flink 2.1 or older".to_owned(),
        };
        writeln!(
            text,
            "{}: {} the {} frame size, at a parallelism of {} on {version}",
            out.paint(Style::Bold, title),
            out.paint(style(self.result), self.result.words()),
            size(self.frame_size_bytes),
            self.parallelism,
        )?;
        let Messages { deployment, acknowledgement } = self.messages;
        for (name, Message { size: bounds, result }) in
            [("deployment", deployment), ("acknowledgement", acknowledgement)]
        {
            let share = bounds.lower_bytes as f64 / self.frame_size_bytes as f64;
            writeln!(
                text,
                "  {} {:>6.1}%  {name:<15} {:>10} to {:>10}  {}",
                out.paint(style(result), bar(share, BAR_CELLS)),
                share * 100.0,
                size(bounds.lower_bytes),
                size(bounds.upper_bytes),
                result.words(),
            )?;
        }
        match (&*self.fitting_parallelisms, self.parallelisms()) {
            ([only], _) if *only.end() == self.max_parallelism => {
                writeln!(text, "  It fits down to a parallelism of {}.", only.start())
            }
            (_, Some(words)) => writeln!(text, "  It fits at a parallelism of {words}."),
            (_, None) => writeln!(text, "  It is not sure to fit at any parallelism."),
        }
    }

    /// Those that fit, such as `4, or 9 to 128`.
    pub(super) fn parallelisms(&self) -> Option<String> {
        let words = |range: &RangeInclusive<u32>| match range.clone().into_inner() {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first} to {last}"),
        };
        self.fitting_parallelisms.iter().map(words).reduce(|all, next| format!("{all}, or {next}"))
    }
}

fn style(result: Fit) -> Style {
    match result {
        Fit::Fits => Style::Green,
        Fit::MayNotFit => Style::Yellow,
        _ => Style::Red,
    }
}
