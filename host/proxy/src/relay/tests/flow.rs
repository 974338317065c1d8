//! Peers that do not keep up.

use super::*;
use crate::memory::MemoryBudget;

#[test]
fn a_client_far_ahead_of_the_server_stops_being_read() {
    let mut test = test(&[]);
    let burst = read(opcode::GET_DATA, &"/p".repeat(500)).request(1).repeat(50);
    let mut taken = 0;
    while !test.relay.awaits_replies() {
        taken += test.request(&burst).len();
        assert!(taken < 5 << 20);
    }
    assert_eq!(test.request(&burst), b"");
    test.reply(&reply(1, 5, -101, 0).repeat(100));
    assert!(!test.request(&[]).is_empty() && test.requests.is_empty());
}

#[test]
fn a_client_that_sends_everything_before_it_reads_is_still_read_and_still_refused() {
    let mut test = test(&[]);
    test.relay.set_client_behind(true);
    let get = read(opcode::GET_DATA, "/a");
    let reads: Vec<_> = (1..200_000).flat_map(|xid| get.request(xid)).collect();
    assert!(test.request(&reads) == reads);
    assert_eq!(test.request(&set_data("/forbidden", 1).request(200_000)), build::stand_in(200_000));

    let replies: Vec<_> = (1..200_000).flat_map(|xid| reply(xid, 5, -101, 0)).collect();
    assert!(test.reply(&replies) == replies);
    assert_eq!(test.reply(&reply(200_000, 5, 0, 68)), reply(200_000, 5, -8, 0));
    assert!(test.relay.session.pending.take(199_999).is_none());
}

#[test]
fn pending_requests_that_cannot_be_merged_are_still_bounded() {
    let mut test = test(&[]);
    test.relay.set_client_behind(true);
    test.request(&read(opcode::EXISTS, "/").request(1).repeat(200_000));
    assert!(test.relay.awaits_replies() && !test.requests.is_empty());
}

#[test]
fn unanswered_requests_borrow_from_the_budget_and_give_it_back() {
    let budget = MemoryBudget::new(400_000);
    let mut test = test(&[]);
    test.relay.session.pending = Pending::new(budget.loan());
    let request = read(opcode::GET_DATA, &"/p".repeat(500)).request(1);
    let taken = test.request(&request.repeat(1000)).len() / request.len();
    assert!(test.relay.awaits_replies() && (50..110).contains(&taken), "{taken}");
    assert!(budget.status().used_bytes > 50_000);
    test.reply(&reply(1, 5, -101, 0).repeat(taken));
    assert_eq!(budget.status().used_bytes, 0);
}

#[test]
fn a_write_of_any_size_waits_for_a_busy_policy_and_what_precedes_it_does_not() {
    let get = read(opcode::GET_DATA, "/a").request(1);
    for (mode, bytes) in [("enforce", 9), ("enforce", 2000), ("observe", 2000)] {
        let mut test = test(&[("weir.proxy.mode", mode), (MAX_REQUEST, "1000")]);
        test.observer.is_busy.set(true);
        assert_eq!(test.request(&[&get[..], &set_data("/a", bytes).request(2)].concat()), get);
        assert_eq!(test.relay.need(), Need::Policy);

        test.observer.is_busy.set(false);
        assert!(!test.request(&[]).is_empty() && test.requests.is_empty());
        assert_eq!(test.observer.questions.take().len(), 1);
    }
}

#[test]
fn a_step_with_replies_builds_little_and_searches_once() {
    let mut test = test(&[]);
    test.request(&multi((0..40_000).map(|_| set_data("/forbidden", 0))).request(1));
    let context = StepContext { rules: &test.rules, observer: &test.observer, now: test.now };
    let stray = reply(9, 5, 0, 0);
    assert_eq!(test.relay.on_replies(&stray.repeat(100), &context), Ok(Step::pass(stray.len())));
    let step = test.relay.on_replies(&reply(1, 5, 0, 68), &context).unwrap();
    assert!((1..8192).contains(&step.insert.len()), "{} bytes", step.insert.len());
}

#[test]
fn little_is_kept_of_an_oversized_multi_with_long_paths() {
    let mut test = test(&[]);
    let path = |op| format!("/{op}{}/a", "x".repeat(4000));
    test.request(&multi((0..300).map(|op| create(opcode::CREATE, &path(op), 0, 0))).request(1));
    let parts = test.observer.questions.take().remove(0).parts;
    assert_eq!(parts.iter().map(|part| part.path.len()).sum::<usize>(), 64 * 256);
}
