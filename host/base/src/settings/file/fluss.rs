//! How Fluss reads a line of the same file, so that the two never disagree without a warning.

use crate::settings::{Schema, Spec};
use crate::text::quoted;

/// Says how Fluss reads a line, if that is not `key` set to `text`.
pub(super) fn difference(
    schema: &Schema,
    raw: &str,
    key: &str,
    spec: &Spec,
    text: &str,
) -> Option<String> {
    let theirs = read(raw);
    if !spec.is_fluss() {
        let (other, _) =
            theirs.filter(|(other, _)| schema.find(other).is_some_and(Spec::is_fluss))?;
        let other = quoted(other);
        return Some(format!(
            "Fluss ignores nesting and reads this as {other}: write the whole key"
        ));
    }
    // A value that Weir cannot read is an error, which is more useful than this warning.
    let ours = (spec.respell)(text).ok()?;
    let cause = match theirs {
        Some((their_key, value)) if their_key == key => {
            if (spec.fluss_reads)(value) && (spec.respell)(value).is_ok_and(|v| v == ours) {
                return None;
            }
            "Fluss does not read the value as Weir does"
        }
        _ if raw.starts_with('\u{feff}') => "Fluss takes the byte order mark for part of the key",
        _ => "Fluss does not find the key in this form",
    };
    let shown = if spec.secret { "VALUE" } else { &ours };
    Some(format!("{cause}: write {}", quoted(&format!("{key}: {shown}"))))
}

fn read(raw: &str) -> Option<(&str, &str)> {
    let uncommented = raw.split('#').next()?;
    let (key, value) = uncommented.trim_ascii().split_once(": ")?;
    Some((key.trim_ascii(), value.trim_ascii()))
}
