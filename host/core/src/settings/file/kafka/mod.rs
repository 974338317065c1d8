//! Kafka's `server.properties`, which has Java's grammar and not Fluss's.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use java_properties::{LineContent, PropertiesIter};

use super::{SettingsFile, line};
use crate::settings::keys::kafka::is_kafkas;
use crate::settings::{Entry, Origin, SettingsError, keys, spelling};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// None unless the file sets one of Kafka's keys.
pub(super) fn parse(name: &Arc<str>, bytes: &[u8]) -> Result<Option<SettingsFile>, SettingsError> {
    let unmarked = bytes.strip_prefix(BYTE_ORDER_MARK);
    let origin = |number| Origin::Line { file: Arc::clone(name), number };
    let mut properties = Vec::new();
    let mut malformed = None;
    for line in PropertiesIter::new(unmarked.unwrap_or(bytes)) {
        match line {
            Ok(line) => {
                let number = line.line_number();
                if let LineContent::KVPair(key, value) = line.consume_content() {
                    properties.push((key, value, number));
                }
            }
            Err(error) => malformed = malformed.or(error.line_number()),
        }
    }
    if !properties.iter().any(|(key, ..)| is_kafkas(key)) {
        return Ok(None);
    }
    if let Some(number) = malformed {
        let why = "`\\u` needs four hex digits: write `\\\\` for a backslash";
        return Err(SettingsError::new(format!("{}: {why}", origin(number))));
    }

    let mut file = SettingsFile::default();
    for (key, value, number) in properties {
        let origin = origin(number);
        if unmarked.is_some() && number == 1 && is_kafkas(&key) {
            let why = "Kafka takes the byte order mark for part of the key: save without it";
            file.warnings.push(origin.remark(&key, why));
        }
        read(&mut file, key, &value, origin)?;
    }
    Ok(Some(file))
}

/// The last line with a key wins, as in Kafka.
fn read(
    file: &mut SettingsFile,
    key: String,
    value: &str,
    origin: Origin,
) -> Result<(), SettingsError> {
    let text = match keys::find(&key) {
        Some(_) if is_kafkas(&key) => Some(value.trim().to_owned()),
        // Kafka does not read these, so they may have quotes and a comment, as in any other file.
        Some(_) => line::value(value, false).map_err(|why| origin.error(&key, &why))?,
        None if key.starts_with("weir.") => {
            return Err(origin.error(&key, &spelling::unknown(&key)));
        }
        None => {
            file.warnings.extend(spelling::near_miss(&key).map(|why| origin.remark(&key, &why)));
            return Ok(());
        }
    };
    match text {
        Some(text) => drop(file.entries.insert(key, Entry { text, origin })),
        None => file.warnings.push(origin.remark(&key, "it has no value, so the line is skipped")),
    }
    Ok(())
}
