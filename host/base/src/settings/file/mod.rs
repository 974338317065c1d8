//! The settings file: Fluss's flat `key: value` lines, the YAML that people type instead, or
//! Kafka's properties.

mod fluss;
mod kafka;
mod line;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use self::line::{Line, Shape};
use super::{Entry, Origin, Schema, SettingsError, Spec, layers, quoting, spelling};
use crate::text;

/// The largest settings file that Weir reads.
pub const MAX_FILE_BYTES: usize = 1 << 20;

/// The lines of a file that Weir reads. The values of others are not kept: they may be secrets.
#[derive(Default, PartialEq)]
pub struct SettingsFile {
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) warnings: Vec<String>,
    pub(super) outline: Option<Arc<Outline>>,
}

/// What else is known of a settings file, which helps to tell whose it is.
#[derive(Debug, PartialEq)]
pub struct Outline {
    /// The path, as it was given.
    pub name: Arc<str>,
    /// The keys in it, also those that Weir does not read, with the last line that has it.
    pub keys: BTreeMap<String, Origin>,
}

impl SettingsFile {
    /// `name` is for messages. Values are checked later, with those of the other layers.
    pub fn parse(schema: &'static Schema, name: &str, bytes: &[u8]) -> Result<Self, SettingsError> {
        let name: Arc<str> = text::printable(name, 512).into();
        let mut parser = Parser {
            schema,
            name,
            file: Self::default(),
            keys: BTreeMap::new(),
            parents: Vec::new(),
        };
        let text = parser.decode(bytes)?;
        let is_utf16 = matches!(bytes, [0xff | 0xfe, ..]);
        let properties = if is_utf16 { text.as_bytes() } else { bytes };
        let kafkas = kafka::parse(schema, &parser.name, properties)?;
        let server = if kafkas.is_some() { "Kafka" } else { "Fluss" };
        let warning = format!("{}: {server} cannot read UTF-16: save it as UTF-8", parser.name);
        parser.file.warnings.extend(is_utf16.then_some(warning));
        if let Some(file) = kafkas {
            return Ok(Self { warnings: [parser.file.warnings, file.warnings].concat(), ..file });
        }

        let lines: Vec<_> = line::split(&text).collect();
        let mut rest = lines.as_slice();
        while let Some((line, after)) = rest.split_first() {
            let taken = parser.read(line, after)?;
            rest = after.get(taken..).unwrap_or_default();
        }
        let outline = Outline { name: parser.name, keys: parser.keys };
        Ok(Self { outline: Some(outline.into()), ..parser.file })
    }

    /// Whether this file sets a key that `other` does not.
    pub fn has_key_missing_from(&self, other: &Self) -> bool {
        self.entries.keys().any(|key| !other.entries.contains_key(key))
    }
}

struct Parser {
    schema: &'static Schema,
    name: Arc<str>,
    file: SettingsFile,
    keys: BTreeMap<String, Origin>,
    /// The keys that the next line may be nested in, each whole and with its indent.
    parents: Vec<(usize, String)>,
}

impl Parser {
    fn decode<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>, SettingsError> {
        let refuse =
            |why| SettingsError::new(format!("{}: {why}: is it the right file?", self.name));
        if bytes.len() > MAX_FILE_BYTES {
            return Err(refuse("a settings file has at most 1 MiB"));
        }
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
            Cow::Owned(String::from_utf16_lossy(&units))
        };
        let text = match bytes {
            [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            _ => String::from_utf8_lossy(bytes),
        };
        if text.contains('\0') {
            return Err(refuse("it is not text in UTF-8"));
        }
        Ok(text)
    }

    /// Reads one line, and says how many of those `after` it were part of it.
    fn read(&mut self, line: &Line<'_>, after: &[Line<'_>]) -> Result<usize, SettingsError> {
        let origin = self.origin(line);
        let (own_key, value) = match &line.shape {
            Shape::Pair { key, value } => (key.as_str(), *value),
            Shape::Item(item) => return self.skip(item, &origin, false).map(|()| 0),
            Shape::Other(text) => return self.skip(text, &origin, true).map(|()| 0),
        };
        self.parents.retain(|(indent, _)| *indent < line.indent);
        let nested = self.parents.last().map(|(_, parent)| format!("{parent}.{own_key}"));
        let key = match nested {
            // Indentation means nothing to Fluss, so a complete key gets no prefix.
            Some(nested)
                if self.schema.find(&nested).is_some() || self.schema.find(own_key).is_none() =>
            {
                nested
            }
            _ => own_key.to_owned(),
        };
        self.note_key(&key, &origin);
        let spec = self.schema.find(&key).filter(|spec| !spec.is_kafkas);
        let indented = after.first().filter(|next| next.indent > line.indent);

        if line::is_blank(value) {
            let items =
                after.iter().take_while(|next| matches!(next.shape, Shape::Item(_))).count();
            if let (Some(spec), 1..) = (spec, items) {
                let list = self.block_list(&key, spec, after.iter().take(items))?;
                self.set(key, spec, list, line);
                return Ok(items);
            }
            if items == 0
                && let Some(next) = indented
            {
                if spec.is_some_and(|spec| spec.around_wildcard().is_none()) {
                    self.refuse_continuation(&key, next)?;
                }
                if key.len() <= layers::MAX_KEY_BYTES {
                    self.parents.push((line.indent, key));
                }
                return Ok(0);
            }
        }

        let Some(spec) = spec else { return self.foreign(&key, value, &origin).map(|()| 0) };
        if let Some(next) = indented {
            self.refuse_continuation(&key, next)?;
        }
        match line::value(value, spec.is_fluss()).map_err(|why| origin.error(&key, &why))? {
            Some(text) => self.set(key, spec, text, line),
            None => self.warn(&origin, &key, "it has no value, so the line is skipped"),
        }
        Ok(0)
    }

    fn set(&mut self, key: String, spec: &Spec, text: String, line: &Line<'_>) {
        let origin = self.origin(line);
        if let Some(difference) = fluss::difference(self.schema, line.raw, &key, spec, &text) {
            self.warn(&origin, &key, &difference);
        }
        // The last line with a key wins, as in Fluss, whose Docker image appends its overrides.
        self.file.entries.insert(key, Entry { text, origin });
    }

    fn block_list<'a>(
        &self,
        key: &str,
        spec: &Spec,
        lines: impl Iterator<Item = &'a Line<'a>>,
    ) -> Result<String, SettingsError> {
        let mut items = Vec::new();
        for line in lines {
            if let Shape::Item(item) = line.shape {
                let item = line::value(item, spec.is_fluss());
                items.push(item.map_err(|why| self.origin(line).error(key, &why))?);
            }
        }
        Ok(quoting::join_list(items.into_iter().map(Option::unwrap_or_default)))
    }

    /// An indented line that is no setting may be part of a value, which must not be lost silently.
    fn refuse_continuation(&self, key: &str, next: &Line<'_>) -> Result<(), SettingsError> {
        match &next.shape {
            Shape::Pair { key, .. } if self.schema.find(key).is_some() => Ok(()),
            Shape::Pair { .. } if line::has_yaml_colon(next.raw) => Ok(()),
            _ => {
                Err(self.origin(next).error(key, "the value spans lines: put it on the key's line"))
            }
        }
    }

    /// A key that Weir does not read.
    fn foreign(&mut self, key: &str, value: &str, origin: &Origin) -> Result<(), SettingsError> {
        let schema = self.schema;
        let known = || schema.all().filter(|spec| !spec.is_kafkas);
        let is_section = known()
            .any(|spec| spec.name.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')));
        if is_section && line::is_blank(value) {
            return Ok(());
        }
        if is_section && value.starts_with('{') {
            return Err(origin.error(key, "braces are not read: write one `key: value` a line"));
        }
        if key.starts_with("weir.") {
            return Err(origin.error(key, &spelling::unknown(self.schema, key)));
        }
        if let Some(near_miss) = spelling::near_miss(key, known()) {
            self.warn(origin, key, &near_miss);
        }
        Ok(())
    }

    /// A line that sets nothing. It is never quoted, since it may hold a secret.
    fn skip(&mut self, text: &str, origin: &Origin, warn: bool) -> Result<(), SettingsError> {
        let word = text.split([' ', '\t', ':', '=', ';', ',']).next().unwrap_or_default();
        if word.starts_with("weir.") || self.schema.find(word).is_some() {
            return Err(origin.error(word, "this is not a setting: write `key: value`"));
        }
        if text.starts_with('{') {
            let why = "JSON and templates are not read: write one `key: value` a line";
            return Err(SettingsError::new(format!("{origin}: {why}")));
        }
        if warn {
            // Some servers put a space between a key and its value.
            self.note_key(word, origin);
            self.file.warnings.push(format!("{origin}: the line is skipped: write `key: value`"));
        }
        Ok(())
    }

    /// Long ones are left out: nesting could make them hundreds of times as large as the file.
    fn note_key(&mut self, key: &str, origin: &Origin) {
        if key.len() <= 64 {
            self.keys.insert(key.to_owned(), origin.clone());
        }
    }

    fn warn(&mut self, origin: &Origin, key: &str, message: &str) {
        self.file.warnings.push(origin.remark(key, message));
    }

    fn origin(&self, line: &Line<'_>) -> Origin {
        Origin::Line { file: Arc::clone(&self.name), number: line.number }
    }
}
