//! Drives a relay with no sockets, for the fuzzer and the tests.

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;
use std::time::Instant;

use weir_base::clock;

use super::{
    Event, Handshake, NotZooKeeperError, Question, Relay, RelayObserver, SMALL_FRAME, Step,
    StepContext, Verdict,
};
use crate::finding::Finding;
use crate::keys::{MODE, SCHEMA};
use crate::memory::MemoryBudget;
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
    let _ = Handshake::of(data);
    let (requests, replies) = data.split_at(data.len() / 2);
    let run = |rules: &Rules, piece: usize| {
        let mut test = TestRelay::after_handshakes(rules.clone(), seed >= 128);
        for piece in requests.chunks(piece) {
            test.client_sends(piece);
            let held = if test.relay.awaits_replies() { 0 } else { test.requests.len() };
            assert!(held < PREFIX + SMALL_FRAME, "{held} bytes of requests are held");
        }
        for piece in replies.chunks(piece) {
            if test.server_sends(piece).is_err() {
                return None;
            }
            assert!(test.replies.len() < 24, "{} bytes of replies are held", test.replies.len());
        }
        Some(test)
    };

    let piece = usize::from(seed % 32) + 1;
    let streams = |test: TestRelay| (test.to_server, test.to_client);
    assert_eq!(run(&ENFORCING, piece).map(streams), run(&ENFORCING, usize::MAX).map(streams));

    if let Some(test) = run(&OBSERVING, piece) {
        assert_eq!([test.to_server, test.requests].concat(), requests);
        assert_eq!([test.to_client, test.replies].concat(), replies);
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
pub(super) struct TestRelay {
    pub(super) relay: Relay,
    pub(super) rules: Rules,
    pub(super) now: Instant,
    pub(super) observer: Recorder,
    /// What the relay has been offered and has left.
    pub(super) requests: Vec<u8>,
    pub(super) replies: Vec<u8>,
    /// What it has sent on.
    pub(super) to_server: Vec<u8>,
    pub(super) to_client: Vec<u8>,
}

/// Records questions and events. It refuses what is over the limit, and any path that says
/// `forbidden`.
#[derive(Default)]
pub(super) struct Recorder {
    pub(super) is_busy: Cell<bool>,
    pub(super) questions: RefCell<Vec<Question<'static>>>,
    pub(super) findings: RefCell<Vec<Finding>>,
    pub(super) other_events: RefCell<Vec<String>>,
}

impl TestRelay {
    pub(super) fn new(handshake: Handshake, rules: Rules) -> Self {
        Self {
            relay: Relay::new(handshake, MemoryBudget::new(u64::MAX).loan()),
            rules,
            now: clock::now(),
            observer: Recorder::default(),
            requests: Vec::new(),
            replies: Vec::new(),
            to_server: Vec::new(),
            to_client: Vec::new(),
        }
    }

    pub(super) fn after_handshakes(rules: Rules, resumed: bool) -> Self {
        let mut test = Self::new(Handshake::Session { bytes: PREFIX, resumed }, rules);
        assert_eq!(test.server_sends(&[0; PREFIX]), Ok(()));
        test.to_client.clear();
        test
    }

    pub(super) fn client_sends(&mut self, bytes: &[u8]) {
        self.requests.extend_from_slice(bytes);
        let context = StepContext { rules: &self.rules, observer: &self.observer, now: self.now };
        loop {
            let step = self.relay.on_requests(&self.requests, &context);
            if !take(&step, &mut self.requests, &mut self.to_server) {
                return;
            }
        }
    }

    pub(super) fn server_sends(&mut self, bytes: &[u8]) -> Result<(), NotZooKeeperError> {
        self.replies.extend_from_slice(bytes);
        let context = StepContext { rules: &self.rules, observer: &self.observer, now: self.now };
        loop {
            let step = self.relay.on_replies(&self.replies, &context)?;
            if !take(&step, &mut self.replies, &mut self.to_client) {
                return Ok(());
            }
        }
    }
}

/// Returns whether the step did anything.
fn take(step: &Step, from: &mut Vec<u8>, to: &mut Vec<u8>) -> bool {
    to.extend(from.drain(..step.pass));
    from.drain(..step.discard);
    to.extend_from_slice(&step.insert);
    !step.is_idle()
}

impl RelayObserver for Recorder {
    fn can_answer(&self) -> bool {
        !self.is_busy.get()
    }

    fn ask(&self, question: Question<'_>, _: Instant) -> Verdict {
        let refused = question.bytes > question.limit || question.path.contains("forbidden");
        let path = question.path.into_owned().into();
        self.questions.borrow_mut().push(Question { path, ..question });
        if refused { Verdict::Reject("no".to_owned()) } else { Verdict::Allow }
    }

    fn lists_ephemerals(&self) -> bool {
        true
    }

    fn on_event(&self, event: Event<'_>, _: &Rules) {
        let text = String::from_utf8_lossy;
        let line = match event {
            Event::Found(finding) => return self.findings.borrow_mut().push(finding),
            Event::Allowed(_) | Event::Deleting(_) | Event::Read(_) => return,
            Event::ChildrenChanged { parent, bytes } => format!("{} {bytes:+}", text(parent)),
            Event::ChildrenListed { parent, bytes } => format!("{} = {bytes}", text(parent)),
            Event::Exempt | Event::ConfigRead | Event::EphemeralsUnlisted => format!("{event:?}"),
        };
        self.other_events.borrow_mut().push(line);
    }
}
