//! Union state that multiplies at each restore, because each subtask keeps all that it receives.

use weir_sdk::metadata::{Input, Part};

use crate::SizeWatch;
use crate::flink::Message;

/// Union state, and its elements before each of its last leaps.
pub struct Multiplying<'a> {
    pub part: &'a Part,
    /// None after a single leap.
    pub first: Option<u64>,
    pub middle: u64,
    /// That of the last leap.
    factor: f64,
}

impl SizeWatch {
    /// One leap can be a rescale or a new workload, so it counts only if another would not fit. Two,
    /// with no fall since, are a pattern.
    pub fn multiplying<'a>(&self, input: &'a Input) -> Option<Multiplying<'a>> {
        // One subtask gets back only what it wrote.
        let unions =
            input.parts.iter().filter(|part| part.kind == "union" && part.parallelism != 1);
        let unions = unions.filter(|part| part.records >= self.union_floor);
        let is_urgent = |state: &Multiplying| matches!(state.restores_left(input), Some(0 | 1));
        let mut leapt = unions.filter_map(|part| self.leaps(part));
        leapt.find(|state| state.first.is_some() || is_urgent(state))
    }

    fn leaps<'a>(&self, part: &'a Part) -> Option<Multiplying<'a>> {
        let mut later = part.records;
        let mut found: Option<Multiplying> = None;
        for earlier in part.earlier.iter().map(|earlier| earlier.records) {
            let factor = later as f64 / earlier as f64;
            if earlier == 0 || factor * self.union_factor <= 1.0 {
                break;
            }
            if factor >= self.union_factor {
                if let Some(last) = found {
                    return Some(Multiplying { first: Some(earlier), ..last });
                }
                found = Some(Multiplying { part, first: None, middle: earlier, factor });
            }
            later = earlier;
        }
        found
    }
}

impl Multiplying<'_> {
    /// How many more leaps make a snapshot that does not fit. Every subtask receives all of a union
    /// state, so its bytes are a floor for the message.
    pub fn restores_left(&self, input: &Input) -> Option<u32> {
        let room = Message::of(input)?.room_for_state() as f64;
        // No restore multiplies by more than the parallelism. 0 is a parallelism that is not known.
        let factor = match self.part.parallelism {
            0 => self.factor,
            parallelism => self.factor.min(parallelism.into()),
        };
        let mut bytes = self.part.bytes as f64 / factor;
        (0..64).find(|_| {
            bytes *= factor;
            bytes > room
        })
    }

    /// Whether each subtask kept all of it last time, and could not acknowledge that again. Its
    /// offsets are in the message wherever its data goes.
    pub fn stops_checkpoints(&self, input: &Input) -> bool {
        let was_kept_whole = (self.factor / f64::from(self.part.parallelism) - 1.0).abs() < 0.25;
        let offset_bytes = self.part.records.saturating_mul(8);
        was_kept_whole && input.restore.as_ref().is_some_and(|it| offset_bytes > it.limit.value)
    }
}
