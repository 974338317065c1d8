//! What somebody probably meant by a key that Weir does not know.

use std::collections::BTreeSet;

use super::{Schema, Spec};
use crate::text::quoted;

impl Schema {
    /// The key's entry, or why it has none.
    pub fn require(&self, key: &str) -> Result<&'static Spec, String> {
        self.find(key).ok_or_else(|| unknown(self, key))
    }
}

pub(super) fn unknown(schema: &Schema, key: &str) -> String {
    match closest(key, key.len() / 4, schema.all()) {
        Some(likely) => format!("Weir has no such key: did you mean {}?", quoted(&likely)),
        None => "Weir has no such key: `weir config show --keys` lists them".to_owned(),
    }
}

/// A warning for somebody else's key that is very like one of those `known`.
pub(super) fn near_miss(key: &str, known: impl Iterator<Item = &'static Spec>) -> Option<String> {
    let likely = closest(key, if key.len() < 12 { 1 } else { 2 }, known)?;
    Some(format!("Weir does not read this key: did you mean {}?", quoted(&likely)))
}

fn closest(
    key: &str,
    most_edits: usize,
    specs: impl Iterator<Item = &'static Spec>,
) -> Option<String> {
    if key.len() > super::layers::MAX_KEY_BYTES {
        return None;
    }
    let typed = fold(key);
    let ranked = specs.filter_map(|spec| {
        let known = with_member_of(spec, key)?;
        let folded = fold(&known);
        let edits = if lacks_or_adds_prefix(&typed, &folded) || has_same_words(&typed, &folded) {
            most_edits
        } else if typed.len().abs_diff(folded.len()) <= most_edits {
            strsim::osa_distance(&typed, &folded)
        } else {
            return None;
        };
        (edits <= most_edits).then_some((edits, known))
    });
    ranked.min_by_key(|(edits, _)| *edits).map(|(_, known)| known)
}

/// `proxy.routes` for `weir.proxy.routes`, or `weir.data.dirs` for `data.dirs`.
fn lacks_or_adds_prefix(typed: &str, known: &str) -> bool {
    let lacks = known.split_once('.').is_some_and(|(_, tail)| tail == typed);
    (lacks && typed.contains('.')) || typed.strip_prefix("weir.") == Some(known)
}

/// The words of a long key in another order, or all but one of them.
fn has_same_words(typed: &str, known: &str) -> bool {
    let [typed, known] = [typed, known].map(|key| key.split('.').collect::<BTreeSet<_>>());
    known.len() >= 5
        && typed.len() >= 5
        && typed.is_subset(&known)
        && known.len() - typed.len() <= 1
}

/// A family's key for the member that `key` has in the wildcard's place.
fn with_member_of(spec: &Spec, key: &str) -> Option<String> {
    let Some((before, after)) = spec.around_wildcard() else { return Some(spec.name.to_owned()) };
    let skipped = before.matches('.').count();
    let rest = key.splitn(skipped + 1, '.').nth(skipped)?;
    let member = if after.is_empty() { rest } else { rest.split('.').next()? };
    (!member.is_empty()).then(|| [before, member, after].concat())
}

/// Case and the choice of separator are the most common typing mistakes, so they are ignored.
fn fold(key: &str) -> String {
    key.to_lowercase().replace(['-', '_', ' ', '–', '—'], ".")
}
