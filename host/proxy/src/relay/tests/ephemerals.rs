//! A session's budget of ephemeral znodes.

use super::*;

fn resumed(pairs: &[(&str, &str)]) -> TestRelay {
    TestRelay::after_handshakes(rules(pairs), true)
}

/// Sends an ephemeral create of 10 bytes, and answers any count with `held`.
fn ephemeral(test: &mut TestRelay, held: usize) -> (&'static str, bool) {
    let request = create(opcode::CREATE, "/12345", 0, EPHEMERAL).request(1);
    let mut sent = test.request(&request);
    let counted = sent == build::list_ephemerals(1);
    if counted {
        assert_eq!(test.reply(&reply(1, 5, 0, 4 + held)), b"", "the count is not for the client");
        sent = test.request(&[]);
    }
    test.reply(&reply(1, 5, 0, 10));
    (if sent == request { "passed" } else { "refused" }, counted)
}

#[test]
fn ephemerals_are_refused_only_on_the_servers_own_count() {
    let mut test = test(&[(MAX_EPHEMERAL_BYTES, "30")]);
    for _ in 0..3 {
        assert_eq!(ephemeral(&mut test, 0), ("passed", false));
    }
    assert_eq!(ephemeral(&mut test, 20), ("passed", true), "another session deleted one");
    assert_eq!(ephemeral(&mut test, 30), ("refused", true));
    assert_eq!(
        test.last_finding(),
        (Reason::Ephemerals, Outcome::Refused, "/12345".into(), 40, 30)
    );
    assert_eq!(ephemeral(&mut test, 30), ("refused", false), "a retry costs the server no listing");
    assert!(test.passes(&create(opcode::CREATE, "/controller", 0, EPHEMERAL)));

    test.now += Duration::from_secs(1);
    assert_eq!(ephemeral(&mut test, 30), ("refused", true));
    assert!(test.passes(&delete("/12345")));
    assert_eq!(ephemeral(&mut test, 20), ("passed", true));
}

#[test]
fn a_resumed_session_is_counted_first() {
    assert_eq!(ephemeral(&mut resumed(&[(MAX_REPLY, "1048575")]), 1_048_570), ("refused", true));
    assert_eq!(ephemeral(&mut resumed(&[]), 2_000_000), ("passed", true));
    assert_eq!(ephemeral(&mut resumed(&[]), 2_097_100), ("refused", true));
    let mut unlimited = resumed(&[(MAX_EPHEMERAL_BYTES, "0")]);
    assert_eq!(ephemeral(&mut unlimited, 9_000_000), ("passed", false));
}

#[test]
fn what_passes_while_a_count_is_out_is_added_to_it() {
    let request = create(opcode::CREATE, "/12345", 0, EPHEMERAL).request(1);
    let overtaken_count = |also: &[u8], held: usize| {
        let mut test = resumed(&[(MAX_EPHEMERAL_BYTES, "30")]);
        let requests = [&request[..], also].concat();
        assert_eq!(test.request(&requests), build::list_ephemerals(1));
        test.relay.set_client_behind(true);
        assert_eq!(test.request(&[]), requests);
        test.relay.set_client_behind(false);
        assert!(!test.relay.awaits_replies());
        let answers = reply(1, 5, 0, 10).repeat(2);
        assert_eq!(test.reply(&[&reply(1, 5, 0, 4 + held)[..], &answers].concat()), answers);
        test
    };
    let mut test = overtaken_count(&request, 0);
    assert_eq!(ephemeral(&mut test, 20), ("passed", false));
    assert_eq!(ephemeral(&mut test, 30), ("refused", true));

    let mut test = overtaken_count(&delete("/a/long/path").request(1), 30);
    assert_eq!(ephemeral(&mut test, 20), ("passed", true), "the delete outdated the count");
}

#[test]
fn observing_holds_no_create_and_reports_by_the_last_count() {
    let mut test = resumed(&[OBSERVE, (MAX_EPHEMERAL_BYTES, "30")]);
    let request = create(opcode::CREATE, "/12345", 0, EPHEMERAL).request(1);
    for held in [30, 40] {
        assert_eq!(test.request(&request), [&build::list_ephemerals(1)[..], &request].concat());
        assert_eq!(test.reply(&reply(1, 5, 0, 4 + held)), b"");
        assert_eq!(test.reply(&reply(1, 5, 0, 10)), reply(1, 5, 0, 10));
        test.now += Duration::from_secs(5);
    }
    let expected = (Reason::Ephemerals, Outcome::WouldRefuse, "/12345".into(), 40, 30);
    assert_eq!(test.last_finding(), expected);
}

/// Sends an ephemeral create, and answers the count that it causes with `error`.
fn passes_uncounted(test: &mut TestRelay, path: &str, error: i32) -> bool {
    let request = create(opcode::CREATE, path, 0, EPHEMERAL).request(1);
    assert_eq!(test.request(&request), build::list_ephemerals(1));
    assert_eq!(test.reply(&reply(1, 5, error, 0)), b"");
    let sent = test.request(&[]);
    assert!(sent == request || sent == build::stand_in(1), "neither it nor a stand-in");
    test.reply(&reply(1, 5, 0, 10));
    sent == request
}

#[test]
fn a_count_that_fails_keeps_the_old_bound() {
    for error in [-127, -1, -102, -4] {
        let mut test = test(&[(MAX_EPHEMERAL_BYTES, "30")]);
        for _ in 0..3 {
            assert_eq!(ephemeral(&mut test, 0), ("passed", false));
        }
        assert!(!passes_uncounted(&mut test, "/12345", error));
        let finding = test.observer.findings.take().remove(0);
        assert!(finding.bytes == 40 && finding.message.contains(&format!("error {error};")));
        assert_eq!(ephemeral(&mut test, 0), ("refused", false), "a retry costs no listing");

        test.now += Duration::from_secs(1);
        assert_eq!(ephemeral(&mut test, 20), ("passed", true));
        assert_eq!(ephemeral(&mut test, 30), ("refused", true));
    }
}

#[test]
fn a_resumed_session_that_cannot_be_counted_creates_only_exempt_paths() {
    let mut test = resumed(&[]);
    for (path, passes) in [("/12345", false), ("/controller", true), ("/12345", false)] {
        assert_eq!(passes_uncounted(&mut test, path, -127), passes, "{path}");
        test.now += Duration::from_secs(1);
    }
    assert_eq!(ephemeral(&mut test, 0), ("passed", true));
}
