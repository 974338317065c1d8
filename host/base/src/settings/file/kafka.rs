//! Kafka's `server.properties`, which has Java's grammar and not Fluss's.

use std::collections::BTreeSet;
use std::sync::Arc;

use java_properties::{LineContent, PropertiesIter};

use super::{Outline, SettingsFile, line};
use crate::settings::{Entry, Origin, Schema, SettingsError, spelling};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// None unless the file is Kafka's.
pub(super) fn parse(
    schema: &Schema,
    name: &Arc<str>,
    bytes: &[u8],
) -> Result<Option<SettingsFile>, SettingsError> {
    let unmarked = bytes.strip_prefix(BYTE_ORDER_MARK);
    // The library would drop a last line that ends in a backslash.
    let content = [unmarked.unwrap_or(bytes), b"\n\n"].concat();
    let origin = |number| Origin::Line { file: Arc::clone(name), number };
    let mut properties = Vec::new();
    let mut malformed = BTreeSet::new();
    for line in PropertiesIter::new(content.as_slice()) {
        match line {
            Ok(line) => {
                let number = line.line_number();
                if let LineContent::KVPair(key, value) = line.consume_content() {
                    properties.push((key, value, number));
                }
            }
            Err(error) => malformed.extend(error.line_number()),
        }
    }
    if !is_kafkas_file(schema, name, &properties.iter().map(|(key, ..)| key.as_str()).collect()) {
        return Ok(None);
    }
    // The library is stricter than Java, and other lines are for Kafka to check.
    for (line, number) in String::from_utf8_lossy(&content).lines().zip(1..) {
        let key = line.trim_start().split([' ', '\t', ':', '=']).next().unwrap_or_default();
        if malformed.contains(&number) && schema.find(key).is_some() {
            let why = "`\\u` needs four hex digits: write `\\\\` for a backslash";
            return Err(origin(number).error(key, why));
        }
    }

    let keys = properties.iter().map(|(key, _, number)| (key.clone(), origin(*number))).collect();
    let outline = Outline { name: Arc::clone(name), keys };
    let mut file = SettingsFile { outline: Some(outline.into()), ..SettingsFile::default() };
    for (key, value, number) in properties {
        let origin = origin(number);
        if unmarked.is_some() && number == 1 && schema.is_kafkas(&key) {
            let why = "Kafka takes the byte order mark for part of the key: save without it";
            file.warnings.push(origin.remark(&key, why));
        }
        read(schema, &mut file, key, &value, origin)?;
    }
    Ok(Some(file))
}

/// Another server's YAML may well have a `log.dir` or a `node.id`, so YAML needs a key that only
/// Kafka has.
fn is_kafkas_file(schema: &Schema, name: &str, keys: &BTreeSet<&str>) -> bool {
    if name.ends_with(".yaml") || name.ends_with(".yml") || keys.contains("tablet-server.id") {
        keys.contains("process.roles") || keys.contains("log.dirs")
    } else {
        keys.iter().any(|key| schema.is_kafkas(key))
    }
}

/// The last line with a key wins, as in Kafka.
fn read(
    schema: &Schema,
    file: &mut SettingsFile,
    key: String,
    value: &str,
    origin: Origin,
) -> Result<(), SettingsError> {
    let text = match schema.find(&key) {
        Some(_) if schema.is_kafkas(&key) => Some(value.trim().to_owned()),
        // Kafka does not read these, so they may have quotes and a comment, as in any other file.
        Some(_) => line::value(value, false).map_err(|why| origin.error(&key, &why))?,
        None if key.starts_with("weir.") => {
            return Err(origin.error(&key, &spelling::unknown(schema, &key)));
        }
        None => {
            let near_miss = spelling::near_miss(&key, schema.all());
            file.warnings.extend(near_miss.map(|why| origin.remark(&key, &why)));
            return Ok(());
        }
    };
    match text {
        Some(text) => drop(file.entries.insert(key, Entry { text, origin })),
        None => file.warnings.push(origin.remark(&key, "it has no value, so the line is skipped")),
    }
    Ok(())
}
