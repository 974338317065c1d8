//! Peers that do not keep up.

use super::*;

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
