//! One line of the file, taken apart without regard to its neighbours.

use crate::settings::quoting;

pub(super) struct Line<'a> {
    pub(super) number: usize,
    pub(super) raw: &'a str,
    pub(super) indent: usize,
    pub(super) shape: Shape<'a>,
}

pub(super) enum Shape<'a> {
    /// The value still has its quotes and comment.
    Pair {
        key: String,
        value: &'a str,
    },
    /// `- item`
    Item(&'a str),
    Other(&'a str),
}

/// The lines that are not blank or comments. Any of LF, CRLF and CR ends one.
pub(super) fn split(text: &str) -> impl Iterator<Item = Line<'_>> {
    let lines = text.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'));
    lines.zip(1..).filter_map(|(raw, number)| {
        // A byte order mark can be on any line, once files have been joined.
        let visible = raw.trim_matches(['\u{feff}', '\u{200b}', '\u{1a}']);
        let content = visible.trim();
        let first_word = content.split_whitespace().next()?;
        if first_word.starts_with('#') || ["---", "...", "%YAML"].contains(&first_word) {
            return None;
        }
        let margin = visible.chars().take_while(|c| c.is_whitespace());
        let indent = margin.map(|c| if c == '\t' { 8 } else { 1 }).sum();
        Some(Line { number, raw, indent, shape: shape(content) })
    })
}

fn shape(content: &str) -> Shape<'_> {
    let item = content.strip_prefix('-');
    if let Some(item) = item.filter(|item| item.chars().next().is_none_or(char::is_whitespace)) {
        return Shape::Item(item.trim_start());
    }
    let pair = match quoting::leading_quoted(content) {
        Ok(Some((key, rest))) => rest.trim_start().strip_prefix(SEPARATORS).map(|rest| (key, rest)),
        _ => content.split_once(SEPARATORS).map(|(key, rest)| (key.trim_end().to_owned(), rest)),
    };
    match pair {
        Some((key, value)) if is_key(&key) => Shape::Pair { key, value: value.trim_start() },
        _ => Shape::Other(content),
    }
}

const SEPARATORS: [char; 3] = [':', '=', '：'];

fn is_key(text: &str) -> bool {
    !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c == '#' || c == '{')
}

pub(super) fn has_yaml_colon(raw: &str) -> bool {
    raw.contains(": ") || raw.contains(":\t") || raw.trim_end().ends_with(':')
}

pub(super) fn is_blank(value: &str) -> bool {
    value.is_empty() || value.starts_with('#')
}

/// A value without its comment and quotes, or `None` if it has nothing else.
pub(super) fn value(typed: &str, is_fluss_key: bool) -> Result<Option<String>, String> {
    match without_comment(typed, is_fluss_key)?.trim_end() {
        "" | "~" | "null" => Ok(None),
        "|" | "|-" | ">" | ">-" => {
            Err("the value spans lines: put it on the key's line".to_owned())
        }
        value => quoting::unquote(value).map(Some),
    }
}

fn without_comment(typed: &str, is_fluss_key: bool) -> Result<&str, String> {
    let mut rest = typed;
    loop {
        // A quote counts only at the start of the value or of a list's item.
        let after_quotes = quoting::leading_quoted(rest.trim_start())?.map(|(_, after)| after);
        rest = after_quotes.unwrap_or(rest);
        let Some(stop) = rest.find(['#', ',', '[']) else { return Ok(typed) };
        let (before, from_stop) = typed.split_at(typed.len() - rest.len() + stop);
        if let Some(next_item) = from_stop.strip_prefix([',', '[']) {
            rest = next_item;
            continue;
        }
        let set_apart = before.chars().next_back().is_none_or(char::is_whitespace);
        // To Fluss any `#` starts a comment. To YAML only one after a space does.
        if set_apart || is_fluss_key || (after_quotes.is_some() && stop == 0) {
            return Ok(before);
        }
        return Err(
            "the value contains `#`: quote the value, or put a space before a comment".into()
        );
    }
}
