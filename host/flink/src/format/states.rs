//! Operator handles: tables of named states, then the stream that holds them all.

use std::collections::HashMap;

use super::error::{ReadError, Result};
use super::events::{Event, Table};
use super::handles::{self, Data};
use super::source::{self, Source};
use super::{Bounds, Mode, Share, State};

/// With the limit on operators, these bound the memory that any file can take.
const MAX_STATES: usize = 100_000;
const MAX_NAME_BYTES: usize = 4 << 20;
/// The Java objects of one state's table.
const TABLE_OVERHEAD: u64 = 64;

/// Gathers the named states of one operator after another.
#[derive(Default)]
pub(super) struct States {
    /// The present operator's states, and where to find each by its undecoded name.
    states: Vec<(Box<[u8]>, State)>,
    index: HashMap<Key, usize>,
    /// The present handle's first offset for each state that is not empty.
    starts: Vec<(u64, usize)>,
    states_in_file: usize,
    name_bytes_in_file: usize,
}

/// A state's undecoded name, its mode, and whether it is raw.
type Key = (Box<[u8]>, Mode, bool);

/// What one handle holds besides its states.
#[derive(Default)]
pub(super) struct Handle {
    /// The stream's data that belongs to no state: the serializers' header.
    pub(super) header: Share,
    /// What the handle sends to every subtask at a restore, because of union state.
    pub(super) union: Bounds,
    /// What follows its split elements to their new subtasks, but for their offsets.
    pub(super) beside_split: Bounds,
}

/// What the tables of one handle hold.
#[derive(Default)]
struct Tables {
    union: Bounds,
    split_elements: u64,
}

impl States {
    /// Reads a flag, and the handle that follows if it is set.
    #[inline]
    pub(super) fn read_handle(&mut self, source: &mut Source, raw: bool) -> Result<Handle> {
        if source.i32()? == 0 {
            return Ok(Handle::default());
        }
        let merged = match source.u8()? {
            0 => return Ok(Handle::default()),
            4 => false,
            17 => true,
            code => return Err(source.bad_code("operator handle code", code)),
        };
        let handle_start = source.mark();
        let Tables { mut union, split_elements } = self.read_tables(source, raw)?;
        if merged {
            // The task-owned and shared folders, and whether the handle is empty.
            source.skip_string()?;
            source.skip_string()?;
            source.skip(1)?;
        }
        let stream_start = source.mark();
        let data = handles::stream(source)?;
        let stream = source.mark() - stream_start;
        // An inline stream travels whole, with the other states in it.
        let mut lower_bytes = 0;
        if union.lower_bytes > 0 {
            union += stream;
        } else if split_elements > 0 {
            lower_bytes = stream.lower_bytes;
        }
        let upper_bytes = (source.mark() - handle_start - union).upper_bytes - 8 * split_elements;
        let beside_split = Bounds { lower_bytes, upper_bytes };
        Ok(Handle { header: self.attribute(data), union, beside_split })
    }

    /// Ends an operator, and gives its states with the largest first.
    pub(super) fn finish(&mut self) -> Vec<State> {
        self.index = HashMap::new();
        let mut states: Vec<_> = self.states.drain(..).map(|(_, state)| state).collect();
        states.sort_by(|a, b| b.share.bytes.cmp(&a.share.bytes).then_with(|| a.name.cmp(&b.name)));
        states
    }

    /// Reads an operator's name or uid, which count against the same limit as its states' names.
    pub(super) fn read_name(&mut self, source: &mut Source) -> Result<Option<String>> {
        let name = source::decode(source.string()?);
        self.count_name(&name, source.offset())?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    #[inline]
    fn read_tables(&mut self, source: &mut Source, raw: bool) -> Result<Tables> {
        let count = source.count(7)? as usize;
        if count > MAX_STATES {
            return Err(too_many_states(source.offset()));
        }
        self.starts.clear();
        let mut tables = Tables::default();
        for position in 0..count {
            let start = source.mark();
            // The name and the mode at once, so that the name is compared where it lies.
            let length = source.u16()?;
            let end = source.offset() + u64::from(length) + 1;
            let entry = source.bytes(usize::from(length) + 1)?;
            let (&mode, name) = entry.split_last().unwrap_or((&0, &[]));
            let mode = match mode {
                0 => Mode::Split,
                1 => Mode::Union,
                2 => Mode::Broadcast,
                mode => return Err(source.bad_code("state mode", mode)),
            };
            let at = match self.states.get(position) {
                // Subtasks list their states in the same order, which nearly always saves a hash.
                Some((known, state)) if (state.mode, state.raw, &**known) == (mode, raw, name) => {
                    position
                }
                _ => self.find((name.into(), mode, raw), end)?,
            };
            let elements = source.count(8)?;
            let first_offset = if elements > 0 { Some(source.size()?) } else { None };
            self.starts.extend(first_offset.map(|offset| (offset, at)));
            source.skip(elements.saturating_sub(1) * 8)?;
            source.add_overhead(TABLE_OVERHEAD);
            let table = source.mark() - start;
            match mode {
                Mode::Union => tables.union += table,
                Mode::Split => tables.split_elements += elements,
                Mode::Broadcast => {}
            }
            let Some((_, state)) = self.states.get_mut(at) else { continue };
            state.elements += elements;
            state.share.bytes += table.lower_bytes;
            if elements > 0 {
                state.fewest_elements = state.fewest_elements.min(elements);
            }
            let entry = start.lower_bytes..source.offset();
            source.emit(|| {
                Event::Table(Table { entry, name: state.name.clone(), raw, elements, first_offset })
            })?;
        }
        Ok(tables)
    }

    /// The place of the state whose entry ends at `offset`. A new one is added.
    #[cold]
    fn find(&mut self, key: Key, offset: u64) -> Result<usize> {
        if let Some(&at) = self.index.get(&key) {
            return Ok(at);
        }
        self.states_in_file += 1;
        if self.states_in_file > MAX_STATES {
            return Err(too_many_states(offset));
        }
        let (name, mode, raw) = (source::decode(&key.0), key.1, key.2);
        self.count_name(&name, offset)?;
        let at = self.states.len();
        let share = Share::default();
        let state = State { name, mode, raw, elements: 0, fewest_elements: u64::MAX, share };
        self.states.push((key.0.clone(), state));
        self.index.insert(key, at);
        Ok(at)
    }

    /// Each state runs to the start of the next, which need not be the next in the table. Gives
    /// what lies before the first.
    #[inline]
    fn attribute(&mut self, data: Data) -> Share {
        if !self.starts.is_sorted() {
            self.starts.sort_unstable();
        }
        let mut end = data.size();
        for &(start, at) in self.starts.iter().rev() {
            let start = start.min(end);
            let portion = data.portion(end - start);
            if let Some((_, state)) = self.states.get_mut(at) {
                state.share.add(Share { bytes: portion.inline_bytes, ..portion });
            }
            end = start;
        }
        data.portion(end)
    }

    fn count_name(&mut self, name: &str, offset: u64) -> Result<()> {
        self.name_bytes_in_file += name.len();
        if self.name_bytes_in_file > MAX_NAME_BYTES {
            return Err(ReadError::past_limit("bytes of names", MAX_NAME_BYTES, offset));
        }
        Ok(())
    }
}

fn too_many_states(offset: u64) -> ReadError {
    ReadError::past_limit("named states", MAX_STATES, offset)
}
