//! Writes a copy of a snapshot that lacks some state.
//!
//! A named state is removed from each subtask's table, which gives a handle like those that Flink
//! makes itself when it rescales. An operator is removed whole. All else is copied byte for byte,
//! but for offsets into inline data that was cut, and the paths of files that were copied.
//!
//! The source is only read. A plan runs the whole rewrite into the reader and compares what comes
//! out with the source, so nothing is written that has not been read back once already.

mod checksum;
mod destination;
mod error;
mod files;
mod rewrite;
mod selection;
mod splice;
#[cfg(test)]
mod tests;

use std::io::{self, BufWriter, Write};
use std::thread;

use weir_storage::Location;

use self::checksum::{Fingerprint, Hashing};
use self::error::Cause;
pub use self::error::RepairError;
use self::files::Files;
use self::selection::Selection;
use crate::format::locate::FILE_NAME;
use crate::format::{self, Operator, Report, State};

/// What to drop, from where, and where to put the rest.
#[derive(Debug)]
pub struct Request {
    /// The `_metadata` file.
    pub source: Location,
    /// A folder that is missing or empty.
    pub destination: Location,
    /// Each is an id, a uid or a name.
    pub operators: Vec<String>,
    /// With none, the operators are dropped whole.
    pub states: Vec<String>,
    /// Whether files that the source names by URL stay where they are, and are not copied.
    pub share_files: bool,
}

/// A repair that has been tried in memory.
#[derive(Debug)]
pub struct Plan {
    request: Request,
    selection: Selection,
    /// The source.
    pub before: Report,
    /// The copy.
    pub after: Report,
    files: Files,
    metadata: Fingerprint,
}

impl Plan {
    /// Reads the source and checks its files. It writes nothing.
    pub fn new(request: Request) -> Result<Self, RepairError> {
        let before = format::read(&request.source).map_err(|it| Cause::source(&request, it))?;
        let selection = Selection::new(&before, &request)?;
        destination::check(&request)?;

        let (reader, writer) = io::pipe().map_err(Cause::Resources)?;
        let (rewritten, after) = thread::scope(|scope| {
            let reading =
                thread::Builder::new().spawn_scoped(scope, || format::read_stream(reader));
            let reading = reading.map_err(Cause::Resources)?;
            let rewritten = rewrite_into(&request, &before, &selection, BufWriter::new(writer));
            let rewritten = rewritten.map(|(files, metadata, _pipe)| (files, metadata));
            let after = reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok::<_, RepairError>((rewritten, after))
        })?;
        let (files, metadata) = rewritten?;
        let after = after.map_err(|error| Cause::Unproven(error.to_string()))?;
        selection.check(&before, &after)?;
        files.check_sources()?;
        destination::check_room(&request.destination, files.bytes().saturating_add(after.bytes))?;
        Ok(Self { request, selection, before, after, files, metadata })
    }

    /// The source's operators that lose something, each with those states. One with none goes whole.
    pub fn dropped(&self) -> impl Iterator<Item = (&Operator, Vec<&State>)> {
        let operators = self.before.operators.iter().filter(|it| self.selection.has(it));
        operators.map(|operator| {
            let states = operator.states.iter().filter(|state| self.selection.drops(&state.name));
            (operator, states.collect())
        })
    }

    /// How many state files are copied.
    pub fn copied_files(&self) -> usize {
        self.files.count()
    }

    /// Their size.
    pub fn copied_bytes(&self) -> u64 {
        self.files.bytes()
    }

    /// How many handles still point to files of the source.
    pub fn shared_handles(&self) -> u64 {
        self.files.shared_handles
    }

    /// Whether the copy names its own files by URL, so that it cannot be moved.
    pub fn has_urls(&self) -> bool {
        self.files.has_urls
    }

    /// Copies the state files, then writes `_metadata`, which makes the folder a snapshot. Each is
    /// read back. After a failure, what was written is deleted.
    pub fn apply(&self) -> Result<(), RepairError> {
        let destination = &self.request.destination;
        destination::check(&self.request)?;
        let mut written = 0;
        let outcome = self.write(&mut written);
        if outcome.is_err() {
            let targets = self.files.targets(destination).chain([destination.join(FILE_NAME)]);
            // A store that has stopped answering would make each of these wait.
            let _ = targets.take(written).try_for_each(|file| file.remove());
        }
        outcome
    }

    /// Counts each file in `written` as soon as it exists.
    fn write(&self, written: &mut usize) -> Result<(), RepairError> {
        let Self { request, before, selection, .. } = self;
        self.files.copy_to(&request.destination, written)?;

        let target = request.destination.join(FILE_NAME);
        let unwritable = |error| Cause::Write(target.clone(), error);
        let writer = destination::create(&target, self.after.bytes).map_err(unwritable)?;
        let (_, metadata, writer) = rewrite_into(request, before, selection, writer)?;
        if metadata != self.metadata {
            return Err(Cause::Unproven("the source changed meanwhile".into()).into());
        }
        writer.finish().map_err(unwritable)?;
        *written += 1;
        // The same bytes as the plan's are the same snapshot.
        metadata.check(&target)
    }
}

fn rewrite_into<W: Write>(
    request: &Request,
    before: &Report,
    selection: &Selection,
    output: W,
) -> Result<(Files, Fingerprint, W), RepairError> {
    let mut output = Hashing::new(output);
    let files = rewrite::rewrite(request, before, selection, &mut output)?;
    let (metadata, output) = output.finish();
    Ok((files, metadata, output))
}
