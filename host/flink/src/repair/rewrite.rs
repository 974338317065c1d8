//! One pass over `_metadata` that writes the copy.
//!
//! The reader runs ahead and tells where the fields lie, and a second reader follows it and copies.
//! Only one handle's tables are ever held.

use std::io::{self, Write};
use std::ops::Range;

use super::Request;
use super::error::Cause;
use super::files::Files;
use super::selection::Selection;
use super::splice::Splicer;
use crate::format::events::{Event, Stream, Table};
use crate::format::{self, Report};

struct Rewriter<'a> {
    request: &'a Request,
    selection: &'a Selection,
    /// The selected operators that have not been passed, the last first.
    operators: Vec<Range<u64>>,
    /// Those of the present handle, in a selected operator.
    tables: Vec<Table>,
    splicer: Splicer<'a>,
    files: Files,
}

/// Gives the files that the copy needs.
pub(super) fn rewrite<'a>(
    request: &'a Request,
    source: &Report,
    selection: &'a Selection,
    output: &'a mut dyn Write,
) -> Result<Files, Cause> {
    let selected = source.operators.iter().filter(|operator| selection.has(operator));
    let mut operators: Vec<_> = selected.map(|it| it.offset..it.offset + it.bytes).collect();
    operators.sort_by_key(|operator| std::cmp::Reverse(operator.start));

    let mut splicer = Splicer::new(request, output)?;
    if selection.drops_operators() {
        let count_end = source.header_bytes + source.master_bytes;
        let count = (source.operators.len() - operators.len()) as u32;
        splicer.replace(count_end - 4, count_end, &count.to_be_bytes())?;
    }
    let (tables, files) = Default::default();
    let mut rewriter = Rewriter { request, selection, operators, tables, splicer, files };

    let mut failure = None;
    let mut observer = |event| {
        failure = rewriter.on_event(event).err();
        failure.as_ref().map_or(Ok(()), |_| Err(io::ErrorKind::Other.into()))
    };
    let reader = request.source.open().map_err(|it| Cause::Read(request.source.clone(), it))?;
    let length = reader.size();
    let read = format::parse(reader, length, Some(&mut observer));
    if read.map_err(|error| failure.unwrap_or_else(|| Cause::source(request, error)))? != *source {
        return Err(Cause::Unproven("the source changed meanwhile".into()));
    }
    rewriter.is_selected(length)?;
    rewriter.splicer.finish(length)?;
    Ok(rewriter.files)
}

impl Rewriter<'_> {
    fn on_event(&mut self, event: Event) -> Result<(), Cause> {
        let drops_operators = self.selection.drops_operators();
        match event {
            Event::Changelog => Err(Cause::Changelog),
            Event::Table(table) => {
                if self.is_selected(table.entry.start)? && !drops_operators {
                    self.tables.push(table);
                }
                Ok(())
            }
            Event::Stream { handle, .. } if self.is_selected(handle.start)? && drops_operators => {
                Ok(())
            }
            Event::Stream { handle, stream, bytes } => self.on_stream(handle, stream, bytes),
        }
    }

    /// Whether this offset lies in a selected operator. One that goes whole is left out once the
    /// reader has passed it.
    fn is_selected(&mut self, offset: u64) -> Result<bool, Cause> {
        while let Some(passed) = self.operators.pop_if(|operator| operator.end <= offset) {
            if self.selection.drops_operators() {
                self.splicer.replace(passed.start, passed.end, &[])?;
            }
        }
        Ok(self.operators.last().is_some_and(|operator| operator.contains(&offset)))
    }

    fn on_stream(&mut self, handle: Range<u64>, stream: Stream, bytes: u64) -> Result<(), Cause> {
        let tables = std::mem::take(&mut self.tables);
        // A file is left whole: Flink reads only what an offset points to.
        let cuts =
            if matches!(stream, Stream::Inline) { self.cuts(&tables, bytes) } else { vec![] };
        self.write_tables(&tables, &cuts)?;
        match stream {
            Stream::Empty => Ok(()),
            Stream::Inline => self.write_inline(handle.end - bytes, bytes, &cuts),
            Stream::Relative(path) => self.files.add_relative(&self.request.source, &path, bytes),
            Stream::Absolute(_) | Stream::Slice if self.request.share_files => {
                self.files.shared_handles += 1;
                Ok(())
            }
            Stream::Slice => Err(Cause::FileMerging),
            Stream::Absolute(url) => {
                let url = self.files.add_absolute(&url, bytes, &self.request.destination)?;
                // After the code and the size.
                self.splicer.replace(handle.start + 9, handle.end, &url)
            }
        }
    }

    /// The dropped states' parts of a stream, in order. Each runs to the start of the next state.
    fn cuts(&self, tables: &[Table], stream_bytes: u64) -> Vec<Range<u64>> {
        let mut starts: Vec<_> = tables.iter().filter_map(|table| table.first_offset).collect();
        starts.sort_unstable();
        let dropped = tables.iter().filter(|table| self.is_dropped(table));
        let cut = |start: u64| {
            let next = starts.get(starts.partition_point(|&other| other <= start));
            start.min(stream_bytes)..next.map_or(stream_bytes, |&next| next.min(stream_bytes))
        };
        let mut cuts: Vec<_> = dropped.filter_map(|table| table.first_offset).map(cut).collect();
        cuts.sort_by_key(|cut| (cut.start, cut.end));
        cuts.dedup();
        cuts
    }

    fn write_tables(&mut self, tables: &[Table], cuts: &[Range<u64>]) -> Result<(), Cause> {
        let Some(first) = tables.first() else { return Ok(()) };
        let count = tables.iter().filter(|table| !self.is_dropped(table)).count() as u32;
        self.splicer.replace(first.entry.start - 4, first.entry.start, &count.to_be_bytes())?;
        for table @ Table { entry, elements, .. } in tables {
            if self.is_dropped(table) {
                self.splicer.replace(entry.start, entry.end, &[])?;
            } else if !cuts.is_empty() {
                let shift = |offset| shifted(offset, cuts).ok_or(Cause::Overlap(entry.start));
                self.splicer.map_longs(entry.end - 8 * elements, entry.end, shift)?;
            }
        }
        Ok(())
    }

    fn write_inline(&mut self, start: u64, bytes: u64, cuts: &[Range<u64>]) -> Result<(), Cause> {
        if cuts.is_empty() {
            return Ok(());
        }
        let left = bytes - cuts.iter().map(|cut| cut.end - cut.start).sum::<u64>();
        self.splicer.replace(start - 4, start, &(left as u32).to_be_bytes())?;
        cuts.iter()
            .try_for_each(|cut| self.splicer.replace(start + cut.start, start + cut.end, &[]))
    }

    fn is_dropped(&self, table: &Table) -> bool {
        !table.raw && self.selection.drops(&table.name)
    }
}

/// Where an offset points once the cuts are made, unless it points into one.
fn shifted(offset: u64, cuts: &[Range<u64>]) -> Option<u64> {
    cuts.iter()
        .filter(|cut| cut.start <= offset)
        .try_fold(offset, |moved, cut| (cut.end <= offset).then(|| moved - (cut.end - cut.start)))
}
