//! The verdicts of single tables or topics, as the page passes them to the agent.

use std::mem::discriminant;

use weir_engine::call::WriterVerdict;

use super::verdict::ClassVerdict;

/// A line for each class that has such verdicts: `ID` for a writer that is refused, and `ID=RATE`
/// for one that is paced. None if there are none.
pub(crate) fn page_text(classes: &[ClassVerdict]) -> Option<String> {
    let text: String = classes.iter().filter(|class| !class.writers.is_empty()).map(line).collect();
    (!text.is_empty()).then_some(text)
}

fn line(class: &ClassVerdict) -> String {
    let words = class.writers.iter().map(|(name, verdict)| match verdict {
        WriterVerdict::Reject => format!(" {}", id(name)),
        WriterVerdict::Throttle(rate) => format!(" {}={rate}", id(name)),
    });
    format!("{}{}\n", class.class, words.collect::<String>())
}

/// Logs each writer of a class whose kind of verdict has changed.
pub(super) fn log_changes(before: &ClassVerdict, after: &ClassVerdict) {
    let class = after.class.as_str();
    for (writer, verdict) in &after.writers {
        let earlier = before.writers.iter().find(|(name, _)| name == writer);
        match verdict {
            _ if earlier.is_some_and(|(_, it)| discriminant(it) == discriminant(verdict)) => {}
            WriterVerdict::Reject => tracing::warn!(class, writer, "one writer is refused"),
            WriterVerdict::Throttle(bytes_per_second) => {
                tracing::warn!(class, writer, bytes_per_second, "one writer is paced");
            }
        }
    }
    for (writer, _) in &before.writers {
        if after.writers.iter().all(|(name, _)| name != writer) {
            tracing::info!(class, writer, "one writer is no longer restricted");
        }
    }
}

/// Names would not fit in a slot. The agent works out the same id.
fn id(name: &str) -> String {
    format!("{:x}", crc32fast::hash(name.as_bytes()))
}

#[test]
fn the_most_writers_with_the_longest_classes_and_rates_fit_in_a_slot() {
    let class = |number| ClassVerdict {
        class: "c".repeat(32),
        verdict: super::Verdict::Allow,
        message: "".into(),
        folders: Vec::new(),
        writers: vec![("orders".into(), WriterVerdict::Throttle(u64::MAX - number as u64))],
    };
    let classes: Vec<_> = (0..super::traffic::MAX_WRITERS).map(class).collect();
    let text = page_text(&classes).unwrap();
    assert!(text.len() <= super::page::MESSAGE_BYTES, "{}", text.len());
    assert!(text.contains(" e52ffdee=18446744073709551615\n"), "the agent has the same id: {text}");
}
