//! Writes `_metadata` for tests, and finds the files that Flink wrote.

use std::path::{Path, PathBuf};

/// A folder of `tests/fixtures/flink`.
pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/flink").join(name)
}

/// Java's `DataOutput`.
#[derive(Clone, Default)]
pub(crate) struct Out(pub(crate) Vec<u8>);

impl Out {
    /// A header with no master states.
    pub(crate) fn file(version: i32, checkpoint_id: i64, operators: i32) -> Self {
        Self::default().i32(0x4960_672d).i32(version).i64(checkpoint_id).i32(0).i32(operators)
    }

    /// A file of version 3 whose one operator has one union state, with its data in a file.
    pub(crate) fn union_checkpoint(checkpoint_id: i64, elements: usize) -> Vec<u8> {
        let offsets: Vec<_> = (0..elements as i64).map(|element| 8 * element).collect();
        let table = Self::default().u8(4).i32(1).state(b"offsets", 1, &offsets);
        let handle = table.file_stream(8 * elements as i64);
        let file = Self::file(3, checkpoint_id, 1).operator(1, 1);
        file.subtask(Some(&handle), &Self::default().u8(0)).0
    }

    /// The start of an operator before version 5, with no coordinator.
    pub(crate) fn operator(self, id: u8, subtasks: i32) -> Self {
        self.bytes(&[id; 16]).i32(4).i32(128).u8(0).i32(subtasks)
    }

    /// A subtask from version 3 on, with managed state alone.
    pub(crate) fn subtask(self, operator_handle: Option<&Self>, keyed_handle: &Self) -> Self {
        let out = match operator_handle {
            Some(handle) => self.i32(0).i32(1).bytes(&handle.0),
            None => self.i32(0).i32(0),
        };
        out.i32(0).bytes(&keyed_handle.0).u8(0).i32(0).i32(0)
    }

    pub(crate) fn state(self, name: &[u8], mode: u8, offsets: &[i64]) -> Self {
        let out = self.string(name).u8(mode).i32(offsets.len() as i32);
        offsets.iter().fold(out, |out, &offset| out.i64(offset))
    }

    pub(crate) fn inline_stream(self, size: usize) -> Self {
        self.u8(1).string(b"name").blob(size)
    }

    pub(crate) fn file_stream(self, size: i64) -> Self {
        self.u8(2).i64(size).string(b"s3://bucket/file")
    }

    pub(crate) fn blob(self, size: usize) -> Self {
        self.i32(size as i32).bytes(&vec![0xee; size])
    }

    pub(crate) fn string(self, text: &[u8]) -> Self {
        self.bytes(&(text.len() as u16).to_be_bytes()).bytes(text)
    }

    pub(crate) fn u8(self, value: u8) -> Self {
        self.bytes(&[value])
    }

    pub(crate) fn i32(self, value: i32) -> Self {
        self.bytes(&value.to_be_bytes())
    }

    pub(crate) fn i64(self, value: i64) -> Self {
        self.bytes(&value.to_be_bytes())
    }

    pub(crate) fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}
