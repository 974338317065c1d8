//! YAML as flat keys with dots, which is how Flink sees it.
//!
//! This takes the parser's events, since its tree has no bound on depth or on what aliases expand to.

use std::collections::{BTreeMap, BTreeSet};

use weir_base::text::{printable, quoted};
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

/// A mapping or a list that has not ended.
#[derive(Default)]
struct Open {
    is_list: bool,
    /// The key whose value comes next.
    key: Option<String>,
    keys: BTreeSet<String>,
}

const MAX_DEPTH: usize = 32;
/// Longer text is neither a key nor a value that Weir reads.
const MAX_TEXT_BYTES: usize = 1024;

/// Leaves out lists, and keys with no value.
pub(super) fn flatten(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut parser = Parser::new_from_str(text);
    let (mut values, mut anchors) = (BTreeMap::new(), BTreeMap::new());
    let mut open = Vec::<Open>::new();
    loop {
        let (event, _) = parser.next_token().map_err(|error| printable(&error.to_string(), 200))?;
        let scalar = match event {
            Event::StreamEnd | Event::DocumentEnd => return Ok(values),
            Event::MappingStart(..) | Event::SequenceStart(..) if open.len() == MAX_DEPTH => {
                return Err(format!("it is nested more than {MAX_DEPTH} deep"));
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                let is_list = matches!(event, Event::SequenceStart(..));
                open.push(Open { is_list, ..Open::default() });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => open.pop().and(None),
            Event::Scalar(text, style, anchor, _) => {
                let is_null = style == TScalarStyle::Plain && matches!(&*text, "" | "~" | "null");
                let text = Some(text).filter(|text| !is_null && text.len() <= MAX_TEXT_BYTES);
                anchors.insert(anchor, text.clone());
                text
            }
            Event::Alias(anchor) => anchors.get(&anchor).cloned().flatten(),
            _ => continue,
        };
        take(scalar, &mut open, &mut values)?;
    }
}

/// Takes a finished node as the next key or value of the innermost mapping.
fn take(
    scalar: Option<String>,
    open: &mut [Open],
    values: &mut BTreeMap<String, String>,
) -> Result<(), String> {
    let Some((inner, outer)) = open.split_last_mut() else { return Ok(()) };
    match inner.key.take() {
        _ if inner.is_list => {}
        None => {
            let key = inner.key.insert(scalar.unwrap_or_default());
            if !inner.keys.insert(key.clone()) {
                return Err(format!(
                    "Flink does not start with the duplicated key {}",
                    quoted(key)
                ));
            }
        }
        Some(key) => {
            let parents = outer.iter().map(|it| Some(format!("{}.", it.key.as_ref()?)));
            let name = parents.collect::<Option<String>>().map(|parents| parents + &key);
            values.extend(name.filter(|name| name.len() <= MAX_TEXT_BYTES).zip(scalar));
        }
    }
    Ok(())
}
