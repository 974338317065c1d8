//! The kinds of value that a key can have. An area adds its own by implementing [`Kind`].

use std::marker::PhantomData;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use super::{quantity, quoting};
use crate::text::quoted;

/// How text becomes a value, and back.
pub trait Kind {
    /// What the text reads as.
    type Value;

    /// The kind in words, for the manual.
    fn describe() -> String;

    /// Reads the text, or says what is wrong with it and how to fix it.
    fn read(text: &str) -> Result<Self::Value, String>;

    /// The usual spelling, which reads as the same value.
    fn write(value: &Self::Value) -> String;

    /// Whether Fluss's stricter grammar takes a text that [`Kind::read`] takes.
    fn fluss_reads(_text: &str) -> bool {
        true
    }
}

macro_rules! kinds {
    ($(
        $(#[$doc:meta])*
        $kind:ident($value:ty, $words:literal): $read:expr, $write:expr $(, $fluss:expr)?;
    )*) => {$(
        $(#[$doc])*
        pub struct $kind;

        impl Kind for $kind {
            type Value = $value;

            fn describe() -> String {
                $words.to_owned()
            }

            fn read(text: &str) -> Result<$value, String> {
                let read: fn(&str) -> Result<$value, String> = $read;
                read(text)
            }

            fn write(value: &$value) -> String {
                let write: fn(&$value) -> String = $write;
                write(value)
            }

            $(fn fluss_reads(text: &str) -> bool {
                let reads: fn(&str) -> bool = $fluss;
                reads(text)
            })?
        }
    )*};
}

kinds! {
    /// Text that is not empty.
    Text(String, "text"): not_empty, String::clone;
    /// A local file or folder.
    Path(PathBuf, "path"): path, |path| path.display().to_string();
    /// A finite number.
    Number(f64, "number"): quantity::number, f64::to_string, |text| !text.ends_with('%');
    /// A whole number from 0 up.
    Count(u64, "count"): quantity::count, u64::to_string, |text| text.parse::<i64>().is_ok();
    /// A size, whose unit may be left out.
    Size(u64, "size"): quantity::size, |&bytes| quantity::write_size(bytes);
    /// A size of Fluss's, which needs a unit unless it is 0.
    FlussSize(u64, "size with a unit"):
        quantity::size_with_unit, |&bytes| quantity::write_size(bytes), quantity::is_fluss_size;
    /// A length of time.
    Time(Duration, "duration"):
        quantity::duration, |&time| quantity::write_duration(time), quantity::is_fluss_duration;
    /// True or false.
    Flag(bool, "true or false"): flag, bool::to_string;
    /// An address to listen on.
    Listen(SocketAddr, "IP:PORT"): listen, SocketAddr::to_string;
}

/// A `K` that may be left unset. An empty value unsets it again in a later layer.
pub struct Optional<K>(PhantomData<K>);

impl<K: Kind> Kind for Optional<K> {
    type Value = Option<K::Value>;

    fn describe() -> String {
        K::describe()
    }

    fn read(text: &str) -> Result<Self::Value, String> {
        (!text.is_empty()).then(|| K::read(text)).transpose()
    }

    fn write(value: &Self::Value) -> String {
        value.as_ref().map(K::write).unwrap_or_default()
    }

    fn fluss_reads(text: &str) -> bool {
        K::fluss_reads(text)
    }
}

/// Any number of `K`, between commas.
pub struct List<K>(PhantomData<K>);

impl<K: Kind> Kind for List<K> {
    type Value = Vec<K::Value>;

    fn describe() -> String {
        format!("list of {}", K::describe())
    }

    fn read(text: &str) -> Result<Self::Value, String> {
        quoting::split_list(text)?.iter().map(|item| K::read(item)).collect()
    }

    fn write(value: &Self::Value) -> String {
        quoting::join_list(value.iter().map(K::write))
    }

    fn fluss_reads(text: &str) -> bool {
        !text.starts_with('[')
    }
}

/// A `K` above zero.
pub struct Positive<K>(PhantomData<K>);

impl<K: Kind<Value: Default + PartialOrd>> Kind for Positive<K> {
    type Value = K::Value;

    fn describe() -> String {
        format!("{} above 0", K::describe())
    }

    fn read(text: &str) -> Result<Self::Value, String> {
        let value = K::read(text)?;
        if value > K::Value::default() {
            return Ok(value);
        }
        Err(format!("{} is too low: choose a value above 0", quoted(text)))
    }

    fn write(value: &Self::Value) -> String {
        K::write(value)
    }

    fn fluss_reads(text: &str) -> bool {
        K::fluss_reads(text)
    }
}

/// Declares an enum that is its own [`Kind`]: one of a few words, in any case.
#[macro_export]
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$attr:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize,
        )]
        pub enum $name {
            $($(#[$attr])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// The word for it in settings.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl $crate::settings::kind::Kind for $name {
            type Value = Self;

            fn describe() -> String {
                $crate::settings::kind::either(&[$($word),+])
            }

            fn read(text: &str) -> Result<Self, String> {
                let mut choices = [$(Self::$variant),+].into_iter();
                choices.find(|choice| choice.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
                    let typed = $crate::text::quoted(text);
                    format!("{typed} is not a choice: write {}", Self::describe())
                })
            }

            fn write(value: &Self) -> String {
                value.as_str().to_owned()
            }
        }
    };
}

/// Such as `a, b or c`.
pub fn either(words: &[&str]) -> String {
    match words {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => words.concat(),
    }
}

fn not_empty(text: &str) -> Result<String, String> {
    if text.is_empty() {
        return Err("the value is empty: give one, or remove the setting".to_owned());
    }
    Ok(text.to_owned())
}

fn path(text: &str) -> Result<PathBuf, String> {
    let typed = quoted(text);
    if text.contains("://") {
        return Err(format!("{typed} is a URL: mount that storage, and give the local path"));
    }
    if text.starts_with("~/") {
        return Err(format!("{typed} has a `~`, which only a shell expands: give the full path"));
    }
    not_empty(text).map(PathBuf::from)
}

fn flag(text: &str) -> Result<bool, String> {
    quantity::flag(text).ok_or_else(|| format!("{} is neither true nor false", quoted(text)))
}

/// A port alone means loopback, so that nothing is exposed by accident.
fn listen(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    let loopback = port.parse().map(|port: u16| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    loopback.or_else(|_| text.parse()).map_err(|_| {
        format!("{} is not an address: write IP:PORT, such as 127.0.0.1:9347", quoted(text))
    })
}
