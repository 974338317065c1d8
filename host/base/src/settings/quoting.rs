//! Quotes and lists. A quote inside quotes is doubled, as in Fluss.

/// The quoted text that `text` starts with, and what follows it. `None` when it starts with no
/// quote. The error never repeats the text, which may be a secret.
pub(super) fn leading_quoted(text: &str) -> Result<Option<(String, &str)>, String> {
    let mut chars = text.chars();
    let closing = match chars.next() {
        Some(plain @ ('"' | '\'')) => plain,
        // What a word processor or a chat window makes of them.
        Some('“') => '”',
        Some('‘') => '’',
        _ => return Ok(None),
    };
    let (mut inside, mut rest) = (String::new(), chars.as_str());
    loop {
        let (part, after) = rest.split_once(closing).ok_or("a quote is not closed: close it")?;
        inside.push_str(part);
        match after.strip_prefix(closing) {
            Some(after) => rest = after,
            None => return Ok(Some((inside, after))),
        }
        inside.push(closing);
    }
}

/// The text without the quotes that enclose all of it.
pub(super) fn unquote(text: &str) -> Result<String, String> {
    Ok(match leading_quoted(text)? {
        Some((inside, "")) => inside,
        _ => text.to_owned(),
    })
}

/// The items of `a, b`, `"a,1", b` or `[a, b]`.
pub(super) fn split_list(text: &str) -> Result<Vec<String>, String> {
    let bracketed = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    if text.starts_with('[') && !text.contains(']') {
        return Err("a bracket is not closed: close it".to_owned());
    }
    let mut rest = bracketed.unwrap_or(text).trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = match leading_quoted(rest)? {
            Some((item, after)) => (item, after.trim_start()),
            None => {
                let (item, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                (item.trim_end().to_owned(), after)
            }
        };
        if item.is_empty() {
            return Err("the list has an empty item: remove it and its comma".to_owned());
        }
        if !after.is_empty() && !after.starts_with(',') {
            return Err("text follows a closing quote: put a comma between items".to_owned());
        }
        items.push(item);
        rest = after.strip_prefix(',').unwrap_or(after).trim_start();
    }
    Ok(items)
}

/// The value that gives a list key exactly these items, whatever they hold.
pub fn join_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut any_quoted = false;
    let items = items.into_iter().map(|item| {
        let item = item.as_ref();
        let special = [',', '"', '\'', '“', '‘', '[', ']', '#'];
        if item.is_empty() || item.contains(special) || item.trim() != item {
            any_quoted = true;
            return format!("\"{}\"", item.replace('"', "\"\""));
        }
        item.to_owned()
    });
    let list = items.collect::<Vec<_>>().join(",");
    // Without brackets, the quotes of a lone item would be taken for those of the whole value.
    if any_quoted { format!("[{list}]") } else { list }
}
