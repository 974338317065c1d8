//! Drives a relay with no sockets, for the fuzzer and the tests.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Instant;

use weir_base::clock;

use super::{
    Event, NotZooKeeperError, Opening, Overseer, Question, Relay, SMALL_FRAME, Step, Surroundings,
    Verdict,
};
use crate::finding::Finding;
use crate::keys::{MODE, SCHEMA};
use crate::rules::{MAX_EPHEMERAL_BYTES, Rules};
use crate::wire::PREFIX;

/// Offers a relay the first half of `data` as a client's requests, and the second as the replies.
///
/// # Panics
///
/// If the outcome depends on how the bytes are cut into reads, if the relay holds back more than
/// one request, or if it changes a byte while it is only observing.
pub fn fuzz_frames(data: &[u8]) {
    static ENFORCING: LazyLock<Rules> = LazyLock::new(|| low_limits("enforce", "40"));
    // Counting ephemeral znodes adds a request, even while observing.
    static OBSERVING: LazyLock<Rules> = LazyLock::new(|| low_limits("observe", "0"));
    let Some((&seed, data)) = data.split_first() else { return };
    let _ = Opening::of(data);
    let (requests, replies) = data.split_at(data.len() / 2);
    let run = |rules: &Rules, piece: usize| {
        let mut rig = Rig::after_handshakes(rules.clone(), seed >= 128);
        for piece in requests.chunks(piece) {
            rig.client_sends(piece);
            let held = if rig.relay.awaits_replies() { 0 } else { rig.requests.len() };
            assert!(held < PREFIX + SMALL_FRAME, "{held} bytes of requests are held");
        }
        for piece in replies.chunks(piece) {
            if rig.server_sends(piece).is_err() {
                return None;
            }
            assert!(rig.replies.len() < 24, "{} bytes of replies are held", rig.replies.len());
        }
        Some(rig)
    };

    let piece = usize::from(seed % 32) + 1;
    let streams = |rig: Rig| (rig.to_server, rig.to_client);
    assert_eq!(run(&ENFORCING, piece).map(streams), run(&ENFORCING, usize::MAX).map(streams));

    if let Some(rig) = run(&OBSERVING, piece) {
        assert_eq!([rig.to_server, rig.requests].concat(), requests);
        assert_eq!([rig.to_client, rig.replies].concat(), replies);
    }
}

/// Low enough for short inputs to meet every limit.
fn low_limits(mode: &str, ephemeral_bytes: &str) -> Rules {
    let pairs = [(MODE.name(), mode), (MAX_EPHEMERAL_BYTES, ephemeral_bytes)];
    let mut rules = Rules::new(&SCHEMA.settings(pairs).unwrap_or_else(|_| SCHEMA.defaults()));
    (rules.max_request, rules.max_reply) = (200, Some(160));
    rules
}

/// A relay with buffers in place of sockets.
pub(super) struct Rig {
    pub(super) relay: Relay,
    pub(super) rules: Rules,
    pub(super) now: Instant,
    pub(super) overseer: Recorder,
    /// What the relay has been offered and has left.
    pub(super) requests: Vec<u8>,
    pub(super) replies: Vec<u8>,
    /// What it has sent on.
    pub(super) to_server: Vec<u8>,
    pub(super) to_client: Vec<u8>,
}

/// Keeps what it is told. It refuses what is over the limit, and any path that says `forbidden`.
#[derive(Default)]
pub(super) struct Recorder {
    pub(super) questions: RefCell<Vec<Question<'static>>>,
    pub(super) findings: RefCell<Vec<Finding>>,
    pub(super) other_events: RefCell<Vec<String>>,
}

impl Rig {
    pub(super) fn new(opening: Opening, rules: Rules) -> Self {
        Self {
            relay: Relay::new(opening),
            rules,
            now: clock::now(),
            overseer: Recorder::default(),
            requests: Vec::new(),
            replies: Vec::new(),
            to_server: Vec::new(),
            to_client: Vec::new(),
        }
    }

    pub(super) fn after_handshakes(rules: Rules, resumed: bool) -> Self {
        let mut rig = Self::new(Opening::Session { bytes: PREFIX, resumed }, rules);
        rig.client_sends(&[0; PREFIX]);
        assert_eq!(rig.server_sends(&[0; PREFIX]), Ok(()));
        rig.to_server.clear();
        rig.to_client.clear();
        rig
    }

    pub(super) fn client_sends(&mut self, bytes: &[u8]) {
        self.requests.extend_from_slice(bytes);
        let around = Surroundings { rules: &self.rules, overseer: &self.overseer, now: self.now };
        loop {
            let step = self.relay.on_requests(&self.requests, &around);
            if !take(&step, &mut self.requests, &mut self.to_server) {
                return;
            }
        }
    }

    pub(super) fn server_sends(&mut self, bytes: &[u8]) -> Result<(), NotZooKeeperError> {
        self.replies.extend_from_slice(bytes);
        let around = Surroundings { rules: &self.rules, overseer: &self.overseer, now: self.now };
        loop {
            let step = self.relay.on_replies(&self.replies, &around)?;
            if !take(&step, &mut self.replies, &mut self.to_client) {
                return Ok(());
            }
        }
    }
}

/// Gives whether the step did anything.
fn take(step: &Step, from: &mut Vec<u8>, to: &mut Vec<u8>) -> bool {
    to.extend(from.drain(..step.pass));
    from.drain(..step.discard);
    to.extend_from_slice(&step.insert);
    !step.is_idle()
}

impl Overseer for Recorder {
    fn ask(&self, question: Question<'_>, _: Instant) -> Verdict {
        let refused = question.bytes > question.limit || question.path.contains("forbidden");
        let path = question.path.into_owned().into();
        self.questions.borrow_mut().push(Question { path, ..question });
        if refused { Verdict::Reject("no".to_owned()) } else { Verdict::Allow }
    }

    fn lists_ephemerals(&self) -> bool {
        true
    }

    fn note(&self, event: Event<'_>, _: &Rules) {
        let text = String::from_utf8_lossy;
        let told = match event {
            Event::Found(finding) => return self.findings.borrow_mut().push(finding),
            Event::Allowed { .. } | Event::Deleting { .. } | Event::Read { .. } => return,
            Event::ChildrenChanged { parent, bytes } => format!("{} {bytes:+}", text(parent)),
            Event::ChildrenListed { parent, bytes } => format!("{} = {bytes}", text(parent)),
            Event::Spared | Event::ConfigRead | Event::EphemeralsUnlisted => format!("{event:?}"),
        };
        self.other_events.borrow_mut().push(told);
    }
}
