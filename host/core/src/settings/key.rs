//! What Weir knows about one key.

use super::kind::Kind;
use crate::decision::DecisionKind;

/// A key whose value reads as a `T`. A name with a `<wildcard>` stands for a family of keys.
pub struct Key<T> {
    pub(super) spec: Spec,
    pub(super) read: fn(&str) -> Result<T, String>,
}

/// A [`Key`] without its type, as the registry lists it.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The key, or the pattern of a family.
    pub name: &'static str,
    /// The value when nobody sets it.
    pub default: Option<&'static str>,
    /// Whether it may be set for all hosts at once.
    pub scope: Scope,
    /// Whether a running host keeps the value that it started with.
    pub needs_restart: bool,
    /// The decision whose policy is given it.
    pub policy: Option<DecisionKind>,
    /// One line for the manual.
    pub doc: &'static str,
    /// The kind of value, in words.
    pub kind: fn() -> String,
    pub(super) secret: bool,
    /// Checks a value, and gives its usual spelling.
    pub(super) respell: fn(&str) -> Result<String, String>,
    pub(super) fluss_reads: fn(&str) -> bool,
}

/// How far a key's value can reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It belongs to one host, as ids, paths and addresses do.
    Local,
    /// `weir config set` gives it to every host. One of Fluss's also follows its dynamic config.
    Shared,
}

impl<T> Key<T> {
    pub(super) const fn of<K: Kind<Value = T>>(name: &'static str, doc: &'static str) -> Self {
        let spec = Spec {
            name,
            default: None,
            scope: Scope::Local,
            needs_restart: false,
            policy: None,
            doc: doc.trim_ascii(),
            kind: K::describe,
            secret: false,
            respell: |text| K::read(text).map(|value| K::write(&value)),
            fluss_reads: K::fluss_reads,
        };
        Self { spec, read: K::read }
    }

    pub(super) const fn default(mut self, text: &'static str) -> Self {
        self.spec.default = Some(text);
        self
    }

    pub(super) const fn shared(mut self) -> Self {
        self.spec.scope = Scope::Shared;
        self
    }

    pub(super) const fn restart(mut self) -> Self {
        self.spec.needs_restart = true;
        self
    }

    pub(super) const fn policy(mut self, decision: DecisionKind) -> Self {
        self.spec.policy = Some(decision);
        self
    }

    pub(super) const fn secret(mut self) -> Self {
        self.spec.secret = true;
        self
    }

    /// The key as people type it.
    pub const fn name(&self) -> &'static str {
        self.spec.name
    }

    /// The key of one member of a family.
    pub fn name_for(&self, member: &str) -> String {
        match self.spec.around_wildcard() {
            Some((before, after)) => [before, member, after].concat(),
            None => self.spec.name.to_owned(),
        }
    }
}

impl Spec {
    /// Whether the key is Fluss's, so that Fluss reads the same line.
    pub(super) fn is_fluss(&self) -> bool {
        !self.name.starts_with("weir.") && !super::keys::kafka::is_kafkas(self.name)
    }

    pub(super) fn around_wildcard(&self) -> Option<(&'static str, &'static str)> {
        let (before, rest) = self.name.split_once('<')?;
        Some((before, rest.split_once('>')?.1))
    }

    /// What stands for the wildcard in `key`, if it is of this family.
    pub(super) fn member<'a>(&self, key: &'a str) -> Option<&'a str> {
        let (before, after) = self.around_wildcard()?;
        key.strip_prefix(before)?.strip_suffix(after).filter(|member| !member.is_empty())
    }
}

/// Declares an area's keys, and lists them as `KEYS`. Each has a doc comment for the manual, a
/// [`Kind`], a name, and any of `default(text)`, `shared()`, `restart()`, `policy(decision)` and
/// `secret()`. One with no default must be `Optional` or a `List`.
macro_rules! keys {
    ($(
        $(#[doc = $doc:literal])+
        $constant:ident: $kind:ty = $name:literal $(, $option:ident($($argument:expr)?))*;
    )*) => {
        $(
            $(#[doc = $doc])+
            pub const $constant: $crate::settings::Key<
                <$kind as $crate::settings::kind::Kind>::Value,
            > = $crate::settings::Key::of::<$kind>($name, concat!($($doc),+))
                $(.$option($($argument)?))*;
        )*

        pub(super) const KEYS: &[$crate::settings::Spec] = &[$($constant.spec),*];
    };
}
pub(super) use keys;
