//! Stream, keyed and channel handles. Codes arrived without a new format version, so every code is
//! accepted in every version.

use super::Share;
use super::error::{ReadError, Result};
use super::events::{Event, Stream};
use super::source::Source;

/// Where a stream's data is, and its size.
#[derive(Clone, Copy)]
pub(super) enum Data {
    Inline(u64),
    Referenced(u64),
}

/// Flink nests handles two or three deep.
const MAX_DEPTH: usize = 16;
/// The Java objects of a stream handle and of the handle around it, and the folder that Flink puts
/// before a relative path.
const STREAM_OVERHEAD: u64 = 512;

impl Data {
    pub(super) fn size(self) -> u64 {
        let (Self::Inline(size) | Self::Referenced(size)) = self;
        size
    }

    /// `size` bytes of this data. The caller measures what its handle takes in the file.
    pub(super) fn portion(self, size: u64) -> Share {
        match self {
            Self::Inline(_) => Share { inline_bytes: size, ..Share::default() },
            Self::Referenced(_) => Share { referenced_bytes: size, ..Share::default() },
        }
    }

    fn whole(self) -> Share {
        self.portion(self.size())
    }
}

#[inline(always)]
pub(super) fn stream(source: &mut Source) -> Result<Data> {
    for _ in 0..MAX_DEPTH {
        let start = source.offset();
        let (data, stream) = match source.u8()? {
            // None, or an empty slice of a merged file.
            0 | 16 => (Data::Referenced(0), Stream::Empty),
            1 => (Data::Inline(inline(source)?), Stream::Inline),
            2 => (Data::Referenced(source.size()?), Stream::Absolute(source.path()?)),
            // Key-group offsets around another stream.
            3 => {
                key_group_offsets(source)?;
                continue;
            }
            6 => {
                let path = source.path()?;
                (Data::Referenced(source.size()?), Stream::Relative(path))
            }
            // Start, size, scope, path and logical id.
            15 => {
                source.skip(8)?;
                let size = source.size()?;
                source.skip(4)?;
                source.skip_string()?;
                source.skip_string()?;
                (Data::Referenced(size), Stream::Slice)
            }
            code => return Err(source.bad_code("stream handle code", code)),
        };
        source.add_overhead(STREAM_OVERHEAD);
        let handle = start..source.offset();
        source.emit(|| Event::Stream { handle, stream, bytes: data.size() })?;
        return Ok(data);
    }
    Err(too_deep(source))
}

pub(super) fn coordinator(source: &mut Source) -> Result<Share> {
    let start = source.offset();
    match source.u8()? {
        0 => Ok(Share::default()),
        1 => {
            let inline_bytes = inline(source)?;
            Ok(Share { bytes: source.offset() - start, inline_bytes, referenced_bytes: 0 })
        }
        code => Err(source.bad_code("coordinator handle code", code)),
    }
}

#[inline]
pub(super) fn keyed(source: &mut Source) -> Result<Share> {
    let start = source.offset();
    match source.u8()? {
        0 => Ok(Share::default()),
        code => {
            let data = keyed_data(source, code, 1)?;
            Ok(Share { bytes: source.offset() - start, ..data })
        }
    }
}

fn keyed_data(source: &mut Source, code: u8, depth: usize) -> Result<Share> {
    const RANGE: u64 = 8;
    const LONG: u64 = 8;

    if depth > MAX_DEPTH {
        return Err(too_deep(source));
    }
    let mut data = Share::default();
    match code {
        0 => {}
        // A full snapshot, or a canonical savepoint.
        3 | 7 | 12 => {
            key_group_offsets(source)?;
            data.add(stream(source)?.whole());
        }
        // Incremental: the backend's own metadata, then shared and private files.
        5 | 11 => {
            source.skip(LONG)?;
            source.skip_string()?;
            source.skip(if code == 11 { RANGE + LONG } else { RANGE })?;
            data.add(stream(source)?.whole());
            for _shared_then_private in 0..2 {
                for _ in 0..source.count(3)? {
                    source.skip_string()?;
                    data.add(stream(source)?.whole());
                }
            }
        }
        // The changelog backend: materialized handles, then changes.
        8 | 14 => {
            source.skip(RANGE + LONG)?;
            for _materialized_then_changes in 0..2 {
                for _ in 0..source.count(1)? {
                    let code = source.u8()?;
                    data.add(keyed_data(source, code, depth + 1)?);
                }
            }
            source.skip(if code == 14 { 2 * LONG } else { LONG })?;
        }
        // Changes held inline, by key group.
        9 => {
            source.skip(RANGE + 2 * LONG)?;
            for _ in 0..source.count(8)? {
                source.skip(4)?;
                data.inline_bytes += source.skip_list(1)?;
            }
        }
        // Changes in streams, by offset.
        10 | 13 => {
            source.skip(RANGE)?;
            for _ in 0..source.count(9)? {
                source.skip(LONG)?;
                data.add(stream(source)?.whole());
            }
            source.skip(2 * LONG)?;
        }
        code => return Err(source.bad_code("keyed handle code", code)),
    }
    if matches!(code, 8..=10 | 13 | 14) {
        source.emit(|| Event::Changelog)?;
    }
    // The handle's id, and for code 13 the storage's name.
    if matches!(code, 8..=14) {
        source.skip_string()?;
    }
    if code == 13 {
        source.skip_string()?;
    }
    Ok(data)
}

/// A subtask's input channels, then its output channels.
#[inline]
pub(super) fn channels(source: &mut Source, version: u32) -> Result<Share> {
    let mut share = Share::default();
    for (plain, merged) in [(1, 3), (2, 4)] {
        for _ in 0..source.count(17)? {
            let start = source.offset();
            let code = if version >= 6 { source.u8()? } else { plain };
            if code == plain {
                // The subtask, the gate or partition, the channel, then offsets.
                source.skip(12)?;
                source.skip_list(8)?;
            } else if code == merged {
                source.skip(4)?;
            } else {
                return Err(source.bad_code("channel handle code", code));
            }
            let own_size = source.size()?;
            let data = match stream(source)? {
                // A subtask's channels share one file, and each knows its part of it.
                file @ Data::Referenced(_) => file.portion(own_size),
                inline @ Data::Inline(_) => inline.whole(),
            };
            if code == merged {
                source.skip_list(1)?;
            }
            share.add(Share { bytes: source.offset() - start, ..data });
        }
    }
    Ok(share)
}

#[inline]
fn inline(source: &mut Source) -> Result<u64> {
    source.skip_string()?;
    source.skip_list(1)
}

/// The first key group, then an offset for each.
fn key_group_offsets(source: &mut Source) -> Result<()> {
    source.skip(4)?;
    source.skip_list(8).map(drop)
}

fn too_deep(source: &Source) -> ReadError {
    ReadError::past_limit("nested handles", MAX_DEPTH, source.offset())
}
