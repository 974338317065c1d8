//! The settings as a connection uses them, parsed once for each change.

use std::sync::Arc;
use std::time::Duration;

use weir_base::settings::{Settings, SettingsWatch};
use weir_zookeeper::keys::max_request;
use weir_zookeeper::{keys as zookeeper_keys, size};

use crate::keys;
use crate::patterns::PathPatterns;

pub(crate) const MAX_REQUEST: &str = zookeeper_keys::MAX_REQUEST.name();
pub(crate) const MAX_REPLY: &str = zookeeper_keys::MAX_REPLY.name();
pub(crate) const MAX_EPHEMERAL_BYTES: &str = keys::MAX_EPHEMERAL_BYTES.name();

/// How the proxy's questions name their target.
pub(crate) const TARGET: &str = "zookeeper";

#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub(crate) enforce: bool,
    pub(crate) max_request: u64,
    pub(crate) max_reply: Option<u64>,
    pub(crate) error_code: i32,
    pub(crate) exempt: PathPatterns,
    pub(crate) max_connections: u64,
    pub(crate) connect_timeout: Duration,
    max_ephemeral_bytes: Option<u64>,
}

impl Rules {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            enforce: settings.get(&keys::MODE) == keys::Mode::Enforce,
            max_request: max_request(settings),
            max_reply: settings.get(&zookeeper_keys::MAX_REPLY),
            error_code: settings.get(&keys::ERROR_CODE),
            exempt: PathPatterns::new(settings.get(&keys::EXEMPT_PATHS)),
            max_connections: settings.get(&keys::MAX_CONNECTIONS),
            connect_timeout: settings.get(&keys::CONNECT_TIMEOUT),
            max_ephemeral_bytes: settings.get(&keys::MAX_EPHEMERAL_BYTES),
        }
    }

    /// The readers' limit, for warnings.
    pub(crate) fn assumed_max_reply(&self) -> u64 {
        self.max_reply.unwrap_or(size::DEFAULT_LIMIT)
    }

    /// What a session's ephemeral paths may add up to, if anything limits them.
    ///
    /// Unless the operator sets a stricter limit, only a size that would stop a default ensemble is
    /// refused. Exempt paths are never held to less than that.
    pub(crate) fn ephemeral_budget(&self, subject_to_policy: bool) -> Option<u64> {
        let survivable = size::transaction_ceiling(self.max_request) - size::CLOSE_OVERHEAD;
        let budget = match self.max_ephemeral_bytes {
            Some(0) => return None,
            Some(budget) => budget,
            None if self.max_reply.is_some() => self.max_request,
            None => survivable,
        };
        Some(if subject_to_policy { budget } else { budget.max(survivable) })
    }
}

/// Rules that follow the settings. Each holder has its own, so none waits for another.
#[derive(Clone, Debug)]
pub(crate) struct LiveRules {
    settings: SettingsWatch,
    rules: Arc<Rules>,
}

impl LiveRules {
    pub(crate) fn new(mut settings: SettingsWatch) -> Self {
        let rules = Rules::new(&settings.borrow_and_update()).into();
        Self { settings, rules }
    }

    pub(crate) fn current(&mut self) -> &Rules {
        if self.settings.has_changed().unwrap_or(false) {
            self.rules = Rules::new(&self.settings.borrow_and_update()).into();
        }
        &self.rules
    }
}
