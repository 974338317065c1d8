//! Peers that do not keep up.

use super::*;

#[test]
fn a_client_far_ahead_of_the_server_stops_being_read() {
    let mut rig = rig(&[]);
    let burst = read(opcode::GET_DATA, &"/p".repeat(500)).request(1).repeat(50);
    let mut taken = 0;
    while !rig.relay.awaits_replies() {
        taken += rig.request(&burst).len();
        assert!(taken < 5 << 20);
    }
    assert_eq!(rig.request(&burst), b"");
    rig.reply(&reply(1, 5, -101, 0).repeat(100));
    assert!(!rig.request(&[]).is_empty() && rig.requests.is_empty());
}

#[test]
fn a_client_that_sends_everything_before_it_reads_is_still_read_and_still_refused() {
    let mut rig = rig(&[]);
    rig.relay.set_client_behind(true);
    let get = read(opcode::GET_DATA, "/a");
    let reads: Vec<_> = (1..200_000).flat_map(|xid| get.request(xid)).collect();
    assert!(rig.request(&reads) == reads);
    assert_eq!(rig.request(&set_data("/forbidden", 1).request(200_000)), build::stand_in(200_000));

    let replies: Vec<_> = (1..200_000).flat_map(|xid| reply(xid, 5, -101, 0)).collect();
    assert!(rig.reply(&replies) == replies);
    assert_eq!(rig.reply(&reply(200_000, 5, 0, 68)), reply(200_000, 5, -8, 0));
    assert!(rig.relay.session.pending.take(199_999).is_none());
}

#[test]
fn notes_that_cannot_be_merged_are_bounded_even_so() {
    let mut rig = rig(&[]);
    rig.relay.set_client_behind(true);
    rig.request(&read(opcode::EXISTS, "/").request(1).repeat(200_000));
    assert!(rig.relay.awaits_replies() && !rig.requests.is_empty());
}
