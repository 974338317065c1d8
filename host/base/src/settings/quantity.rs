//! Numbers, sizes, durations and flags: as people type them, and as Fluss's stricter grammar has
//! them.

use std::time::Duration;

use crate::text::quoted;

/// A finite number, or a percentage.
pub fn number(text: &str) -> Result<f64, String> {
    let parsed = match text.strip_suffix('%') {
        // Moving the point keeps `85.1%` and `0.851` the same number, which dividing would not.
        Some(percent) => format!("{}e-2", percent.trim_end()).parse::<f64>(),
        // Java reads a number with the suffix of its type.
        None => text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse(),
    };
    let finite = parsed.ok().filter(|number| number.is_finite());
    finite.ok_or_else(|| not_a(text, "a number", "0.85 or 85%"))
}

pub(super) fn count(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| not_a(text, "a whole number from 0 up", "100"))
}

/// `true`, `yes` or `on`, or their opposites, in any case.
pub fn flag(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A size in powers of 1024, or a count of bytes.
pub fn size(text: &str) -> Result<u64, String> {
    let wrong = || not_a(text, "a size", "8mb");
    // ZooKeeper's manual gives `jute.maxbuffer` in hexadecimal.
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16).map_err(|_| wrong());
    }
    let (amount, unit) = Amount::split(text).ok_or_else(wrong)?;
    let unit = unit.to_ascii_lowercase();
    let bytes_each = match unit.as_str() {
        "" | "b" | "byte" | "bytes" if amount.fraction.is_empty() => 1,
        _ => SIZE_UNITS.iter().find(|u| u.is_called(&unit)).ok_or_else(wrong)?.factor,
    };
    let bytes = amount.times(bytes_each).and_then(|bytes| i64::try_from(bytes).ok());
    bytes.map(i64::unsigned_abs).ok_or_else(|| too_large(text))
}

/// Fluss's sizes have no unit by default, so `8` could mean bytes or megabytes.
pub(super) fn size_with_unit(text: &str) -> Result<u64, String> {
    match size(text)? {
        1.. if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            Err(format!("{} has no unit: write {text}b, {text}mb or the like", quoted(text)))
        }
        bytes => Ok(bytes),
    }
}

/// Reads a duration such as `30s`, `1.5 hours`, `1h30m` or `0`, or says what is wrong with it.
pub fn duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let wrong = || not_a(text, "a duration", "30s");
    let (mut rest, mut nanos) = (text, 0_u128);
    loop {
        let (amount, after) = Amount::split(rest).ok_or_else(wrong)?;
        let (unit, after) = split_while(after, char::is_alphabetic);
        if unit.is_empty() && after.is_empty() {
            return Err(format!("{} has no unit: add ms, s, min, h or d", quoted(text)));
        }
        let unit = unit.to_lowercase();
        let unit = TIME_UNITS.iter().find(|u| u.is_called(&unit)).ok_or_else(wrong)?;
        let sum = amount.times(unit.factor).and_then(|more| nanos.checked_add(more));
        nanos = sum.ok_or_else(|| too_large(text))?;
        rest = after.trim_start();
        if rest.is_empty() {
            // 584 years at most, so that adding one to a clock cannot overflow.
            return u64::try_from(nanos).map(Duration::from_nanos).map_err(|_| too_large(text));
        }
    }
}

pub(super) fn write_size(bytes: u64) -> String {
    in_largest_unit(bytes.into(), SIZE_UNITS).unwrap_or_else(|| format!("{bytes}b"))
}

pub(super) fn write_duration(duration: Duration) -> String {
    in_largest_unit(duration.as_nanos(), TIME_UNITS).unwrap_or_else(|| "0s".to_owned())
}

pub(super) fn is_fluss_size(text: &str) -> bool {
    fluss_unit(text).is_some_and(|unit| {
        ["b", "bytes"].contains(&&*unit) || SIZE_UNITS.iter().any(|u| u.fluss.contains(&&*unit))
    })
}

pub(super) fn is_fluss_duration(text: &str) -> bool {
    fluss_unit(text).is_some_and(|unit| TIME_UNITS.iter().any(|u| u.fluss.contains(&&*unit)))
}

/// What follows the digits, all of which Fluss takes as the unit.
fn fluss_unit(text: &str) -> Option<String> {
    let (digits, unit) = split_while(text, |c| c.is_ascii_digit());
    (!digits.is_empty()).then(|| unit.trim_ascii().to_lowercase())
}

fn in_largest_unit(amount: u128, units: &[Unit]) -> Option<String> {
    let unit = units.iter().find(|u| amount >= u.factor && amount.is_multiple_of(u.factor))?;
    Some(format!("{}{}", amount / unit.factor, unit.fluss.first()?))
}

fn not_a(text: &str, kind: &str, example: &str) -> String {
    let fix = if text.starts_with('-') && kind != "a number" {
        "it cannot be negative".to_owned()
    } else if text.contains(',') {
        "write a fraction with a point, and thousands with no separator".to_owned()
    } else {
        format!("write one such as {example}")
    };
    format!("{} is not {kind}: {fix}", quoted(text))
}

fn too_large(text: &str) -> String {
    format!("{} is too large: choose a lower value", quoted(text))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// A decimal that is kept as digits, so that `1.5gb` is exact.
struct Amount<'a> {
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Amount<'a> {
    /// The amount that `text` starts with, and the rest.
    fn split(text: &'a str) -> Option<(Self, &'a str)> {
        let digits = |text| split_while(text, |c| c.is_ascii_digit());
        let (whole, rest) = digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let any = !whole.is_empty() || !fraction.is_empty();
        any.then_some((Self { whole, fraction }, rest.trim_start()))
    }

    /// Rounds down. `None` on overflow.
    fn times(&self, factor: u128) -> Option<u128> {
        let scaled: u128 = [self.whole, self.fraction].concat().parse().ok()?;
        let scale = 10_u128.checked_pow(self.fraction.len().try_into().ok()?)?;
        Some(scaled.checked_mul(factor)? / scale)
    }
}

struct Unit {
    factor: u128,
    /// The names that Fluss knows, the usual one first.
    fluss: &'static [&'static str],
    others: &'static [&'static str],
}

impl Unit {
    const fn new(
        factor: u128,
        fluss: &'static [&'static str],
        others: &'static [&'static str],
    ) -> Self {
        Self { factor, fluss, others }
    }

    fn is_called(&self, name: &str) -> bool {
        self.fluss.contains(&name) || self.others.contains(&name)
    }
}

const SIZE_UNITS: &[Unit] = &[
    Unit::new(1 << 40, &["tb", "t", "tebibytes"], &["ti", "tib", "terabyte", "terabytes"]),
    Unit::new(1 << 30, &["gb", "g", "gibibytes"], &["gi", "gib", "gigabyte", "gigabytes"]),
    Unit::new(1 << 20, &["mb", "m", "mebibytes"], &["mi", "mib", "megabyte", "megabytes"]),
    Unit::new(1 << 10, &["kb", "k", "kibibytes"], &["ki", "kib", "kilobyte", "kilobytes"]),
];

const SECOND: u128 = 1_000_000_000;

const TIME_UNITS: &[Unit] = &[
    Unit::new(86_400 * SECOND, &["d", "day", "days"], &[]),
    Unit::new(3_600 * SECOND, &["h", "hour", "hours"], &["hr", "hrs"]),
    Unit::new(60 * SECOND, &["min", "m", "minute", "minutes"], &["mins"]),
    Unit::new(SECOND, &["s", "sec", "secs", "second", "seconds"], &[]),
    Unit::new(1_000_000, &["ms", "milli", "millis", "millisecond", "milliseconds"], &["msec"]),
    Unit::new(1_000, &["micros", "µs", "micro", "microsecond", "microseconds"], &["us", "μs"]),
    Unit::new(1, &["ns", "nano", "nanos", "nanosecond", "nanoseconds"], &[]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_powers_of_1024() {
        let with_prefix = ["8mb", "8 MiB", "8Mi", "8M", "8 mebibytes", "8192kb"];
        let in_bytes = ["8388608", "8388608 bytes", "0x800000"];
        for text in with_prefix.into_iter().chain(in_bytes) {
            assert_eq!(size(text), Ok(8 << 20), "{text}");
        }
        assert_eq!(size("1.5gb"), Ok(3 << 29));
        for text in ["", "mb", "-1mb", "1.5", "1,5gb", "8 mbit", "8388608tb", "1e3", "8mb 2kb"] {
            assert!(size(text).is_err(), "{text}");
        }
        assert_eq!([0, 1025, 3 << 29].map(write_size), ["0b", "1025b", "1536mb"]);
    }

    #[test]
    fn durations_need_a_unit_unless_they_are_zero() {
        for text in ["90s", "90 Seconds", "1.5min", "1m30s", "1m 30s", "90000ms", "90000000µs"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        for text in ["", "30", "1h30", "-1s", "s", "1 fortnight", "999999999d"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentage_is_the_very_same_number_as_its_ratio() {
        for thousandths in 0..1000 {
            let percent = format!("{}.{}%", thousandths / 10, thousandths % 10);
            assert_eq!(number(&percent), number(&format!("0.{thousandths:03}")));
        }
    }

    #[test]
    fn flags_ignore_case() {
        assert_eq!(["TRUE", "off", "1"].map(flag), [Some(true), Some(false), None]);
    }
}
