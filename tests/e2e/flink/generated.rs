//! Writes `_metadata` of format 3 in a chosen shape.

use std::fs;
use std::path::{Path, PathBuf};

/// Operators of one parallelism, each with one list state of 8-byte elements.
#[derive(Clone, Copy)]
pub(super) struct Shape<'a> {
    pub(super) checkpoint_id: u32,
    pub(super) operators: u32,
    pub(super) parallelism: u32,
    pub(super) name: &'a str,
    pub(super) is_union: bool,
    /// In each subtask.
    pub(super) elements: u32,
    /// Otherwise the data is in a file, which is not written.
    pub(super) is_inline: bool,
}

pub(super) const UNION: Shape = Shape {
    checkpoint_id: 1,
    operators: 1,
    parallelism: 4,
    name: "offsets",
    is_union: true,
    elements: 100,
    is_inline: false,
};
pub(super) const SPLIT: Shape = Shape { is_union: false, ..UNION };

impl Shape<'_> {
    pub(super) fn bytes(self) -> Vec<u8> {
        let mut file = ints(&[0x4960_672d, 3, 0, self.checkpoint_id, 0, self.operators]);
        let (state, parallelism) = (self.state(), self.parallelism);
        for id in 1..=self.operators {
            file.extend(
                [ints(&[0, 0, 0, id, parallelism, 128]), vec![0], ints(&[parallelism])].concat(),
            );
            for index in 0..parallelism {
                file.extend([ints(&[index, 1]), vec![4], ints(&[1])].concat());
                file.extend_from_slice(&state);
                // No raw, keyed or channel state.
                file.extend([0; 14]);
            }
        }
        file
    }

    /// Writes it into `folder`, and gives that.
    pub(super) fn write(self, folder: &Path) -> PathBuf {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("_metadata"), self.bytes()).unwrap();
        folder.to_owned()
    }

    fn state(self) -> Vec<u8> {
        let data_bytes = 8 * self.elements;
        let offsets = (0..u64::from(data_bytes)).step_by(8).flat_map(u64::to_be_bytes).collect();
        let stream = match self.is_inline {
            true => {
                [vec![1], string(""), ints(&[data_bytes]), vec![0; data_bytes as usize]].concat()
            }
            false => [vec![2], ints(&[0, data_bytes]), string("file:/flink/state")].concat(),
        };
        [string(self.name), vec![self.is_union.into()], ints(&[self.elements]), offsets, stream]
            .concat()
    }
}

fn ints(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}
