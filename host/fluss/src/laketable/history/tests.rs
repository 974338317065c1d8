use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn fingerprints(list: &str) -> Vec<Fingerprint> {
    list.chars().map(|c| Fingerprint(c.to_ascii_lowercase().into())).collect()
}

/// The node after the archive of `trims[chosen]` is merged back. Each trim is a list of one-letter
/// entries, in which a capital marks one that it archived.
fn restore(trims: &[impl AsRef<str>], chosen: usize, node: &str) -> String {
    let mut history = History::default();
    for (index, trim) in trims.iter().enumerate() {
        let letters: Vec<char> = trim.as_ref().chars().collect();
        history.merge(&fingerprints(trim.as_ref()), |position| {
            let letter = letters[position];
            letter.is_uppercase().then(|| (index == chosen).then(|| letter.to_ascii_lowercase()))
        });
    }
    history.merge(&fingerprints(node), |_| None);
    let mut node = node.to_owned();
    for (position, &letter) in history.absent().into_iter().rev() {
        node.insert(position, letter);
    }
    node
}

#[test]
fn entries_return_to_the_middle_and_newer_commits_stay_last() {
    assert_eq!(restore(&["AbCDe"], 0, "befg"), "abcdefg");
}

#[test]
fn entries_that_are_present_are_skipped() {
    assert_eq!(restore(&["aBCDe"], 0, "acef"), "abcdef");
    assert_eq!(restore(&["aBCDe"], 0, "abcde"), "abcde");
}

#[test]
fn entries_go_to_the_head_once_fluss_has_dropped_all_their_neighbours() {
    assert_eq!(restore(&["aBCd"], 0, "xy"), "bcxy");
}

#[test]
fn an_entry_that_was_protected_at_first_returns_before_those_that_it_outlived() {
    let trims = ["aBCde", "ADefg"];
    assert_eq!(restore(&trims, 1, &restore(&trims, 0, "efg")), "abcdefg");
}

#[test]
fn identical_entries_keep_their_number_and_places() {
    assert_eq!(restore(&["Aab"], 0, "ab"), "aab");
    assert_eq!(restore(&["aBAc"], 0, "ac"), "abac");
    assert_eq!(restore(&["ABac"], 0, "ac"), "abac");
}

#[test]
fn a_new_copy_of_an_old_entry_does_not_drag_its_neighbours_to_the_end() {
    assert_eq!(restore(&["ABCd"], 0, "deb"), "acdeb");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

    #[test]
    fn archives_restored_in_any_order_give_back_the_order_of_commit(
        rounds in prop::collection::vec((1..5_usize, any::<u32>()), 1..6),
        order in Just((0..6).collect::<Vec<usize>>()).prop_shuffle(),
    ) {
        let mut letters = 'a'..='z';
        let (mut committed, mut node, mut trims) = (String::new(), String::new(), Vec::new());
        for (commits, mask) in rounds {
            let new: String = letters.by_ref().take(commits).collect();
            committed += &new;
            node += &new;
            let dropped = |at: usize| mask >> at & 1 == 1 && at + 1 < node.len();
            let mark = |(at, c): (usize, char)| if dropped(at) { c.to_ascii_uppercase() } else { c };
            let trim: String = node.char_indices().map(mark).collect();
            node = trim.replace(char::is_uppercase, "");
            trims.push(trim);
        }
        for chosen in order {
            node = restore(&trims, chosen, &node);
            prop_assert!(node.chars().is_sorted(), "{node} from {trims:?}");
        }
        prop_assert_eq!(node, committed);
    }
}
