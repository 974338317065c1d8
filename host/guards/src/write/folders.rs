//! The verdicts of single folders, as the page passes them to the agent.
//!
//! A class's own slot has the strictest verdict of all folders. So a reader that does not know a
//! folder, or this text, pauses too much and never too little.

use std::path::Path;

use super::page::MESSAGE_BYTES;
use super::verdict::{ClassVerdict, Verdict};
use crate::server::folders::normalize;

/// A line for `client`, and for each class that differs from it, with the folders that are not
/// refused: `ID`, or `ID=RATE` for one that is paced. None if there is one folder, or too many.
pub(crate) fn page_text(classes: &[ClassVerdict]) -> Option<String> {
    let client = classes.first().filter(|client| client.folders.len() > 1)?;
    let differs =
        |class: &&ClassVerdict| !class.folders.is_empty() && class.folders != client.folders;
    let text: String =
        [client].into_iter().chain(classes.iter().filter(differs)).map(line).collect();
    (text.len() <= MESSAGE_BYTES).then_some(text)
}

fn line(class: &ClassVerdict) -> String {
    let words = class.folders.iter().map(|(folder, verdict)| match verdict {
        Verdict::Allow => format!(" {}", id(folder)),
        Verdict::Throttle { bytes_per_second } => format!(" {}={bytes_per_second}", id(folder)),
        Verdict::Reject => String::new(),
    });
    format!("{}{}\n", class.class, words.collect::<String>())
}

/// Paths would not fit in a slot. The agent works out the same id from the broker's path.
pub(super) fn id(folder: &Path) -> String {
    let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
    format!("{:x}", crc32fast::hash(normalize(&absolute).as_os_str().as_encoded_bytes()))
}
