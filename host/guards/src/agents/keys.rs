//! The settings that the host sends to the agent in its server.

use weir_base::settings::kind::{Count, List, Positive, Text, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;
use weir_base::{choice, keys};

use crate::server::CLASSES;

keys! {
    /// The tables whose writes belong to this class, as `database.table`, where `*` stands for any
    /// text. The first class of `weir.write.classes` that matches wins, and the rest is `client`.
    CLASS_TABLES: List<Text> = "weir.write.class.<class>.tables", shared();
    /// The same for Kafka's topics.
    CLASS_TOPICS: List<Text> = "weir.write.class.<class>.topics", shared();
    /// The same for the name of the user who writes. One match in any list is enough.
    CLASS_PRINCIPALS: List<Text> = "weir.write.class.<class>.principals", shared();
    /// The same for a Kafka producer's `client.id`, which the client chooses.
    CLASS_CLIENT_IDS: List<Text> = "weir.write.class.<class>.client-ids", shared();
    /// Patterns for the Kafka topics that are never paused and count against no throttle. Nothing
    /// then keeps them from filling a disk.
    EXEMPT_TOPICS: List<Text> = "weir.write.exempt-topics", shared();
    /// The shortest `delivery.timeout.ms` of your Kafka producers, after which their paused sends
    /// fail. A pause of half as long is an alert.
    DELIVERY_TIMEOUT: Positive<Time> = "weir.agent.delivery-timeout", default("2min"), shared();
    /// The most replies that the agent holds back at once, at about 1 KiB each. Beyond that, a
    /// refusal is sent at once, and its client retries at once.
    MAX_HELD_REPLIES: Count = "weir.agent.max-held-replies", default("10000"), shared();
    /// What the agent does with a KV create while a limit is on and this host does not answer.
    /// `allow` can take the cluster past its capacity.
    ADMISSION_FALLBACK: AdmissionFallback = "weir.agent.admission-fallback",
        default("retry"), shared();
}

choice! {
    /// What becomes of a KV create that the agent cannot ask about.
    AdmissionFallback {
        /// Its client gets a retriable error.
        #[default]
        Retry = "retry",
        /// It goes ahead.
        Allow = "allow",
    }
}

/// Refuses patterns for an unknown class, and patterns that can match nothing.
pub fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    let classes = settings.get(&CLASSES);
    for family in [CLASS_TABLES, CLASS_TOPICS, CLASS_PRINCIPALS, CLASS_CLIENT_IDS] {
        let members = settings.members(&family);
        if let Some(unknown) = members.iter().find(|class| !classes.contains(class)) {
            let problem = format!(
                "{} is not in `{}`: add it there and restart Weir, or correct its name",
                quoted(unknown),
                CLASSES.name()
            );
            return Err(settings.error_at(&family.name_for(unknown), problem));
        }
    }
    for class in &classes {
        let patterns = settings.get_for(&CLASS_TABLES, class);
        if let Some(bare) = patterns.iter().find(|pattern| !pattern.contains(['.', '*'])) {
            let problem = format!(
                "{} can match no table: write `database.table`, or `database.*` for all of one",
                quoted(bare)
            );
            return Err(settings.error_at(&CLASS_TABLES.name_for(class), problem));
        }
    }
    let topic_keys = classes.iter().map(|class| (CLASS_TOPICS, class.as_str()));
    topic_keys.chain([(EXEMPT_TOPICS, "")]).try_for_each(|(key, class)| {
        let fits = |c: char| c.is_ascii_alphanumeric() || "._-*".contains(c);
        let patterns = settings.get_for(&key, class);
        let invalid = patterns.iter().find(|it| !it.chars().all(fits) || it.as_str() == ".*");
        let Some(invalid) = invalid else { return Ok(()) };
        let fix = "write its name, with `*` for any text. Regular expressions do not work";
        let problem = format!("{} can match no topic: {fix}", quoted(invalid));
        Err(settings.error_at(&key.name_for(class), problem))
    })
}
