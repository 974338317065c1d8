//! Publishes on the verdict page all that an agent must know, also while HTTP does not answer.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use weir_base::clock;
use weir_base::settings::{Settings, SettingsWatch};
use weir_base::status_builder::{Alert, StatusBuilder};

use super::keys::{ADMISSION_FALLBACK, AdmissionFallback};
use crate::admission::AdmissionService;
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
}

/// The `page` section of status.
#[derive(Clone, Debug, Default, Serialize)]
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

impl PageService {
    /// Fails only if its thread cannot start.
    pub fn start(
        settings: SettingsWatch,
        write: &WriteGuard,
        admission: Arc<AdmissionService>,
        peer_locks: Arc<PeerLocks>,
    ) -> io::Result<Self> {
        let Some(file) = settings.borrow().get(&FILE) else {
            return Ok(Self { publishing: None, peer_locks });
        };
        let peers = Arc::clone(&peer_locks);
        let for_agent = move || agent_slots(&Arc::clone(&settings.borrow()), &admission, &peers);
        let (guard, sampled) = (write.clone(), write.clone());
        let is_sampling = move || sampled.sampler_overdue(clock::now()).is_none();
        let signal = Arc::clone(&peer_locks.changed);
        let publisher = Publisher::start(
            file.clone(),
            signal,
            for_agent,
            move || guard.record_check(),
            is_sampling,
        )?;
        let post = publisher.sender();
        write.listen(move |classes| post(class_slots(classes)));
        Ok(Self { publishing: Some((file, publisher)), peer_locks })
    }

    /// Its section of status.
    pub fn status(&self, builder: &mut StatusBuilder) -> PageStatus {
        let Some((file, publisher)) = &self.publishing else { return PageStatus::default() };
        let last_error = publisher.fault();
        builder.alerts.extend(last_error.iter().map(|fault| Alert::new("page", fault)));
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
