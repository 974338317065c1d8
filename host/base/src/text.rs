//! Text for people: foreign text made harmless, and sizes and durations made short.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

/// Text from a user, guest or znode, fit for a log line or a terminal: control characters and
/// those that reorder a line are escaped, and anything past `max_chars` is cut.
pub fn printable(text: &str, max_chars: usize) -> String {
    let mut safe = String::new();
    for (position, c) in text.chars().enumerate() {
        if position == max_chars {
            safe.push('…');
            break;
        }
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// A path as it may appear in a message.
pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy(), 512)
}

/// A size in powers of 1024, such as `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    let mut scaled = bytes as f64;
    let mut unit = None;
    for larger in ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"] {
        if scaled < 1023.95 {
            break;
        }
        scaled /= 1024.0;
        unit = Some(larger);
    }
    unit.map_or_else(|| format!("{bytes} B"), |unit| format!("{scaled:.1} {unit}"))
}

/// A duration in its two largest units, such as `3h 20m`.
pub fn duration(duration: Duration) -> String {
    let mut seconds = duration.as_secs();
    if seconds == 0 {
        return format!("{}ms", duration.as_millis());
    }
    let whole = seconds;
    let mut text = String::new();
    let units = [(86_400, "d"), (3_600, "h"), (60, "m"), (1, "s")];
    for (length, unit) in units.into_iter().skip_while(|&(length, _)| whole < length).take(2) {
        if seconds >= length {
            let _ = write!(text, " {}{unit}", seconds / length);
            seconds %= length;
        }
    }
    text.trim_start().to_owned()
}

/// A share as a whole percentage. It is rounded down, so that 100% is never shown early.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0 + 1e-9).floor())
}

/// What somebody typed, fit to stand in a message.
pub fn quoted(typed: &str) -> String {
    format!("`{}`", printable(typed, 120))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_move_the_cursor_or_forge_a_line() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é", 99), "a\\u{1b}[2J\\nb\\u{202e}é");
        assert_eq!(printable("ééé", 2), "éé…");
        assert_eq!(printable("ééé", 3), "ééé");
    }

    #[test]
    fn sizes_never_show_1024_of_a_unit() {
        assert_eq!([1023, 1536, 1_048_575].map(size), ["1023 B", "1.5 KiB", "1.0 MiB"]);
        assert_eq!(size(u64::MAX), "16.0 EiB");
    }

    #[test]
    fn durations_show_two_units_at_most() {
        let shown =
            [0.25, 59.0, 60.0, 3_601.0, 90_061.0].map(|s| duration(Duration::from_secs_f64(s)));
        assert_eq!(shown, ["250ms", "59s", "1m", "1h", "1d 1h"]);
    }
}
