//! The keys that settings may have. Each feature declares its own, and the host lists them all.

use super::{HIDDEN, Settings, SettingsError, Spec};
use crate::text::printable;

/// The keys that a parser knows, and the rules between them.
#[derive(Debug)]
pub struct Schema {
    /// Each feature's keys, under a heading of the manual.
    pub areas: &'static [(&'static str, &'static [Spec])],
    /// They run in this order. A policy checks the keys that it is given.
    pub checks: &'static [Check],
}

/// Refuses values that do not work together, and adds warnings for those that are unwise.
pub type Check = fn(&Settings, &mut Vec<String>) -> Result<(), SettingsError>;

impl Schema {
    /// Every key.
    pub fn all(&self) -> impl Iterator<Item = &'static Spec> + use<> {
        self.areas.iter().flat_map(|(_, specs)| *specs)
    }

    /// The key's entry, or that of its family.
    pub fn find(&self, key: &str) -> Option<&'static Spec> {
        let exact = self.all().find(|spec| spec.name == key);
        exact.or_else(|| self.all().find(|spec| spec.member(key).is_some()))
    }

    pub(super) fn check(
        &self,
        settings: &Settings,
        warnings: &mut Vec<String>,
    ) -> Result<(), SettingsError> {
        self.checks.iter().try_for_each(|check| check(settings, warnings))
    }

    pub(super) fn is_kafkas(&self, key: &str) -> bool {
        self.find(key).is_some_and(|spec| spec.is_kafkas)
    }

    /// A value as it may be listed: cut if it is long, and hidden if it is a secret.
    pub fn shown(&self, key: &str, text: &str) -> String {
        if self.is_secret(key) { HIDDEN.to_owned() } else { printable(text, 256) }
    }

    /// Weir cannot know which of a custom policy's keys are secrets, so it goes by their names.
    pub(crate) fn is_secret(&self, key: &str) -> bool {
        self.find(key).is_some_and(|spec| {
            let member = spec.member(key).unwrap_or_default().to_ascii_lowercase();
            spec.secret || ["password", "secret", "token"].iter().any(|word| member.ends_with(word))
        })
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
