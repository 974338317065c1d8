//! What the host tells the agent in its server.

use super::host::CLASSES;
use crate::settings::error::quoted;
use crate::settings::key::keys;
use crate::settings::kind::{Count, List, Text, choice};
use crate::settings::{Settings, SettingsError};

keys! {
    /// The tables whose writes belong to this class, as `database.table`, where `*` stands for any
    /// text. The first class of `weir.write.classes` that matches wins, and the rest is `client`.
    CLASS_TABLES: List<Text> = "weir.write.class.<class>.tables", shared();
    /// The same for the name of the user who writes. One match in either list is enough.
    CLASS_PRINCIPALS: List<Text> = "weir.write.class.<class>.principals", shared();
    /// The most replies that the agent holds back at once, at about 1 KiB each. Past it a refusal
    /// is sent at once, and its client retries at once.
    MAX_HELD_REPLIES: Count = "weir.agent.max-held-replies", default("10000"), shared();
    /// What the agent does with a KV create while a limit is on and this host does not answer.
    /// `allow` can take the cluster past its capacity.
    ADMISSION_FALLBACK: AdmissionFallback = "weir.agent.admission-fallback",
        default("retry"), shared();
}

choice! {
    /// What becomes of a KV create that the agent cannot ask about.
    AdmissionFallback {
        /// Its client is told to retry.
        #[default]
        Retry = "retry",
        /// It goes ahead.
        Allow = "allow",
    }
}

pub(super) fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    let classes = settings.get(&CLASSES);
    for family in [CLASS_TABLES, CLASS_PRINCIPALS] {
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
    Ok(())
}
