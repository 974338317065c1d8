//! Enforces the hard limits, whatever a policy answers.

use weir_base::text::printable;
use weir_engine::decision::metadata::{Input, Limit, Occasion, Verdict, Warning};

const MAX_MESSAGE_CHARS: usize = 1024;

/// `answer` is `None` when no policy could answer. A plan to split has already been validated.
pub(super) fn enforce(input: &Input, answer: Option<Verdict>) -> Verdict {
    match answer {
        Some(Verdict::Reject(message)) => Verdict::Reject(printable(&message, MAX_MESSAGE_CHARS)),
        Some(plan @ Verdict::Split(_)) if input.occasion == Occasion::Commit => plan,
        _ if let Some(message) = excess(input) => Verdict::Reject(message),
        Some(Verdict::Split(_)) => Verdict::Reject(format!(
            "the policy would split `{}` ({} bytes), and only a commit can be split: {}",
            subject(input),
            input.bytes,
            advice(input),
        )),
        Some(Verdict::Warn(warning)) => Verdict::Warn(Warning {
            message: printable(&warning.message, MAX_MESSAGE_CHARS),
            ..warning
        }),
        Some(Verdict::Allow) | None => Verdict::Allow,
    }
}

/// Describes the first hard limit that the input is over.
fn excess(input: &Input) -> Option<String> {
    let restore = input.restore.as_ref();
    let sizes = [
        (input.records, "records", input.record_limit.as_ref()),
        (input.bytes, "bytes", input.byte_limit.as_ref()),
        (restore.map_or(0, |r| r.bytes), "bytes for one subtask", restore.map(|r| &r.limit)),
    ];
    sizes.into_iter().find_map(|(size, unit, limit)| {
        let Limit { value, setting } = limit.filter(|limit| size > limit.value)?;
        let (subject, over, advice) = (subject(input), size - value, advice(input));
        Some(format!(
            "`{subject}` has {size} {unit}, {over} over the limit of {value} ({setting}): {advice}"
        ))
    })
}

fn subject(input: &Input) -> String {
    printable(if input.name.is_empty() { &input.target } else { &input.name }, 256)
}

fn advice(input: &Input) -> &'static str {
    match input.occasion {
        Occasion::Commit if input.atomic => "have its writer put less in one atomic commit",
        Occasion::Commit => "send it in smaller batches",
        Occasion::ZnodeWrite => {
            "write less at once, or raise jute.maxbuffer on every server and client and then in \
             Weir"
        }
        Occasion::Artifact => "`weir flink inspect FILE` shows what to shrink",
    }
}
