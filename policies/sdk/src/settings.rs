//! A policy's settings, as the host has parsed them.

use crate::glue::wit::settings::{Accepted, Notice, Setting};

/// The settings of one decision: Fluss's that concern it, and all under `weir.policy.<decision>.`.
///
/// Each getter gives `None` for a key that is not set, and an error for a value of another kind.
/// The host warns the operator of keys that no getter asked for.
#[derive(Default)]
pub struct Settings {
    /// Sorted by key, as the host gives them.
    entries: Vec<Entry>,
    warnings: Vec<Notice>,
}

struct Entry {
    setting: Setting,
    read: bool,
}

/// A setting that the policy cannot work with.
#[derive(Debug)]
pub struct Invalid(pub(crate) Notice);

impl Invalid {
    /// The message should say what is wrong and how to fix it.
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self(Notice { key: key.to_owned(), message: message.into() })
    }
}

impl Settings {
    pub(crate) fn new(settings: Vec<Setting>) -> Self {
        let entries = settings.into_iter().map(|setting| Entry { setting, read: false }).collect();
        Self { entries, warnings: Vec::new() }
    }

    /// The value as it was typed.
    pub fn text(&mut self, key: &str) -> Option<String> {
        self.read(key).map(|setting| setting.text.clone())
    }

    /// A finite number. `85%` reads as 0.85.
    pub fn number(&mut self, key: &str) -> Result<Option<f64>, Invalid> {
        self.reading(key, "a number, such as 0.85 or 85%", |setting| setting.number)
    }

    /// A number from 0 to 1.
    pub fn ratio(&mut self, key: &str) -> Result<Option<f64>, Invalid> {
        self.reading(key, "a ratio from 0 to 1, such as 0.85 or 85%", |setting| {
            setting.number.filter(|number| (0.0..=1.0).contains(number))
        })
    }

    /// A whole number of either sign, exact even past 2^53.
    pub fn integer(&mut self, key: &str) -> Result<Option<i64>, Invalid> {
        self.reading(key, "a whole number", |setting| setting.text.parse().ok())
    }

    /// A whole number that is not negative.
    pub fn count(&mut self, key: &str) -> Result<Option<u64>, Invalid> {
        self.reading(key, "a whole number from 0 up", |setting| setting.text.parse().ok())
    }

    /// A size in bytes.
    pub fn bytes(&mut self, key: &str) -> Result<Option<u64>, Invalid> {
        self.reading(key, "a size, such as 8mb", |setting| setting.bytes)
    }

    /// A duration in milliseconds.
    pub fn millis(&mut self, key: &str) -> Result<Option<u64>, Invalid> {
        self.reading(key, "a duration, such as 30s", |setting| setting.millis)
    }

    /// True or false.
    pub fn flag(&mut self, key: &str) -> Result<Option<bool>, Invalid> {
        self.reading(key, "true or false", |setting| setting.flag)
    }

    /// Reads a key that the host always gives, as it does Fluss's keys with their defaults:
    /// `settings.required(KEY, Settings::millis)`.
    pub fn required<T>(
        &mut self,
        key: &str,
        getter: fn(&mut Self, &str) -> Result<Option<T>, Invalid>,
    ) -> Result<T, Invalid> {
        getter(self, key)?.ok_or_else(|| Invalid::new(key, "it must be set"))
    }

    /// The whole keys that start with `prefix`, for a setting per table, class or path.
    pub fn keys_under(&self, prefix: &str) -> Vec<String> {
        let keys = self.entries.iter().map(|entry| &entry.setting.key);
        keys.filter(|key| key.starts_with(prefix)).cloned().collect()
    }

    /// Tells the operator of a value that works but looks unwise.
    pub fn warn(&mut self, key: &str, message: impl Into<String>) {
        self.warnings.push(Invalid::new(key, message).0);
    }

    pub(crate) fn accept(self) -> Accepted {
        let unread = self.entries.into_iter().filter(|entry| !entry.read);
        Accepted {
            unread: unread.map(|entry| entry.setting.key).collect(),
            warnings: self.warnings,
        }
    }

    fn read(&mut self, key: &str) -> Option<&Setting> {
        let found = self.entries.binary_search_by(|entry| entry.setting.key.as_str().cmp(key));
        let entry = self.entries.get_mut(found.ok()?)?;
        entry.read = true;
        Some(&entry.setting)
    }

    fn reading<T>(
        &mut self,
        key: &str,
        expected: &str,
        pick: fn(&Setting) -> Option<T>,
    ) -> Result<Option<T>, Invalid> {
        let Some(setting) = self.read(key) else { return Ok(None) };
        let wrong = || Invalid::new(key, ["`", &setting.text, "` is not ", expected].concat());
        pick(setting).map(Some).ok_or_else(wrong)
    }
}
