//! What Weir knows about one key.

use super::kind::Kind;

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
    pub policy: Option<&'static str>,
    /// Whether every policy is given it, unless it has its default.
    pub(super) is_for_every_policy: bool,
    /// One line for the manual.
    pub doc: &'static str,
    /// The kind of value, in words.
    pub kind: fn() -> String,
    pub(super) secret: bool,
    pub(super) is_kafkas: bool,
    pub(super) kafka_default: Option<&'static str>,
    /// The key is not read once one of these is set.
    pub superseded_by: &'static [&'static str],
    /// Checks a value, and gives its usual spelling.
    pub respell: fn(&str) -> Result<String, String>,
    pub(super) fluss_reads: fn(&str) -> bool,
}

/// Whether a key is set for one host or for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It belongs to one host, as ids, paths and addresses do.
    Local,
    /// `weir config set` gives it to every host. A Fluss key also follows Fluss's dynamic config.
    Shared,
}

impl<T> Key<T> {
    /// A key of this kind. Use [`keys!`](crate::keys).
    pub const fn of<K: Kind<Value = T>>(name: &'static str, doc: &'static str) -> Self {
        let spec = Spec {
            name,
            default: None,
            scope: Scope::Local,
            needs_restart: false,
            policy: None,
            is_for_every_policy: false,
            doc: doc.trim_ascii(),
            kind: K::describe,
            secret: false,
            is_kafkas: false,
            kafka_default: None,
            superseded_by: &[],
            respell: |text| K::read(text).map(|value| K::write(&value)),
            fluss_reads: K::fluss_reads,
        };
        Self { spec, read: K::read }
    }

    /// The value when nobody sets it.
    pub const fn default(mut self, text: &'static str) -> Self {
        self.spec.default = Some(text);
        self
    }

    /// It may be set for all hosts at once.
    pub const fn shared(mut self) -> Self {
        self.spec.scope = Scope::Shared;
        self
    }

    /// It is read only at the start.
    pub const fn restart(mut self) -> Self {
        self.spec.needs_restart = true;
        self
    }

    /// The policy of this decision is given it.
    pub const fn policy(mut self, decision: &'static str) -> Self {
        self.spec.policy = Some(decision);
        self
    }

    /// Every policy is given it, unless it has its default. So it is tried and logged as a policy's
    /// own settings are.
    pub const fn every_policy(mut self) -> Self {
        self.spec.is_for_every_policy = true;
        self
    }

    /// Its value is never shown.
    pub const fn secret(mut self) -> Self {
        self.spec.secret = true;
        self
    }

    /// Kafka reads the same line.
    pub const fn kafka(mut self) -> Self {
        self.spec.is_kafkas = true;
        self
    }

    /// Its default once any of Kafka's keys is set.
    pub const fn kafka_default(mut self, text: &'static str) -> Self {
        self.spec.kafka_default = Some(text);
        self
    }

    /// It is not read once one of these keys is set, and may then hold a placeholder.
    pub const fn superseded_by(mut self, keys: &'static [&'static str]) -> Self {
        self.spec.superseded_by = keys;
        self
    }

    /// Its value among a policy's settings, where a key that has its default is left out.
    pub fn read_or_default(&self, text: Option<&str>) -> T
    where
        T: Default,
    {
        (self.read)(text.or(self.spec.default).unwrap_or_default()).unwrap_or_default()
    }

    /// The key without its type.
    pub const fn spec(&self) -> Spec {
        self.spec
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
        !self.name.starts_with("weir.") && !self.is_kafkas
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
/// [`Kind`], a name, and any of [`Key`]'s options, such as `default(text)` or `shared()`.
/// One with no default must be `Optional` or a `List`.
#[macro_export]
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

        /// All of these keys.
        pub const KEYS: &[$crate::settings::Spec] = &[$($constant.spec()),*];
    };
}
