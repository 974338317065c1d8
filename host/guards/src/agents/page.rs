//! Publishes on the verdict page all that an agent must know, also while HTTP does not answer.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_base::settings::{Settings, SettingsWatch};
use weir_base::status_builder::StatusBuilder;
use weir_base::{clock, text};

use super::keys::{ADMISSION_FALLBACK, AdmissionFallback};
use crate::admission::AdmissionService;
use crate::alerts;
use crate::server::CLASSES;
use crate::write::page::keys::FILE;
use crate::write::page::{
    ADMISSION_SLOT, FOLDERS_SLOT, FOLLOWERS_SLOT, PageVerdict, Publisher, SlotVerdicts,
    WRITERS_SLOT,
};
use crate::write::peers::PeerLocks;
use crate::write::{ClassVerdict, Verdict, WriteGuard, folders, peers, writers};

/// Keeps the page current, if the settings name one.
pub struct PageService {
    publishing: Option<(PathBuf, Publisher)>,
    peer_locks: Arc<PeerLocks>,
    write: WriteGuard,
    started: Instant,
}

/// The `page` section of status.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PageStatus {
    /// Where verdicts are published, if anywhere.
    pub file: Option<String>,
    /// The id in the file's header, in hex.
    pub id: Option<String>,
    /// Why the file does not hold the present verdicts.
    pub last_error: Option<String>,
    /// The other servers that refuse some writes. The agent pauses what they follow.
    pub locked_peers: Vec<String>,
}

/// A host starts before its server, which needs a while to load the agent.
const SERVER_START: Duration = Duration::from_secs(60);

impl PageService {
    /// Fails only if its thread cannot start.
    pub fn start(
        settings: SettingsWatch,
        write: &WriteGuard,
        admission: Arc<AdmissionService>,
        peer_locks: Arc<PeerLocks>,
    ) -> io::Result<Self> {
        let peers = Arc::clone(&peer_locks);
        let signal = Arc::clone(&peer_locks.changed);
        let idle =
            Self { publishing: None, peer_locks, write: write.clone(), started: clock::now() };
        let Some(file) = settings.borrow().get(&FILE) else { return Ok(idle) };
        let for_agent = move || agent_slots(&Arc::clone(&settings.borrow()), &admission, &peers);
        let (guard, sampled) = (write.clone(), write.clone());
        let is_sampling = move || sampled.sampler_overdue(clock::now()).is_none();
        let publisher = Publisher::start(
            file.clone(),
            signal,
            for_agent,
            move || guard.record_check(),
            is_sampling,
        )?;
        let post = publisher.sender();
        write.listen(move |classes| post(class_slots(classes)));
        Ok(Self { publishing: Some((file, publisher)), ..idle })
    }

    /// For a host that no agent has reported to. A page that nothing reads guards nothing.
    pub fn report_if_unread(&self, now: Instant, builder: &mut StatusBuilder) {
        let Some((file, _)) = &self.publishing else { return };
        if now.saturating_duration_since(self.started) < SERVER_START || self.write.was_ever_asked()
        {
            return;
        }
        let message = format!(
            "no server has read the verdict page since Weir started, so nothing enforces its \
             verdicts. Start the server with `-javaagent:weir-agent.jar -Dweir.page={}`",
            text::path(file)
        );
        builder.raise(alerts::AGENT_MISSING, [message]);
    }

    /// Its section of status.
    pub fn status(&self, builder: &mut StatusBuilder) -> PageStatus {
        let Some((file, publisher)) = &self.publishing else { return PageStatus::default() };
        let last_error = publisher.fault();
        builder.raise(alerts::PAGE_FAILING, &last_error);
        let locks = self.peer_locks.current(clock::now());
        let locked_peers = locks.into_iter().map(|lock| lock.server_id).collect();
        let id = publisher.page_id().map(|id| format!("{id:x}"));
        PageStatus { file: Some(file.display().to_string()), id, last_error, locked_peers }
    }
}

fn class_slots(classes: &[ClassVerdict]) -> SlotVerdicts {
    let has_folders = classes.iter().any(|class| class.folders.len() > 1);
    let folders = folders::page_text(classes).map_or(PageVerdict::Allow, PageVerdict::Reject);
    let folders = has_folders.then(|| (FOLDERS_SLOT.to_owned(), folders));
    let writers = writers::page_text(classes).map_or(PageVerdict::Allow, PageVerdict::Reject);
    let others = folders.into_iter().chain([(WRITERS_SLOT.to_owned(), writers)]);
    classes.iter().map(class_slot).chain(others).collect()
}

fn class_slot(class: &ClassVerdict) -> (String, PageVerdict) {
    let verdict = match class.verdict {
        Verdict::Allow => PageVerdict::Allow,
        Verdict::Throttle { bytes_per_second } => PageVerdict::Throttle(bytes_per_second),
        Verdict::Reject => PageVerdict::Reject(class.message.to_string()),
    };
    (class.class.clone(), verdict)
}

/// The slots that are not classes.
fn agent_slots(
    settings: &Settings,
    admission: &AdmissionService,
    peers: &PeerLocks,
) -> SlotVerdicts {
    let followers = match peers.current(clock::now()).as_slice() {
        [] => PageVerdict::Allow,
        locks => PageVerdict::Reject(peers::page_text(locks, &settings.get(&CLASSES))),
    };
    let must_ask =
        admission.is_limit_on() && settings.get(&ADMISSION_FALLBACK) == AdmissionFallback::Retry;
    let creates = if must_ask { PageVerdict::Reject(String::new()) } else { PageVerdict::Allow };
    vec![(FOLLOWERS_SLOT.to_owned(), followers), (ADMISSION_SLOT.to_owned(), creates)]
}
