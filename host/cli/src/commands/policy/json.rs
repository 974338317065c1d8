//! Reads the JSON that the `policy` commands are given, within limits.
//!
//! Three bytes of JSON can stand for an entry that takes forty in memory. So the values are counted
//! first, in a pass that keeps none of them.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use weir::retention::SnapshotList;
use weir_base::text;

const MAX_BYTES: u64 = 64 << 20;
/// No host gives a policy a longer list than that of snapshots.
const MAX_LIST: usize = SnapshotList::MAX_ENTRIES;
/// Room for such a list with all the fields of its entries.
const MAX_VALUES: usize = 2_000_000;

/// The bytes of a JSON file, or for `-` of standard input, without a byte order mark.
pub(super) fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let unreadable = || format!("cannot read `{}`", path.display());
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).with_context(unreadable)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes).with_context(unreadable)?;
    let path = path.display();
    let limit = text::size(MAX_BYTES);
    ensure!(bytes.len() as u64 <= MAX_BYTES, "`{path}` is over the limit of {limit}: split it");
    ensure!(!bytes.starts_with(b"\0asm"), "`{path}` is a module, where JSON was expected");
    ensure!(!matches!(*bytes, [0xff | 0xfe, ..]), "`{path}` is UTF-16: save it as UTF-8");
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes.drain(..'\u{feff}'.len_utf8());
    }
    // An error of syntax is left to the real parse, which can say what was expected.
    match Counter(&mut 0).deserialize(&mut serde_json::Deserializer::from_slice(&bytes)) {
        Err(excess) if excess.is_data() => Err(excess).context(format!("`{path}` is too large")),
        _ => Ok(bytes),
    }
}

/// Counts values, and fails at the first past a limit.
struct Counter<'a>(&'a mut usize);

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        *self.0 += 1;
        if *self.0 > MAX_VALUES {
            return Err(de::Error::custom(format!("it passes the limit of {MAX_VALUES} values")));
        }
        json.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $kind)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    accept!(
        visit_bool(bool),
        visit_f64(f64),
        visit_i64(i64),
        visit_str(&str),
        visit_u64(u64),
        visit_unit()
    );

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        for _ in 0..=MAX_LIST {
            if list.next_element_seed(Counter(self.0))?.is_none() {
                return Ok(());
            }
        }
        Err(de::Error::custom(format!("a list passes the limit of {MAX_LIST} entries")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while map.next_key::<IgnoredAny>()?.is_some() {
            map.next_value_seed(Counter(self.0))?;
        }
        Ok(())
    }
}
