//! What an agent and its host say to each other, once a second.
//!
//! Fields that this host does not know are skipped, so that an agent can be upgraded first.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_base::settings::Settings;
use weir_base::text;

use super::keys::{
    CLASS_CLIENT_IDS, CLASS_PRINCIPALS, CLASS_TABLES, CLASS_TOPICS, EXEMPT_TOPICS, MAX_HELD_REPLIES,
};
use crate::admission::resources::ServerProcess;
use crate::server::CLASSES;
use crate::write::traffic::{MAX_WRITERS, WriterReport};

/// The body of `POST /v1/agents`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentReport {
    /// Differs for each start of the server.
    pub instance: String,
    /// The agent's version.
    pub agent_version: String,
    /// `fluss` or `kafka`.
    pub server: String,
    /// Such as `tablet-server`, `coordinator` or `broker+controller`.
    pub role: String,
    /// None for a role that has no ids, and until the server has started.
    pub server_id: Option<String>,
    /// The server's version, as its jar gives it.
    pub server_version: String,
    /// Whether the agent was made for that version.
    pub version_known: bool,
    /// Whether the server stores what clients write, so that its disk and memory count.
    pub stores_data: bool,
    /// How the agent finds the verdict page.
    pub page: PageReport,
    /// Each place in the server that the agent needs.
    pub hooks: BTreeMap<String, HookReport>,
    /// The writes of each class since the server started.
    pub classes: BTreeMap<String, WriteCounts>,
    /// The tables or topics that take the most writes.
    #[serde(default)]
    pub writers: Vec<WriterReport>,
    /// Replies that are being held back now.
    pub held_replies: u64,
    /// Replies that were sent at once, because the limit on held ones was reached.
    pub unheld_replies: u64,
    /// The folders that the server stores clients' writes in, if the agent knows them.
    #[serde(default)]
    pub data_dirs: Vec<String>,
    /// The folder of its KRaft metadata log.
    #[serde(default)]
    pub metadata_dir: Option<String>,
    /// The servers that have reported in their fetches from this one that they are locked.
    #[serde(default)]
    pub locked_followers: Vec<String>,
    /// The time since the first refusal of a lock that still holds, or else 0.
    #[serde(default)]
    pub paused_ms: u64,
    /// What lets the host find the server's memory.
    pub process: ServerProcess,
}

/// The verdict page, as an agent finds it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PageReport {
    /// `absent`, `live`, `stale` or `expired`.
    pub state: String,
    /// The id in its header, in hex.
    pub id: Option<String>,
    /// Why it is not live.
    pub error: Option<String>,
}

/// One hook.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HookReport {
    /// Whether it is in place.
    pub bound: bool,
    /// How often it failed, and let its request pass.
    pub faults: u64,
    /// Why it did not bind, or how it failed in the last five minutes.
    pub error: Option<String>,
}

/// A write is one batch for one bucket. Each attempt counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WriteCounts {
    /// Writes that went on to the server.
    pub passed_writes: u64,
    /// Their bytes.
    pub passed_bytes: u64,
    /// Writes that were refused.
    pub refused_writes: u64,
    /// Their bytes.
    pub refused_bytes: u64,
    /// Refused writes that are lost, because their producer asked for no answer (`acks=0`).
    #[serde(default)]
    pub dropped_writes: u64,
}

/// The reply to a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentSettings {
    /// The write classes, in the order in which they are matched.
    pub classes: Vec<ClassPatterns>,
    /// The value of `weir.agent.max-held-replies`.
    pub max_held_replies: u64,
    /// The value of `weir.write.exempt-topics`.
    pub exempt_topics: Vec<String>,
}

/// Which writes belong to a class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ClassPatterns {
    /// The class.
    pub name: String,
    /// Patterns for Fluss tables.
    pub tables: Vec<String>,
    /// Patterns for Kafka topics.
    pub topics: Vec<String>,
    /// Patterns for the user who writes.
    pub principals: Vec<String>,
    /// Patterns for a Kafka producer's `client.id`.
    pub client_ids: Vec<String>,
}

impl AgentReport {
    /// Such as `fluss tablet-server 3`.
    pub(super) fn name(&self) -> String {
        let id = self.server_id.as_ref().map(|id| format!(" {id}"));
        format!("{} {}{}", self.server, self.role, id.unwrap_or_default())
    }

    /// Any local user can send a report, and its text ends up in labels and on terminals.
    pub(super) fn sanitize(&mut self) {
        let words = [
            &mut self.instance,
            &mut self.agent_version,
            &mut self.server,
            &mut self.role,
            &mut self.server_version,
            &mut self.page.state,
            &mut self.process.pid_namespace,
        ];
        for word in words.into_iter().chain(&mut self.server_id).chain(&mut self.page.id) {
            *word = text::printable(word, MAX_WORD_CHARS);
        }
        let hook_errors = self.hooks.values_mut().filter_map(|hook| hook.error.as_mut());
        for error in hook_errors.chain(&mut self.page.error).chain(&mut self.metadata_dir) {
            *error = text::printable(error, 512);
        }
        sanitize_list(&mut self.data_dirs, 512);
        sanitize_list(&mut self.locked_followers, MAX_WORD_CHARS);
        self.writers.truncate(MAX_WRITERS);
        for writer in &mut self.writers {
            writer.class = text::printable(&writer.class, MAX_WORD_CHARS);
            writer.name = text::printable(&writer.name, 512);
        }
        // A repeat would be two series with the same labels.
        let mut seen = BTreeSet::new();
        self.writers.retain(|writer| seen.insert((writer.class.clone(), writer.name.clone())));
        sanitize_keys(&mut self.hooks);
        sanitize_keys(&mut self.classes);
    }
}

fn sanitize_keys<T>(map: &mut BTreeMap<String, T>) {
    let entries = std::mem::take(map).into_iter().take(MAX_ENTRIES);
    map.extend(entries.map(|(key, value)| (text::printable(&key, MAX_WORD_CHARS), value)));
}

fn sanitize_list(list: &mut Vec<String>, max_chars: usize) {
    *list = list.iter().take(MAX_LISTED).map(|item| text::printable(item, max_chars)).collect();
}

const MAX_LISTED: usize = 256;
const MAX_WORD_CHARS: usize = 128;
/// More than an agent has hooks, or a page has slots.
const MAX_ENTRIES: usize = 32;

impl AgentSettings {
    pub(super) fn of(settings: &Settings) -> Self {
        let classes = settings.get(&CLASSES).into_iter().map(|name| ClassPatterns {
            tables: settings.get_for(&CLASS_TABLES, &name),
            principals: settings.get_for(&CLASS_PRINCIPALS, &name),
            topics: settings.get_for(&CLASS_TOPICS, &name),
            client_ids: settings.get_for(&CLASS_CLIENT_IDS, &name),
            name,
        });
        Self {
            classes: classes.collect(),
            max_held_replies: settings.get(&MAX_HELD_REPLIES),
            exempt_topics: settings.get(&EXEMPT_TOPICS),
        }
    }
}
