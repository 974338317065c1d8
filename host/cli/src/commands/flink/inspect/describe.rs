//! An inspection, for a person.

use std::fmt::{self, Write};

use weir_base::text::{printable, size};
use weir_flink::format::Operator;

use super::Inspection;
use super::advice::Case;
use super::growth::{Growth, Size};
use crate::commands::flink::restore::BAR_CELLS;
use crate::output::{Output, Style, bar};

const NAME_CHARS: usize = 48;
const LINE_CHARS: usize = 96;

pub(super) struct Description<'a> {
    pub(super) inspection: &'a Inspection<'a>,
    pub(super) out: Output,
    /// The rows of each table.
    pub(super) top: usize,
}

impl Description<'_> {
    pub(super) fn write(&self, text: &mut String) -> fmt::Result {
        self.summary(text)?;
        self.operators(text)?;
        self.parts(text)?;
        if let Some(growth) = &self.inspection.growth {
            self.growth(text, growth)?;
        }
        writeln!(text)?;
        self.inspection.restore.describe(text, "At restore", self.out)?;
        self.verdict(text)?;
        self.advice(text)
    }

    fn summary(&self, text: &mut String) -> fmt::Result {
        let Inspection { path, report, inline_bytes, referenced_bytes, .. } = self.inspection;
        writeln!(text, "{}", self.out.paint(Style::Bold, path))?;
        writeln!(
            text,
            "{} {}, format {}: {} ({} bytes), of which {} is inline data; {} more is in other \
             files",
            report.kind.map_or("snapshot", |kind| kind.name()),
            report.checkpoint_id,
            report.version,
            size(report.bytes),
            report.bytes,
            size(*inline_bytes),
            size(*referenced_bytes),
        )?;
        if report.master_states > 0 {
            writeln!(text, "{} is the state of master hooks", size(report.master_bytes))?;
        }
        if report.trailing_bytes > 0 {
            let bytes = report.trailing_bytes;
            writeln!(text, "{bytes} bytes lie after the end, where Flink does not read")?;
        }
        Ok(())
    }

    fn operators(&self, text: &mut String) -> fmt::Result {
        let operators = &self.inspection.report.operators;
        let columns = format_args!("{:>8}  {:<32}  name (uid)", "subtasks", "id");
        self.heading(text, "Operators", columns)?;
        for operator in operators.iter().take(self.top) {
            let Operator { id, name, uid, subtasks, bytes, .. } = operator;
            let name = printable(name.as_deref().unwrap_or("-"), NAME_CHARS);
            write!(text, "{}  {subtasks:>8}  {id}  {name}", self.gauge(*bytes))?;
            if let Some(uid) = uid {
                write!(text, " ({})", printable(uid, NAME_CHARS))?;
            }
            writeln!(text, "{}", if operator.fully_finished { ", finished" } else { "" })?;
        }
        self.rest(text, operators.len())
    }

    fn parts(&self, text: &mut String) -> fmt::Result {
        let parts = self.inspection.report.parts();
        let columns = format_args!(
            "{:>10} {:>10} {:>10}  {:<11}  operator / state",
            "inline", "in files", "elements", "kind"
        );
        self.heading(text, "Largest parts", columns)?;
        for part in parts.iter().take(self.top) {
            let dashed = |bytes| if bytes == 0 { "-".to_owned() } else { size(bytes) };
            writeln!(
                text,
                "{}  {:>10} {:>10} {:>10}  {:<11}  {}",
                self.gauge(part.share.bytes),
                dashed(part.share.inline_bytes),
                dashed(part.share.referenced_bytes),
                part.state.map_or_else(|| "-".to_owned(), |state| state.elements.to_string()),
                part.kind,
                place(part.operator.label(), part.kind, part.name()),
            )?;
        }
        self.rest(text, parts.len())
    }

    fn growth(&self, text: &mut String, growth: &Growth) -> fmt::Result {
        let Growth { earlier_checkpoint_id, earlier_bytes, changes } = growth;
        let title = format!("Since checkpoint {earlier_checkpoint_id}");
        let bytes = self.inspection.report.bytes;
        let whole = signed(i128::from(bytes) - i128::from(*earlier_bytes));
        let title = self.out.paint(Style::Bold, title);
        writeln!(text, "\n{title}: {} to {} ({whole})", size(*earlier_bytes), size(bytes))?;
        for change in changes.iter().take(self.top) {
            let remark = match (change.before, change.after) {
                (None, _) => " (new)".to_owned(),
                (_, None) => " (gone)".to_owned(),
                (Some(Size { elements: before, .. }), Some(Size { elements: after, .. }))
                    if before != after =>
                {
                    format!(" ({before} to {after} elements)")
                }
                _ => String::new(),
            };
            let place = place(change.operator, change.kind, change.name);
            let bytes = signed(change.bytes());
            writeln!(text, "  {bytes:>11}  {:<11}  {place}{remark}", change.kind)?;
        }
        self.rest(text, changes.len())
    }

    fn verdict(&self, text: &mut String) -> fmt::Result {
        let Inspection { verdict, message, .. } = *self.inspection;
        writeln!(text, "\n{}: {verdict}", self.out.paint(Style::Bold, "The policy's verdict"))?;
        message.map_or(Ok(()), |message| paragraph(text, message))
    }

    fn advice(&self, text: &mut String) -> fmt::Result {
        for advice in &self.inspection.advice {
            let (style, title) = match advice.case {
                Case::OverFrameSize => (Style::Red, "A message over the frame size"),
                Case::MayNotFit => (Style::Yellow, "A message that may not fit"),
                Case::UnionGrowth => (Style::Yellow, "Union state that can multiply"),
                Case::LargeState => (Style::Yellow, "Large but valid state"),
            };
            writeln!(text, "\n{}", self.out.paint(style, title))?;
            paragraph(text, &advice.finding)?;
            paragraph(text, &advice.fix)?;
        }
        Ok(())
    }

    fn heading(&self, text: &mut String, title: &str, columns: fmt::Arguments) -> fmt::Result {
        let title = self.out.paint(Style::Bold, format_args!("{title:<20}"));
        let columns = self.out.paint(Style::Dim, format_args!("{:>10}  {columns}", "size"));
        writeln!(text, "\n{title}{columns}")
    }

    /// A bar, a percentage of the file, and a size.
    fn gauge(&self, bytes: u64) -> String {
        let share = bytes as f64 / self.inspection.report.bytes as f64;
        format!("  {} {:>3.0}% {:>10}", bar(share, BAR_CELLS), share * 100.0, size(bytes))
    }

    fn rest(&self, text: &mut String, rows: usize) -> fmt::Result {
        match rows.saturating_sub(self.top) {
            0 => Ok(()),
            more => writeln!(text, "  and {more} more; see --top"),
        }
    }
}

/// A section has its kind for a name, which the row shows already.
fn place(operator: &str, kind: &str, name: &str) -> String {
    let operator = printable(operator, NAME_CHARS);
    if name == kind { operator } else { format!("{operator} / {}", printable(name, NAME_CHARS)) }
}

fn signed(bytes: i128) -> String {
    let magnitude = size(bytes.unsigned_abs().try_into().unwrap_or(u64::MAX));
    format!("{}{magnitude}", if bytes < 0 { '-' } else { '+' })
}

/// What is in backticks stays on one line, so that a command can be copied.
fn paragraph(text: &mut String, words: &str) -> fmt::Result {
    let mut line = String::from(" ");
    let mut is_quoted = false;
    let is_break = |c| {
        is_quoted ^= c == '`';
        c == ' ' && !is_quoted
    };
    for word in words.split(is_break) {
        if line.len() > 1 && line.len() + 1 + word.len() > LINE_CHARS {
            writeln!(text, "{line}")?;
            line.truncate(1);
        }
        write!(line, " {word}")?;
    }
    writeln!(text, "{line}")
}
