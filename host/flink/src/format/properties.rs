//! The Java object that ends a file. It has no length prefix, so only walking it shows whether the
//! file is whole, and Flink cannot restore from one that is truncated here.

use super::Kind;
use super::error::{ReadError, Result};
use super::source::Source;

const STREAM_HEADER: u32 = 0xaced_0005;

// Tags and flags of the Java Object Serialization Specification, section 6.4.
const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const END_BLOCK: u8 = 0x78;
const ENUM: u8 = 0x7e;
const SERIALIZABLE: u8 = 0x02;
const ENUM_CLASS: u8 = 0x10;
const FIRST_HANDLE: i32 = 0x7e_0000;

/// Flink's object has 30 or so entries, nested three deep.
const MAX_STEPS: usize = 256;

/// Reads the properties, and gives the kind of snapshot if they name it.
pub(super) fn read(source: &mut Source) -> Result<Option<Kind>> {
    let header = u32::from_be_bytes(source.array()?);
    if header != STREAM_HEADER {
        return Err(ReadError::invalid("properties header", header, source.offset() - 4));
    }
    let mut walk = Walk { source, handles: Vec::new(), kind: None, steps: 0 };
    match walk.value() {
        Ok(()) => {}
        Err(Stop::Failed(error)) => return Err(error),
        // A later Flink may write more of Java's format, which is no reason to refuse its file.
        Err(Stop::Unfamiliar) => _ = walk.source.skip_rest()?,
    }
    Ok(walk.kind)
}

struct Walk<'a, 'b> {
    source: &'a mut Source<'b>,
    /// What a reference can name. Only classes matter here.
    handles: Vec<Fields>,
    kind: Option<Kind>,
    steps: usize,
}

/// The fields of a class and its ancestors: bytes to skip, then objects, for each in turn.
type Fields = Vec<(u64, usize)>;

enum Stop {
    Failed(ReadError),
    Unfamiliar,
}

impl From<ReadError> for Stop {
    fn from(error: ReadError) -> Self {
        Self::Failed(error)
    }
}

impl Walk<'_, '_> {
    fn value(&mut self) -> Result<(), Stop> {
        match self.tag()? {
            NULL => {}
            REFERENCE => self.source.skip(4)?,
            STRING => {
                self.handles.push(Fields::new());
                self.source.skip_string()?;
            }
            ENUM => {
                self.class()?;
                self.handles.push(Fields::new());
                self.value()?;
            }
            OBJECT => {
                let fields = self.class()?;
                self.handles.push(Fields::new());
                for (primitive_bytes, objects) in fields {
                    self.source.skip(primitive_bytes)?;
                    (0..objects).try_for_each(|_| self.value())?;
                }
            }
            _ => return Err(Stop::Unfamiliar),
        }
        Ok(())
    }

    fn class(&mut self) -> Result<Fields, Stop> {
        match self.tag()? {
            NULL => Ok(Fields::new()),
            REFERENCE => {
                let handle = self.source.i32()?.wrapping_sub(FIRST_HANDLE);
                self.handles.get(handle as usize).cloned().ok_or(Stop::Unfamiliar)
            }
            CLASS => self.new_class(),
            _ => Err(Stop::Unfamiliar),
        }
    }

    fn new_class(&mut self) -> Result<Fields, Stop> {
        match self.source.string()? {
            name if name.ends_with(b".SavepointType") => self.kind = Some(Kind::Savepoint),
            name if name.ends_with(b".CheckpointType") => self.kind = Some(Kind::Checkpoint),
            _ => {}
        }
        self.source.skip(8)?;
        let handle = self.handles.len();
        self.handles.push(Fields::new());
        if self.source.u8()? & !ENUM_CLASS != SERIALIZABLE {
            return Err(Stop::Unfamiliar);
        }
        let (mut primitive_bytes, mut objects) = (0, 0);
        for _ in 0..self.source.u16()? {
            let type_code = self.tag()?;
            self.source.skip_string()?;
            match type_code {
                b'B' | b'Z' => primitive_bytes += 1,
                b'C' | b'S' => primitive_bytes += 2,
                b'F' | b'I' => primitive_bytes += 4,
                b'D' | b'J' => primitive_bytes += 8,
                _ => {
                    objects += 1;
                    self.value()?;
                }
            }
        }
        if self.tag()? != END_BLOCK {
            return Err(Stop::Unfamiliar);
        }
        let mut fields = self.class()?;
        fields.push((primitive_bytes, objects));
        if let Some(slot) = self.handles.get_mut(handle) {
            slot.clone_from(&fields);
        }
        Ok(fields)
    }

    /// Every step reads a tag, so counting them bounds depth, time and memory at once.
    fn tag(&mut self) -> Result<u8, Stop> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Stop::Unfamiliar);
        }
        Ok(self.source.u8()?)
    }
}
