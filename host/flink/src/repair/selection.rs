//! What a request names in a snapshot, and whether a copy lacks exactly that.

use std::collections::{BTreeMap, BTreeSet};

use weir_base::text::quoted;

use super::Request;
use super::error::Cause;
use crate::format::{Operator, Report, Share};

#[derive(Debug)]
pub(super) struct Selection {
    operator_ids: BTreeSet<String>,
    /// With none, the operators go whole.
    states: BTreeSet<String>,
}

/// How many names a message lists.
const LISTED: usize = 8;

impl Selection {
    pub(super) fn new(report: &Report, request: &Request) -> Result<Self, Cause> {
        let operators = request.operators.iter().map(|typed| find(report, typed));
        let operators: Vec<_> = operators.collect::<Result<_, _>>()?;
        let selection = Self {
            operator_ids: operators.iter().map(|operator| operator.id.clone()).collect(),
            states: request.states.iter().cloned().collect(),
        };
        if selection.drops_operators() {
            check_operators(report, &operators)?;
        } else {
            selection.check_states(&operators)?;
        }
        Ok(selection)
    }

    pub(super) fn has(&self, operator: &Operator) -> bool {
        self.operator_ids.contains(&operator.id)
    }

    pub(super) fn drops_operators(&self) -> bool {
        self.states.is_empty()
    }

    pub(super) fn drops(&self, state: &str) -> bool {
        self.states.contains(state)
    }

    /// Every name must drop something, since one that does not is most likely mistyped.
    fn check_states(&self, operators: &[&Operator]) -> Result<(), Cause> {
        let missing = |typed: String, operators: &[&Operator]| Cause::NoState {
            typed,
            operator: list(operators.iter().map(|operator| operator.label())),
            known: list(operators.iter().flat_map(|it| &it.states).map(|state| &*state.name)),
        };
        for name in &self.states {
            let mut states = operators.iter().flat_map(|operator| &operator.states);
            if states.clone().any(|state| state.name == *name && state.raw) {
                return Err(Cause::RawState(quoted(name)));
            } else if !states.any(|state| state.name == *name) {
                return Err(missing(quoted(name), operators));
            }
        }
        match operators.iter().find(|it| !it.states.iter().any(|state| self.drops(&state.name))) {
            Some(operator) => Err(missing(list(self.states.iter().map(|it| &**it)), &[operator])),
            None => Ok(()),
        }
    }

    /// Compares what the reader makes of the copy with what it makes of the source.
    pub(super) fn check(&self, before: &Report, after: &Report) -> Result<(), Cause> {
        let frame = |it: &Report| (it.version, it.checkpoint_id, it.bytes_outside_operators());
        let kept = before.operators.iter().filter(|it| !(self.drops_operators() && self.has(it)));
        let expected: BTreeMap<_, _> = kept.map(|it| (&it.id, self.contents(it, true))).collect();
        let found: BTreeMap<_, _> =
            after.operators.iter().map(|it| (&it.id, self.contents(it, false))).collect();
        if frame(before) != frame(after) || expected != found {
            return Err(Cause::Unproven("it differs from the source in state that stays".into()));
        }
        Ok(())
    }

    /// All that a copy must keep of an operator. The bytes of its handles can change with a path.
    fn contents<'a>(&self, operator: &'a Operator, is_source: bool) -> impl PartialEq + use<'a> {
        let data = |share: Share| (share.inline_bytes, share.referenced_bytes);
        let is_dropped = |name| is_source && self.has(operator) && self.drops(name);
        let states = operator.states.iter().filter(|state| !is_dropped(&state.name));
        // Dropped data stays in a file, where the reader counts it towards a neighbour.
        let states =
            states.map(|it| (&it.name, it.raw, it.mode.name(), it.elements, it.share.bytes));
        let Operator { parallelism, max_parallelism, subtasks, finished_subtasks, .. } = *operator;
        (
            (parallelism, max_parallelism, subtasks, finished_subtasks, operator.fully_finished),
            [operator.coordinator, operator.keyed, operator.channel].map(data),
            (operator.overhead.inline_bytes, operator.total().referenced_bytes),
            states.collect::<BTreeSet<_>>(),
        )
    }
}

fn check_operators(report: &Report, operators: &[&Operator]) -> Result<(), Cause> {
    if report.operators.iter().any(|operator| operator.channel.bytes > 0) {
        return Err(Cause::Unaligned);
    }
    match operators.iter().find(|it| it.fully_finished || it.finished_subtasks > 0) {
        Some(finished) => Err(Cause::Finished(quoted(finished.label()))),
        None => Ok(()),
    }
}

/// Before Flink 2.0 a file has only ids, but an id follows from the uid.
fn find<'a>(report: &'a Report, typed: &str) -> Result<&'a Operator, Cause> {
    let ids = [typed.to_ascii_lowercase(), id_of_uid(typed)];
    if let Some(operator) = report.operators.iter().find(|operator| ids.contains(&operator.id)) {
        return Ok(operator);
    }
    let is_named =
        |it: &&Operator| [&it.uid, &it.name].iter().any(|it| it.as_deref() == Some(typed));
    let named: Vec<_> = report.operators.iter().filter(is_named).collect();
    let typed = typed.to_owned();
    match *named {
        [operator] => Ok(operator),
        [] => Err(Cause::NoOperator {
            typed,
            known: list(report.operators.iter().map(Operator::label)),
        }),
        _ => Err(Cause::SeveralOperators { typed, ids: list(named.iter().map(|it| &*it.id)) }),
    }
}

pub(super) fn id_of_uid(uid: &str) -> String {
    let hash = murmur3::murmur3_x64_128(&mut uid.as_bytes(), 0).unwrap_or_default();
    format!("{:032x}", hash.swap_bytes())
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.take(LISTED).map(quoted).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
