//! Runs a module, or other settings, over a decision log.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_base::format::NewerFormatError;
use weir_base::settings::Schema;
use weir_base::{format, text};

use super::chain::FallbackChain;
use super::compare::Effect;
use super::log::{NEWER_FILE, OLDER_FILE};
use super::log_entry::{Entry, VERSION};
use super::offline::{OfflineError, PolicyModule};
use super::status::abridged;
use crate::call::{CallContext, Readings};
use crate::decision::{Decision, DecisionKind, with_decision};

/// What would have gone differently.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ReplayReport {
    /// The decisions that were asked again.
    pub replayed: u64,
    /// How many of them came out differently.
    pub different: u64,
    /// How many of the calls failed. A call that also failed in the log, in the same module, is not
    /// a difference.
    pub faults: u64,
    /// The module's warnings about its settings.
    pub warnings: BTreeSet<String>,
    /// What the module read and the log lacks, because the logged call did not read it. Such a fact
    /// is replayed as unknown, and the writers as none.
    pub unlogged: BTreeSet<String>,
    /// The lines of other decisions.
    pub other_decisions: u64,
    /// The lines that are not log entries, such as one that a crash cut short.
    pub unreadable: u64,
    /// The first differences, up to the number asked for.
    pub differences: Vec<Difference>,
}

/// One decision that came out differently.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// The log file.
    pub file: String,
    /// Its line, from 1.
    pub line: u64,
    /// When the decision was made.
    pub at: Timestamp,
    /// The input, with long lists cut short.
    pub input: Value,
    /// The facts and the writers that the replayed call read.
    pub read: Value,
    /// The answer in the log. Null if no policy could answer.
    pub logged: Value,
    /// The answer in the replay. Null after a fault.
    pub replayed: Value,
    /// Why the replayed call failed.
    pub fault: Option<String>,
}

/// Why a replay could not finish.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum ReplayError {
    #[error("cannot read the log `{}`: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot replay the log, because {0}")]
    Newer(#[from] NewerFormatError),
    #[error(transparent)]
    Module(#[from] OfflineError),
}

/// What to run over a log.
pub struct Replay<'a> {
    /// The candidate.
    pub module: &'a PolicyModule,
    /// The decision whose lines are replayed.
    pub decision: DecisionKind,
    /// The keys that settings may have.
    pub schema: &'static Schema,
    /// These override the settings that each line was decided with.
    pub settings: &'a [(String, String)],
    /// Whether those are complete, so that a logged key which they lack is unset.
    pub replaces_settings: bool,
    /// How many differences to list.
    pub max_listed: usize,
}

impl Replay<'_> {
    /// `log` is a file, or a state folder.
    pub fn run(&self, log: &Path) -> Result<ReplayReport, ReplayError> {
        let files = match (log.is_dir(), log.join(OLDER_FILE)) {
            (true, older) if older.exists() => vec![older, log.join(NEWER_FILE)],
            (true, _) => vec![log.join(NEWER_FILE)],
            (false, _) => vec![log.to_owned()],
        };
        with_decision!(self.decision, D => {
            let report = ReplayReport::default();
            let mut run = Run::<D> { replay: self, configured: None, report };
            files.iter().try_for_each(|file| run.file(file))?;
            Ok(run.report)
        })
    }
}

struct Run<'a, D: Decision> {
    replay: &'a Replay<'a>,
    /// The logged settings that the candidate was last configured for.
    configured: Option<(BTreeMap<String, String>, FallbackChain<D>)>,
    report: ReplayReport,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
    decision: Option<String>,
}

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const MAX_UNLOGGED: usize = 32;
const MAX_LINE_BYTES: u64 = 256 << 20;

impl<D: Decision> Run<'_, D> {
    fn file(&mut self, path: &Path) -> Result<(), ReplayError> {
        let failed = |source| ReplayError::Read { path: path.to_owned(), source };
        let mut reader = BufReader::new(File::open(path).map_err(failed)?);
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let length = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
            match length.map_err(failed)? as u64 {
                0 => break,
                MAX_LINE_BYTES => {
                    return Err(failed(io::Error::other("a line is too long for a decision log")));
                }
                _ => {
                    self.line(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line), path, number)?
                }
            }
        }
        Ok(())
    }

    fn line(&mut self, line: &[u8], path: &Path, number: u64) -> Result<(), ReplayError> {
        match serde_json::from_slice(line) {
            Ok(Header { version, .. }) if let Err(newer) = format::check(version, VERSION) => {
                return Err(newer.into());
            }
            Ok(Header { decision: Some(name), .. }) if name != D::KIND.name() => {
                self.report.other_decisions += 1
            }
            _ if line.trim_ascii().is_empty() => {}
            _ => match serde_json::from_slice(line) {
                Ok(entry) => self.entry(entry, path, number)?,
                Err(_) => self.report.unreadable += 1,
            },
        }
        Ok(())
    }

    fn entry(
        &mut self,
        entry: Entry<D::Input, D::Answer>,
        path: &Path,
        line: u64,
    ) -> Result<(), OfflineError> {
        let chain = match self.configured.take() {
            Some((settings, chain)) if settings == entry.settings => chain,
            _ => {
                let mut merged = entry.settings.clone();
                if self.replay.replaces_settings {
                    merged.clear();
                }
                merged.extend(self.replay.settings.iter().cloned());
                let settings = self.replay.schema.settings(merged)?;
                let chain = self.replay.module.chain::<D>(&settings)?;
                if self.report.warnings.len() < self.replay.max_listed {
                    self.report.warnings.extend(chain.warnings(&settings));
                }
                chain
            }
        };
        let mut context = CallContext::from(entry.read.clone());
        let answer = chain.decide_without_fallback(&entry.input, &mut context).map(|it| it.answer);
        self.configured = Some((entry.settings, chain));
        self.note_unlogged(&context.read, &entry.read);

        self.report.replayed += 1;
        self.report.faults += u64::from(answer.is_err());
        let logged = Effect::<D> { answer: entry.answer.as_ref(), requests: &entry.requests };
        let replayed = Effect {
            answer: answer.as_ref().ok().and_then(Option::as_ref),
            requests: &context.requests,
        };
        let same = match &answer {
            Ok(_) => replayed.agrees_with(&logged),
            // It faulted in the log too, and the same fallback would answer again.
            Err(_) => entry.fault.is_some() && entry.sha256 == self.replay.module.sha256(),
        };
        if !same {
            self.report.different += 1;
            if self.report.differences.len() < self.replay.max_listed {
                self.report.differences.push(Difference {
                    file: path.display().to_string(),
                    line,
                    at: entry.at,
                    input: abridged(&entry.input),
                    read: abridged(&context.read),
                    logged: logged.to_json(),
                    fault: answer.as_ref().err().map(ToString::to_string),
                    replayed: replayed.to_json(),
                });
            }
        }
        Ok(())
    }

    fn note_unlogged(&mut self, read: &Readings, logged: &Readings) {
        let facts = read.facts.keys().filter(|name| !logged.facts.contains_key(*name));
        let writers =
            (read.writers.is_some() && logged.writers.is_none()).then_some("heaviest-writers");
        let room = MAX_UNLOGGED.saturating_sub(self.report.unlogged.len());
        let names = facts.map(String::as_str).chain(writers).map(|name| text::printable(name, 256));
        self.report.unlogged.extend(names.take(room));
    }
}
