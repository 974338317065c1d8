//! A table's floor: the snapshot id from which on nothing is dropped.

use weir_base::settings::Pairs;
use weir_base::text::quoted;
use weir_fluss::keys::{FLOOR_PREFIX, floor_key};
use weir_fluss::trim::table_plan::List;

/// The id of the first snapshot that a plan drops against the floor. Only a policy of one's own
/// can do that.
pub(super) fn first_broken(floor: &str, list: &List) -> Option<i64> {
    let floor: i64 = floor.parse().ok()?;
    let dropped = list.plan.dropped().iter().filter_map(|&position| list.items.get(position));
    dropped.map(|item| item.snapshot_id).find(|&id| id >= floor)
}

/// Says so if a floor was typed for a table that is not among these, while one of these has none.
/// That is most likely the wrong id in the key.
pub(super) fn misplaced(typed: &[String], in_force: &Pairs, tables: &[u64]) -> Option<String> {
    let keys: Vec<_> = tables.iter().map(|&table| floor_key(table)).collect();
    let stray =
        typed.iter().find(|typed| typed.starts_with(FLOOR_PREFIX) && !keys.contains(typed))?;
    let unprotected = tables.iter().find(|&&table| !in_force.contains_key(&floor_key(table)))?;
    Some(format!(
        "{} is not for a table of this trim, and table {unprotected} has no floor: give \
         `--table` with `--keep-from ID`",
        quoted(stray)
    ))
}
