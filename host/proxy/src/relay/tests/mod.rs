//! The relay between a made-up client and server.

mod ephemerals;
mod flow;
mod refusals;

use std::mem::take;
use std::time::Duration;

use super::fuzz::{TestRelay, fuzz_frames};
use super::*;
use crate::finding::{Outcome, Reason};
use crate::keys::SCHEMA;
use crate::rules::{MAX_EPHEMERAL_BYTES, MAX_REPLY, MAX_REQUEST};
use crate::wire::header::ReplyHeader;
use crate::wire::testing::*;
use crate::wire::{build, code, opcode};

const LAKETABLE: &str = "/fluss-cluster-01/tabletservers/tables/42/laketable";
const OBSERVE: (&str, &str) = ("weir.proxy.mode", "observe");
const EPHEMERAL: i32 = 1;

/// The two limits are set directly, since settings take none as low as these tests use.
fn rules(pairs: &[(&str, &str)]) -> Rules {
    let others = pairs.iter().copied().filter(|(key, _)| ![MAX_REQUEST, MAX_REPLY].contains(key));
    let limit = |name| pairs.iter().find(|(key, _)| *key == name).map(|(_, n)| n.parse().unwrap());
    let mut rules = Rules::new(&SCHEMA.settings(others).unwrap());
    (rules.max_request, rules.max_reply) =
        (limit(MAX_REQUEST).unwrap_or(1_048_575), limit(MAX_REPLY));
    rules
}

fn test(pairs: &[(&str, &str)]) -> TestRelay {
    TestRelay::after_handshakes(rules(pairs), false)
}

impl TestRelay {
    /// What the server gets for these bytes from the client.
    fn request(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.client_sends(bytes);
        take(&mut self.to_server)
    }

    /// What the client gets for these bytes from the server.
    fn reply(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.server_sends(bytes).unwrap();
        take(&mut self.to_client)
    }

    fn passes(&mut self, body: &Body) -> bool {
        let (request, sent) = (body.request(1), self.request(&body.request(1)));
        assert!(sent == request || sent == build::stand_in(1), "neither it nor a stand-in");
        self.reply(&reply(1, 0, code::OK, 68));
        sent == request
    }

    fn last_finding(&self) -> (Reason, Outcome, String, u64, u64) {
        let last = self.observer.findings.borrow().last().cloned().unwrap();
        (last.reason, last.outcome, last.path, last.bytes, last.limit)
    }

    fn events(&self) -> Vec<String> {
        self.observer.other_events.take()
    }
}

#[test]
fn child_lists_follow_only_what_succeeded() {
    let mut test = test(&[]);
    let sequential = create(opcode::CREATE, "/queue/n-", 0, 2);
    let batch = multi([delete("/queue/a"), delete("/queue/b"), delete("/top")]);
    let listing = read(opcode::GET_CHILDREN2, "/queue");
    for (xid, body) in (1..).zip([&sequential, &sequential, &batch, &batch, &listing]) {
        test.request(&body.request(xid));
    }
    let failed = build::failed_multi(ReplyHeader { xid: 4, zxid: 5, code: -101 }, 3, 0);
    let replies = [reply(1, 5, 0, 23), reply(2, 5, -110, 0), reply(3, 5, 0, 36), failed];
    test.reply(&[replies.concat(), reply(5, 5, 0, 4 + 280 + 68)].concat());
    assert_eq!(test.events(), ["/queue +16", "/queue -10", "/ -7", "/queue = 280"]);
}

#[test]
fn reading_the_ensembles_addresses_is_noticed() {
    let mut test = test(&[]);
    test.request(&read(opcode::GET_DATA, "/zookeeper/configs").request(1));
    test.request(&read(opcode::GET_DATA, "/zookeeper/config").request(2));
    assert_eq!(test.events(), ["ConfigRead"]);
}

#[test]
fn handshakes_are_classified() {
    let resumed = connect(7);
    assert_eq!(Handshake::of(&resumed[..48]), None);
    assert_eq!(Handshake::of(&resumed), Some(Handshake::Session { bytes: 49, resumed: true }));
    assert_eq!(Handshake::of(b"ruok\n"), Some(Handshake::FourLetterWord));
    assert_eq!(Handshake::of(&[0x16, 3, 1, 2]), Some(Handshake::Tls));
    for garbage in [*b"GET ", [0xff; 4], [0, 1, 0, 0]] {
        assert_eq!(Handshake::of(&garbage), Some(Handshake::Garbage));
    }

    let mut word = TestRelay::new(Handshake::FourLetterWord, rules(&[]));
    assert_eq!((word.request(b"ruok\n"), word.reply(b"imok")), (b"ruok\n".into(), b"imok".into()));

    let mut session = TestRelay::new(Handshake::of(&resumed).unwrap(), rules(&[]));
    assert_eq!(session.reply(&connected()), connected());
    assert_eq!(session.relay.session_timeout(), Some(Duration::from_secs(30)));
}

#[test]
fn a_member_that_speaks_something_else_ends_the_connection() {
    let mut test = TestRelay::new(Handshake::of(&connect(0)).unwrap(), rules(&[]));
    assert_eq!(test.server_sends(b"HTTP/1.1 400 Bad Request\r\n"), Err(NotZooKeeperError));
}

#[test]
fn mutated_traffic_keeps_the_relays_promises() {
    let mut random = fastrand::Rng::with_seed(4335);
    for _ in 0..4000 {
        let (mut requests, mut replies) = (Vec::new(), Vec::new());
        for xid in 0..random.i32(1..8) {
            let op = |random: &mut fastrand::Rng| {
                let path = ["/a", "/a/b", "/forbidden", "/controller"][random.usize(..4)];
                let (data, mode) = (random.usize(..220), random.i32(0..7));
                match random.u8(..6) {
                    0 => create([1, 15, 19, 21][random.usize(..4)], path, data / 2, mode),
                    1 => delete(path),
                    2 => check(path),
                    3 => read([3, 4, 8, 12, 22][random.usize(..5)], path),
                    _ => set_data(path, data),
                }
            };
            let body = match random.u8(..4) {
                0 => multi((0..random.u8(..5)).map(|_| op(&mut random))),
                _ => op(&mut random),
            };
            requests.extend(body.request(xid));
            replies.extend(reply(xid, 5, [0, 0, -6, -112][random.usize(..4)], random.usize(..200)));
        }
        let half = requests.len().max(replies.len());
        requests.resize(half, 0);
        replies.resize(half, 0);
        let mut data = [vec![random.u8(..)], requests, replies].concat();
        for _ in 0..random.u8(..5) {
            let at = random.usize(..data.len());
            data[at] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
        }
        fuzz_frames(&data);
    }
}
