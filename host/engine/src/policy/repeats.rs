//! Keeps decisions that say nothing new, such as those on an unchanged disk, out of the log.

use std::collections::HashMap;

use crate::decision::DedupKey;

/// The state that was last logged for each subject, and by which generation.
#[derive(Debug, Default)]
pub(super) struct Repeats(HashMap<u64, (u64, u64)>);

/// Callers choose the subjects. Forgetting them all costs one more line for each.
const MAX_SUBJECTS: usize = 16_384;

impl Repeats {
    pub(super) fn is_new(&mut self, generation: u64, key: DedupKey) -> bool {
        if self.0.len() >= MAX_SUBJECTS && !self.0.contains_key(&key.subject) {
            self.0.clear();
        }
        self.0.insert(key.subject, (generation, key.state)) != Some((generation, key.state))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decision::metadata::Metadata;
    use crate::decision::retention::Retention;
    use crate::decision::write::Write;
    use crate::decision::{Decision, metadata, retention, write};

    #[test]
    fn a_disk_is_logged_when_it_moves_or_its_verdict_class_or_generation_changes() {
        let mut repeats = Repeats::default();
        let mut is_new = |generation, class: &str, available_bytes, verdict| {
            let volume =
                write::Volume { total_bytes: 1_000_000, available_bytes, ..<_>::default() };
            let input =
                write::Input { class: class.into(), volumes: vec![volume], ..<_>::default() };
            let ruling = write::Ruling { verdict, next_sample_ms: available_bytes };
            repeats.is_new(generation, Write::dedup_key(&input, &ruling).unwrap())
        };
        assert!(is_new(1, "client", 500_900, write::Verdict::Allow));
        assert!(is_new(1, "bulk", 500_900, write::Verdict::Allow));
        assert!(!is_new(1, "client", 500_000, write::Verdict::Allow));
        assert!(is_new(1, "client", 499_999, write::Verdict::Allow));
        assert!(is_new(1, "client", 499_999, write::Verdict::Throttle(9)));
        assert!(!is_new(1, "client", 499_999, write::Verdict::Throttle(8)));
        assert!(is_new(2, "client", 499_999, write::Verdict::Throttle(8)));
    }

    #[test]
    fn a_list_that_is_kept_whole_is_logged_as_it_fills() {
        let mut repeats = Repeats::default();
        let logged = [100, 140, 150, 400].map(|total_bytes| {
            let input = retention::Input { total_bytes, budget_bytes: 1000, ..<_>::default() };
            repeats.is_new(1, Retention::dedup_key(&input, &<_>::default()).unwrap())
        });
        assert_eq!(logged, [true, false, true, true]);
    }

    #[test]
    fn an_allowed_znode_write_is_logged_in_another_subtree_or_size() {
        let mut repeats = Repeats::default();
        let mut is_new = |name: &str, bytes| {
            let (name, occasion) = (name.to_owned(), metadata::Occasion::ZnodeWrite);
            let input = metadata::Input { occasion, name, bytes, ..<_>::default() };
            repeats.is_new(1, Metadata::dedup_key(&input, &metadata::Verdict::Allow).unwrap())
        };
        assert!(is_new("/a/b/c/1/state", 100) && !is_new("/a/b/c/2/state", 120));
        assert!(is_new("/a/b/c/2/state", 1000) && is_new("/a/b/d/2/state", 100));
        assert!(is_new("/queue/n-1", 100) && !is_new("/queue/n-2", 100));
    }

    #[test]
    fn callers_that_invent_names_cannot_grow_the_table() {
        let mut repeats = Repeats::default();
        for name in 0..3 * MAX_SUBJECTS {
            let input = retention::Input { name: name.to_string(), ..<_>::default() };
            let dedup_key = Retention::dedup_key(&input, &retention::Ruling::default()).unwrap();
            assert!(repeats.is_new(1, dedup_key) && !repeats.is_new(1, dedup_key));
        }
        assert_eq!(repeats.0.len(), MAX_SUBJECTS);
    }
}
