//! Modules from the fleet's store.

use super::*;
use crate::policy::published::{Assignment, Published, ServingState};

impl TestHost {
    fn publish(&mut self, module: Option<Published>) {
        let assignment =
            Assignment { serving: module, shadow: None, author: Author::new("a signer") };
        self.policies.assign([(DecisionKind::Backoff, assignment)].into());
        self.advance(0);
    }

    fn uptake(&self) -> ServingState {
        self.policies.uptake()[&DecisionKind::Backoff].serving.clone()
    }
}

fn delaying(ms: u64) -> Option<Published> {
    Some(Published::new(Guest::delaying(ms).build()))
}

#[test]
fn a_module_that_the_store_takes_back_is_no_fallback() {
    let mut host = TestHost::new();
    host.publish(Some(Published::new(flaky(1).build())));
    host.publish(delaying(2));
    host.publish(Some(Published::new(flaky(1).build())));
    assert_eq!((host.delay(1), host.delay(13)), (1, BUILTIN));
    assert!(matches!(host.uptake(), ServingState::Serving { fault: Some(_) }));
}

#[test]
fn a_module_that_fails_leaves_the_last_one_in_service() {
    let mut host = TestHost::new();
    host.publish(delaying(1));
    host.publish(Some(Published::new(b"not a module".to_vec())));
    assert!(matches!(host.uptake(), ServingState::Failed(why) if why.contains("published module")));
    assert_eq!(host.delay(1), 1);
    host.publish(None);
    assert_eq!(host.delay(1), BUILTIN);
}

#[test]
fn a_file_wins_and_is_replaced_without_a_gap_once_it_has_stayed_away() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    host.publish(delaying(2));
    assert_eq!((host.delay(1), host.uptake()), (1, ServingState::LocalFile));
    fs::remove_file(host.file("backoff.wasm")).unwrap();
    host.advance(0);
    assert_eq!(host.delay(1), 1);
    host.advance(3);
    let authors: Vec<_> = host.policies.audit().entries().into_iter().map(|it| it.by).collect();
    assert_eq!((host.delay(1), authors), (2, vec!["a signer".into(), "the policy folder".into()]));
}

#[test]
fn a_missing_folder_holds_back_the_store_only_if_it_may_have_a_file() {
    let mut host = TestHost::new();
    host.publish(delaying(1));
    fs::remove_dir(host.file("")).unwrap();
    host.publish(delaying(2));
    assert_eq!(host.delay(1), 2);

    let mut host = TestHost::new();
    fs::remove_dir(host.file("")).unwrap();
    host.restart();
    host.publish(delaying(2));
    assert_eq!((host.delay(1), host.uptake()), (BUILTIN, ServingState::FolderUnread));
}

#[test]
fn a_restart_does_not_take_a_published_module_for_a_file_that_was_removed() {
    let mut host = TestHost::new();
    host.publish(delaying(1));
    let assignments = host.policies.context.assignments.lock().clone();
    host.policies.context.state.release();
    let state = StateDir::open(&host.root.path().join("state"), &[]).unwrap();
    let sources = PolicySources { assignments, ..PolicySources::new(Some(host.file("")), state) };
    host.policies = Policies::load(&parse(&[]), sources).unwrap();
    assert_eq!((host.delay(1), host.uptake()), (1, ServingState::Serving { fault: None }));
}

#[test]
fn a_rollback_to_a_module_can_be_repeated() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    let first = OperatorStep::RollBackTo(format!("{:.6}", host.status().sha256));
    host.serve(Guest::delaying(2));
    for _ in 0..2 {
        host.operate(&first).unwrap();
        host.advance(3);
        assert_eq!(host.delay(1), 1);
    }
    host.operate(&OperatorStep::Reset).unwrap();
    host.advance(0);
    assert_eq!(host.delay(1), 2);
}
