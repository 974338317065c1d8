//! Where the bytes of one `_metadata` file go.

use serde::{Deserialize, Serialize};

use super::tasks::Entries;

/// One file. `bytes` is the header, master states, operators, properties and trailing bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The format's version, from 2 to 6.
    pub version: u32,
    /// Flink's number for the checkpoint or savepoint.
    pub checkpoint_id: u64,
    /// What the properties say that it is. Versions before 4 do not say.
    pub kind: Option<Kind>,
    /// The file's size.
    pub bytes: u64,
    /// The magic number, the version, the id and two counts.
    pub header_bytes: u64,
    /// How many master hooks stored state.
    pub master_states: u64,
    /// The size of those states.
    pub master_bytes: u64,
    /// The Java object that ends a file from version 4 on.
    pub properties_bytes: u64,
    /// Bytes after the end, which Flink never reads.
    pub trailing_bytes: u64,
    /// The largest first.
    pub operators: Vec<Operator>,
}

/// Why a snapshot was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SnapshotKind"))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Flink took it on its own.
    Checkpoint,
    /// Somebody asked for it.
    Savepoint,
}

/// One operator. `bytes` is its coordinator, states, keyed and channel state, and overhead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Operator {
    /// In hex, as Flink prints it.
    pub id: String,
    /// Known from version 5 on.
    pub name: Option<String>,
    /// Known from version 5 on, if the job set one.
    pub uid: Option<String>,
    /// What it takes in the file.
    pub bytes: u64,
    /// Its parallelism.
    pub parallelism: u32,
    /// Its number of key groups.
    pub max_parallelism: u32,
    /// The subtasks that have an entry, finished ones included.
    pub subtasks: u64,
    /// The subtasks that had finished.
    pub finished_subtasks: u64,
    /// Whether the whole operator had finished.
    pub fully_finished: bool,
    /// The coordinator's state, which is inline whatever its size.
    pub coordinator: Share,
    /// Its named states, the largest first.
    pub states: Vec<State>,
    /// Managed and raw keyed state.
    pub keyed: Share,
    /// In-flight data of an unaligned checkpoint.
    pub channel: Share,
    /// Its name, counts and flags, and the handles and serializer headers of its named states.
    pub overhead: Share,
    /// What its largest subtask receives at a restore with the same parallelism: its own entry and
    /// every other subtask's union state. Java serialization and chained operators add to this.
    pub restore_bytes: u64,
    /// How much of `restore_bytes` is there because of union state.
    pub restore_union_bytes: u64,
    /// Where it starts in the file.
    #[serde(skip)]
    pub(crate) offset: u64,
    #[serde(skip)]
    pub(super) entries: Entries,
}

/// A named operator state, summed over the subtasks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct State {
    /// The name in its descriptor.
    pub name: String,
    /// How it is distributed at a restore.
    pub mode: Mode,
    /// Whether the operator writes the stream itself, as opposed to managed state.
    pub raw: bool,
    /// List elements. A broadcast map counts as one for each subtask.
    pub elements: u64,
    /// In any one subtask that has some.
    #[serde(skip)]
    pub(super) fewest_elements: u64,
    /// What is not inline is its table: the name, and 8 bytes for each element.
    #[serde(flatten)]
    pub share: Share,
}

/// How a named state is distributed at a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Each element goes to one subtask.
    Split,
    /// Every element goes to every subtask.
    Union,
    /// Each subtask gets one copy.
    Broadcast,
}

/// What some state takes in the file, and outside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    /// All that it takes in `_metadata`.
    pub bytes: u64,
    /// How much of `bytes` is the state's data.
    pub inline_bytes: u64,
    /// Its data in other files. A file that several handles name counts each time.
    pub referenced_bytes: u64,
}

impl Report {
    /// Every named state with its operator.
    pub fn states(&self) -> impl Iterator<Item = (&Operator, &State)> {
        self.operators.iter().flat_map(|owner| owner.states.iter().map(move |state| (owner, state)))
    }

    /// The elements of all union states.
    pub fn union_elements(&self) -> u64 {
        let unions = self.states().filter(|(_, state)| state.mode == Mode::Union);
        unions.map(|(_, state)| state.elements).sum()
    }

    /// The header, master states, properties and trailing bytes.
    pub fn bytes_outside_operators(&self) -> u64 {
        self.header_bytes + self.master_bytes + self.properties_bytes + self.trailing_bytes
    }

    /// All operators together.
    pub fn total(&self) -> Share {
        let mut total = Share::default();
        self.operators.iter().for_each(|operator| total.add(operator.total()));
        total
    }
}

impl Operator {
    /// Its name, or else its uid or id.
    pub fn label(&self) -> &str {
        self.name.as_deref().or(self.uid.as_deref()).unwrap_or(&self.id)
    }

    /// All its parts together.
    pub fn total(&self) -> Share {
        let mut total = self.overhead;
        let states = self.states.iter().map(|state| state.share);
        states.chain([self.coordinator, self.keyed, self.channel]).for_each(|part| total.add(part));
        total
    }
}

impl Kind {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Checkpoint => "checkpoint",
            Self::Savepoint => "savepoint",
        }
    }
}

impl Mode {
    /// The name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Split => "split",
            Self::Union => "union",
            Self::Broadcast => "broadcast",
        }
    }
}

impl Share {
    /// Only referenced sizes can overflow: the others are bounded by the file's length.
    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.inline_bytes += other.inline_bytes;
        self.referenced_bytes = self.referenced_bytes.saturating_add(other.referenced_bytes);
    }
}
