//! Asks the policy about a round of samples, once for each scope and class.

use std::time::{Duration, Instant};

use weir_base::clock;
use weir_base::settings::Settings;
use weir_engine::call::WriterVerdict;
use weir_engine::decision::write::{self, Input, Write};
use weir_engine::policy::Policy;

use super::cadence;
use super::keys::CHECK_INTERVAL;
use super::lock_record::Locks;
use super::scope::{self, Scope};
use super::traffic::WriterReport;
use super::verdict::FolderVerdicts;
use super::volumes::{Marks, VolumeView};
use crate::server;

/// The policy's latest verdicts. Its methods take a class by its position in `classes`.
pub(super) struct Evaluator {
    server_id: String,
    /// `client` first.
    classes: Vec<String>,
    scopes: Vec<Scope>,
}

impl Evaluator {
    pub(super) fn new(settings: &Settings, classes: Vec<String>, locks: &Locks) -> Self {
        let scopes = Scope::all(settings, &classes, locks);
        Self { server_id: server::id(settings).unwrap_or_default(), classes, scopes }
    }

    /// Gives each volume the marks that the policy states for `client`, and returns how long to wait
    /// for the next sample.
    pub(super) fn evaluate(
        &mut self,
        policy: &Policy<Write>,
        views: &mut [VolumeView],
        writers: &[WriterReport],
        now: Instant,
    ) -> Duration {
        let settings = policy.settings();
        let fastest_fill = (!policy.is_builtin()).then(|| cadence::fastest_fill(&settings));
        let mut input = Input {
            server_id: self.server_id.clone(),
            unix_ms: clock::unix_ms(),
            ..Input::default()
        };
        let mut wait = settings.get(&CHECK_INTERVAL).min(LONGEST_WAIT);
        for scope in &mut self.scopes {
            let mut own = scope.select(views);
            input.volumes = own.iter().map(|view| view.for_policy(now)).collect();
            for (name, class) in self.classes.iter().zip(&mut scope.class_states) {
                input.class.clone_from(name);
                let of_class = writers.iter().filter(|writer| writer.class == *name);
                let of_class = of_class.map(WriterReport::for_policy).collect();
                wait = wait.min(class.evaluate(policy, &mut input, of_class, now));
                if let Some(rate) = fastest_fill.filter(|_| class.cause().is_none()) {
                    wait = wait.min(cadence::longest_wait(
                        &input.volumes,
                        &class.requests.limits,
                        rate,
                    ));
                }
            }
            for stated in
                scope.class_states.iter().take(1).flat_map(|client| &client.requests.limits)
            {
                if let Some(view) = own.get_mut(stated.volume as usize) {
                    view.marks = Some(Marks { limit: stated.limit, recover: stated.recover });
                }
            }
        }
        wait.max(SHORTEST_WAIT)
    }

    /// The verdict for all of the server.
    pub(super) fn verdict(&self, class: usize) -> &write::Verdict {
        scope::strictest(&self.scopes, class)
    }

    /// Empty unless each folder has a verdict of its own.
    pub(super) fn folder_verdicts(&self, class: usize) -> FolderVerdicts {
        let verdict = |scope: &Scope| {
            Some((scope.folder.clone()?, (&scope.class_states.get(class)?.verdict).into()))
        };
        self.enforced().filter_map(verdict).collect()
    }

    /// An agent counts a writer for its whole server, so the strictest verdict of any folder holds.
    pub(super) fn writer_verdict(&self, writer: &WriterReport) -> Option<WriterVerdict> {
        let class = self.classes.iter().position(|class| *class == writer.class)?;
        let states = self.enforced().filter_map(|scope| scope.class_states.get(class));
        let restrictions = states.flat_map(|state| &state.requests.writers);
        restrictions.filter(|it| it.name == writer.name).map(|it| it.verdict).min()
    }

    pub(super) fn locks(&self) -> Locks {
        scope::locks(&self.scopes, self.classes.iter().map(String::as_str))
    }

    /// Whether any class is refused for this cause, be it only by the last run.
    pub(super) fn is_locked_for(&self, cause: write::Cause) -> bool {
        let mut classes = self.scopes.iter().flat_map(|scope| &scope.class_states);
        classes.any(|class| class.cause() == Some(cause))
    }

    fn enforced(&self) -> impl Iterator<Item = &Scope> {
        self.scopes.iter().filter(|scope| scope.is_enforced)
    }
}

const SHORTEST_WAIT: Duration = Duration::from_millis(1);
/// Only so that the time of the next sample cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);
