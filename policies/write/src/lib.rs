//! The built-in `write` policy: Fluss's disk protection, which also minds inodes, read-only
//! filesystems and how soon a disk could fill.

mod marks;
mod message;
mod settings;

use weir_sdk::write::{self, Cause, Input, Rejection, Ruling, Verdict, Volume};
use weir_sdk::{Invalid, Policy, Settings, write_control};

use self::marks::{Marks, SpaceRule, inode_usage, space_usage};

struct DiskProtection {
    /// It changes the messages, and nothing else.
    is_kafka: bool,
    space: SpaceRule,
    /// None if a lack of inodes does not lock.
    inodes: Option<Marks>,
    locks_read_only: bool,
    /// Whether a lock from before the start holds while a folder cannot be sampled.
    locks_unsampled: bool,
    /// The bytes a second that a writer is assumed to be able to reach at any moment.
    fastest_fill: u64,
    ramp: Option<Ramp>,
}

/// From this usage up to the limit, writes are paced ever more slowly.
struct Ramp {
    from: f64,
    bytes_per_second: u64,
}

write::export!(DiskProtection);

impl Policy for DiskProtection {
    type Input = Input;
    type Answer = Ruling;

    fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
        settings::read(settings)
    }

    fn decide(&self, input: &Input) -> Option<Ruling> {
        for (position, volume) in input.volumes.iter().enumerate() {
            let Marks { limit, recover } = self.space.marks(volume);
            write_control::state_limit(position, limit, recover);
        }
        if self.space.is_off() {
            return Some(Ruling { verdict: Verdict::Allow, next_sample_ms: u64::MAX });
        }
        let pace = input.volumes.iter().filter_map(|volume| self.pace(volume)).min();
        Some(match self.rejection(input) {
            Some(rejection) => {
                Ruling { verdict: Verdict::Reject(rejection), next_sample_ms: WATCHFUL_MS }
            }
            None => Ruling {
                verdict: pace.map_or(Verdict::Allow, Verdict::Throttle),
                next_sample_ms: input
                    .volumes
                    .iter()
                    .map(|v| self.safe_wait_ms(v))
                    .min()
                    .unwrap_or(WATCHFUL_MS),
            },
        })
    }
}

impl DiskProtection {
    /// A stale volume counts with its last known figures, so a failing sample never unlocks.
    fn rejection(&self, input: &Input) -> Option<Rejection> {
        let held = match &input.last {
            Verdict::Reject(rejection) => Some(rejection.cause),
            Verdict::Allow | Verdict::Throttle(_) => None,
        };
        let find = |matches: &dyn Fn(&Volume) -> bool| input.volumes.iter().find(|v| matches(v));
        let server = &message::Server { id: &input.server_id, is_kafka: self.is_kafka };

        // What another policy refused for a reason of its own must not become a lock on space.
        let short_of_space = self.space.worst(&input.volumes, held == Some(Cause::Space));
        let short_of_inodes = |marks: &Marks| {
            let volume = find(&|it| marks.locks(inode_usage(it), held == Some(Cause::Inodes)))?;
            Some(message::inodes(server, volume, marks))
        };
        let fault = find(&|volume| self.locks_read_only && volume.read_only)
            .map(|volume| message::read_only(server, volume))
            .or_else(|| self.inodes.as_ref().and_then(short_of_inodes));
        if let Some(volume) = short_of_space {
            // The message names the worse trouble, and the cause keeps the lock on space alive.
            let worst = fault
                .unwrap_or_else(|| message::space(server, volume, &input.volumes, &self.space));
            return Some(Rejection { cause: Cause::Space, ..worst });
        }
        if fault.is_some() {
            return fault;
        }
        // A lock from before the start may be due to a volume that has not answered since.
        let inherited = held.filter(|_| self.locks_unsampled && input.last_age_ms.is_none())?;
        let unseen = find(&|volume| volume.stale && volume.total_bytes == 0)?;
        Some(message::unseen(server, unseen, inherited))
    }

    fn pace(&self, volume: &Volume) -> Option<u64> {
        let (usage, limit) = (space_usage(volume), self.space.marks(volume).limit);
        let ramp = self.ramp.as_ref().filter(|ramp| usage >= ramp.from)?;
        let left = (limit - usage) / (limit - ramp.from);
        // Never a trickle: writers should meet the limit and get its error, not hang before it.
        Some(((ramp.bytes_per_second as f64 * left.max(SLOWEST_SHARE)) as u64).max(1))
    }

    /// The time in which this volume cannot reach its next mark.
    fn safe_wait_ms(&self, volume: &Volume) -> u64 {
        if volume.stale {
            return WATCHFUL_MS;
        }
        if volume.total_bytes == 0 {
            return u64::MAX;
        }
        let usage = space_usage(volume);
        let ramp_from = self.ramp.as_ref().map(|ramp| ramp.from).filter(|&from| usage < from);
        let mark = self.space.marks(volume).limit.min(ramp_from.unwrap_or(1.0));
        let rate = (self.fastest_fill as f64).max(2.0 * volume.fill_rate);
        let mut seconds = (mark - usage) * volume.total_bytes as f64 / rate;
        if let Some(inodes) = self.inodes.as_ref().filter(|_| volume.total_inodes > 0) {
            let files = (inodes.limit - inode_usage(volume)) * volume.total_inodes as f64;
            seconds = seconds.min((files / FASTEST_FILES_PER_SECOND).max(INODE_FLOOR_SECONDS));
        }
        if self.pace(volume).is_some() {
            seconds = seconds.min(WATCHFUL_MS as f64 / 1000.0);
        }
        // The floor keeps a disk that rests just under its limit cheap to watch. It gives way
        // only to a writer that could fill a thousandth of the disk within it.
        let rushing = volume.fill_rate * FLOOR_MS as f64 > volume.total_bytes as f64;
        ((seconds * 1000.0) as u64).max(if rushing { RUSHING_FLOOR_MS } else { FLOOR_MS })
    }
}

/// The wait while locked, paced or blind.
const WATCHFUL_MS: u64 = 500;
const FLOOR_MS: u64 = 10;
const RUSHING_FLOOR_MS: u64 = 2;
const FASTEST_FILES_PER_SECOND: f64 = 100_000.0;
const INODE_FLOOR_SECONDS: f64 = 0.1;
const SLOWEST_SHARE: f64 = 0.01;
