//! What is refused, and what the client then sees.

use super::*;

#[test]
fn the_incident_gets_an_error_in_its_turn_with_the_servers_zxid() {
    let mut test = test(&[]);
    let (first, last) = (set_data("/a", 1).request(1), set_data("/b", 1).request(3));
    let pipeline = [&first[..], &set_data(LAKETABLE, 1_048_525).request(2), &last].concat();
    assert_eq!(test.request(&pipeline), [first, build::stand_in(2), last].concat());

    let (first, last) = (reply(1, 70, 0, 68), reply(3, 71, 0, 68));
    let replies = [&first[..], &reply(2, 70, 0, 68), &last].concat();
    assert_eq!(test.reply(&replies), [first, reply(2, 70, -8, 0), last].concat());
    let expected = (Reason::RequestSize, Outcome::Refused, LAKETABLE.into(), 1_048_596, 1_048_575);
    assert_eq!(test.last_finding(), expected);
}

#[test]
fn exactly_each_limit_passes() {
    let mut by_request = test(&[]);
    assert!(by_request.passes(&set_data(LAKETABLE, 1_048_504)));
    assert_eq!(by_request.last_finding().1, Outcome::Warned, "default readers cannot read it");
    assert!(!by_request.passes(&set_data(LAKETABLE, 1_048_505)));

    let mut by_reply = test(&[(MAX_REPLY, "1048575")]);
    assert!(by_reply.passes(&set_data(LAKETABLE, 1_048_487)));
    assert!(!by_reply.passes(&set_data(LAKETABLE, 1_048_488)));
    let (reason, _, _, bytes, _) = by_reply.last_finding();
    assert_eq!((reason, bytes), (Reason::Unreadable, 1_048_576));
}

#[test]
fn the_policy_gets_the_size_on_the_wire_and_the_tightest_limit() {
    let mut test = test(&[(MAX_REPLY, "1000")]);
    test.passes(&create(opcode::CREATE2, "/abcd", 10, 0));
    test.passes(&multi((0..9).map(|op| set_data(&format!("/{op}"), 500 + op))));
    let questions = test.observer.questions.take();
    let limit = |at: usize| (questions[at].limit, questions[at].setting);
    // 902 more bytes of data would make the reply that reads it 1,000.
    assert_eq!((questions[0].bytes, limit(0)), (62, (62 + 902, MAX_REPLY)));
    assert_eq!((&*questions[1].path, questions[1].ops), ("/8", 9));
    assert_eq!(limit(1), (1_048_575, MAX_REQUEST));
    let parts: Vec<_> = questions[1].parts.iter().map(|part| part.bytes).collect();
    assert_eq!(parts, (523..532).rev().collect::<Vec<_>>());
}

#[test]
fn an_oversized_body_is_never_held_and_its_stand_in_waits_for_its_end() {
    let mut test = test(&[]);
    let request = multi((0..40_000).map(|op| set_data(&format!("/{op}"), 100))).request(9);
    let (most, last) = request.split_at(request.len() - 1);
    for piece in most.chunks(10_007) {
        assert_eq!(test.request(piece), b"");
        assert!(test.requests.len() < 9);
    }
    // Neither can bring back what has been thrown away.
    test.rules = rules(&[OBSERVE, (MAX_REQUEST, "1000000000")]);
    assert_eq!(test.request(last), build::stand_in(9));
    let refusal = ReplyHeader { xid: 9, zxid: 5, code: -8 };
    assert_eq!(test.reply(&reply(9, 5, 0, 68)), build::failed_multi(refusal, 40_000, 10_000));
    assert_eq!(test.last_finding().1, Outcome::Refused);
}

#[test]
fn a_multi_blames_the_write_and_never_the_check() {
    let mut test = test(&[("weir.proxy.error-code", "-125")]);
    let long_check = check(&"/controller_epoch".repeat(9));
    test.request(&multi([long_check, set_data("/forbidden", 0), delete("/x")]).request(4));
    let refusal = ReplyHeader { xid: 4, zxid: 5, code: -125 };
    assert_eq!(test.reply(&reply(4, 5, 0, 68)), build::failed_multi(refusal, 3, 1));
}

#[test]
fn a_refusal_too_large_for_the_client_is_a_header_alone() {
    let mut test = test(&[]);
    test.request(&multi((0..90_000).map(|_| delete("/a"))).request(4));
    assert_eq!(test.reply(&reply(4, 5, 0, 68)), reply(4, 5, -8, 0));
}

#[test]
fn a_multi_whose_reply_would_not_fit_is_refused_beforehand() {
    let mut test = test(&[(MAX_REPLY, "795")]);
    assert!(test.passes(&multi((0..10).map(|_| set_data("/a", 0)))));
    assert!(!test.passes(&multi((0..11).map(|_| set_data("/a", 0)))));
    let (reason, _, _, bytes, _) = test.last_finding();
    assert_eq!((reason, bytes), (Reason::WriteReplySize, 25 + 11 * 77));
}

#[test]
fn a_multi_is_judged_by_its_failure_too_unless_it_only_deletes() {
    let deletes = |count: usize| (0..count).map(|_| delete("/a"));
    let mixed = multi(deletes(99).chain([set_data("/a", 0)]));
    assert!(test(&[(MAX_REPLY, "1325")]).passes(&mixed));
    let mut test = test(&[(MAX_REPLY, "1324")]);
    assert!(!test.passes(&mixed), "its success would take only 993 bytes");
    let (reason, _, _, bytes, _) = test.last_finding();
    assert_eq!((reason, bytes), (Reason::WriteReplySize, 1325));
    assert!(test.passes(&multi(deletes(100))));
}

#[test]
fn the_reply_to_a_forwarded_write_is_never_rewritten() {
    let mut test = test(&[(MAX_REPLY, "200")]);
    test.request(&multi([set_data("/a", 1)]).request(1));
    assert_eq!(test.reply(&reply(1, 5, 0, 5000)), reply(1, 5, 0, 5000));
}

#[test]
fn an_oversized_read_becomes_an_error_only_if_the_readers_limit_is_set() {
    let event = reply(-1, -1, 0, 5000);
    let reads = [opcode::GET_DATA, opcode::GET_CHILDREN, opcode::GET_CHILDREN2, opcode::GET_ACL];
    for opcode in reads {
        let requests = [1, 2].map(|xid| read(opcode, "/big").request(xid)).concat();
        let (over, exact) = (reply(1, 5, 0, 985), reply(2, 5, 0, 984));
        let replies = [&over[..], &event, &exact].concat();

        let mut unset = test(&[]);
        unset.request(&requests);
        assert_eq!(unset.reply(&replies), replies);

        let mut set = test(&[(MAX_REPLY, "1000")]);
        set.request(&requests);
        assert_eq!(set.reply(&replies), [&reply(1, 5, -8, 0)[..], &event, &exact].concat());
        let expected = (Reason::ReadReplySize, Outcome::Refused, "/big".into(), 1001, 1000);
        assert_eq!(set.last_finding(), expected);
    }
}

#[test]
fn a_session_error_is_not_hidden_behind_a_refusal() {
    for (answer, expected) in [(-112, -112), (-118, -118), (-102, -8)] {
        let mut test = test(&[]);
        test.request(&set_data("/forbidden", 1).request(1));
        assert_eq!(test.reply(&reply(1, 5, answer, 0)), reply(1, 5, expected, 0));
    }
}

#[test]
fn a_repeated_xid_does_not_move_the_refusal() {
    let mut test = test(&[]);
    test.request(
        &[read(opcode::EXISTS, "/").request(1), set_data("/forbidden", 1).request(1)].concat(),
    );
    assert_eq!(test.reply(&reply(1, 5, 0, 68)), reply(1, 5, 0, 68));
    assert_eq!(test.reply(&reply(1, 5, 0, 68)), reply(1, 5, -8, 0));
}

#[test]
fn an_oversized_request_that_is_no_write_is_refused_only_if_its_caller_would_learn_of_that() {
    let mut test = test(&[(MAX_REQUEST, "100")]);
    let oversized = |opcode| Body(opcode, set_data("/a", 20_000).1);
    for opcode in [2, 3, 4, 6, 7, 8, 9, 12, 13, 16, 17, 18, 22, 103, 104, 106] {
        assert_eq!(test.request(&oversized(opcode).request(7)), build::stand_in(7), "{opcode}");
        assert_eq!(test.reply(&reply(7, 5, 0, 68)), reply(7, 5, -8, 0));
        assert_eq!(test.observer.findings.take().pop().unwrap().outcome, Outcome::Refused);
    }
    let others = [11, 100, 101, 102, 105, -11, 4242].map(|opcode| oversized(opcode).request(7));
    for request in others.into_iter().chain([oversized(opcode::SET_DATA).request(-4)]) {
        assert_eq!(test.request(&request), request);
        assert_eq!(test.observer.findings.take().pop().unwrap().outcome, Outcome::Warned);
    }
    assert!(test.observer.questions.take().is_empty());
}

#[test]
fn whatever_is_no_write_passes_within_the_limit() {
    let mut test = test(&[(MAX_REQUEST, "100")]);
    for opcode in [11, 100, 101, 102, 105, 106, 2, 3, 4, 7, 9, 22, -11, 4242] {
        let request = Body(opcode, set_data("/forbidden", 70).1).request(7);
        assert_eq!(test.request(&request), request, "opcode {opcode}");
    }
    let unknown_op = multi([set_data("/forbidden", 1), Body(77, vec![])]).request(8);
    let truncated = Body(opcode::SET_DATA, vec![0, 0, 0, 9]).request(9);
    for request in [unknown_op, truncated, vec![0, 0, 0, 2, 1, 1], vec![0xff; 99]] {
        assert_eq!(test.request(&request), request);
    }
    assert!(test.observer.questions.take().is_empty());
}

#[test]
fn exempt_paths_and_deletes_escape_the_policy_but_not_the_limit() {
    let mut test = test(&[(MAX_REQUEST, "1000")]);
    for path in [
        "/forbidden/coordinators/active",
        "/forbidden/coordinators/election/_c_1-latch-",
        "/forbidden/tabletservers/ids/3",
        "/forbidden/tabletservers/partitions/7/buckets/0/leader_isr",
        "/forbidden/controller",
        "/forbidden/brokers/ids/1",
        "/forbidden/brokers/topics/t/partitions/0/state",
    ] {
        assert!(test.passes(&multi([check("/epoch"), set_data(path, 100)])), "{path}");
        assert!(!test.passes(&set_data(path, 1000)), "{path}");
    }
    assert!(test.passes(&multi([check("/forbidden"), delete("/forbidden")])));
    assert!(!test.passes(&set_data("/forbidden/tabletservers/tables/42/laketable", 1)));
    assert!(!test.passes(&multi([set_data("/forbidden/controller", 9), set_data("/other", 1)])));
}

#[test]
fn observing_changes_nothing_and_reports_before_the_server_hangs_up() {
    let mut test = test(&[OBSERVE, (MAX_REPLY, "1000")]);
    let request = set_data(LAKETABLE, 1_048_525).request(1);
    assert_eq!(test.request(&request[..10_000]), request[..10_000]);
    let expected =
        (Reason::RequestSize, Outcome::WouldRefuse, LAKETABLE.into(), 1_048_596, 1_048_575);
    assert_eq!(test.last_finding(), expected);
    assert_eq!(test.request(&request[10_000..]), request[10_000..]);
    test.reply(&reply(1, 5, 0, 68));

    assert!(test.passes(&set_data("/forbidden", 1)) && test.passes(&set_data("/a", 2000)));
    test.request(&read(opcode::GET_DATA, "/a").request(2));
    assert_eq!(test.reply(&reply(2, 5, 0, 2072)), reply(2, 5, 0, 2072));
    let findings = test.observer.findings.take();
    assert!(findings.len() == 4 && findings.iter().all(|f| f.outcome == Outcome::WouldRefuse));
}
