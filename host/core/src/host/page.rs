//! Wires up the verdict page.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::{Context, StartError, admission};
use crate::clock;
use crate::guard::admission::Desk;
use crate::guard::write::page::{
    ADMISSION_SLOT, FOLDERS_SLOT, FOLLOWERS_SLOT, Posting, Postings, Publisher,
};
use crate::guard::write::peers::{self, PeerLocks};
use crate::guard::write::{Posted, Verdict, folders};
use crate::outlook::{Alert, Outlook};
use crate::settings::keys::agent::{ADMISSION_FALLBACK, AdmissionFallback};
use crate::settings::{Settings, keys};

pub(crate) struct Part {
    publishing: Option<(PathBuf, Publisher)>,
    peer_locks: Arc<PeerLocks>,
}

/// Its section of status.
#[derive(Default, Serialize)]
pub struct Status {
    /// Where verdicts are published, if anywhere.
    pub file: Option<String>,
    /// The id in the file's header, in hex.
    pub id: Option<String>,
    /// Why the file does not hold the present verdicts.
    pub last_error: Option<String>,
    /// The other servers that refuse some writes. The agent pauses what they follow.
    pub locked_peers: Vec<String>,
}

impl Part {
    pub(super) fn start(
        context: &Context,
        admission: &admission::Part,
    ) -> Result<Self, StartError> {
        let peer_locks = Arc::clone(&context.peer_locks);
        let Some(file) = context.settings.current().get(&keys::page::FILE) else {
            return Ok(Self { publishing: None, peer_locks });
        };
        let settings = context.settings.watch();
        let desk = Arc::clone(&admission.desk);
        let peers = Arc::clone(&peer_locks);
        let for_agent = move || agent_postings(&Arc::clone(&settings.borrow()), &desk, &peers);
        let guard = context.write.clone();
        let bell = Arc::clone(&peer_locks.changed);
        let publisher = Publisher::start(file.clone(), bell, for_agent, move || guard.note_asked())
            .map_err(StartError::new)?;
        let post = publisher.poster();
        context.write.listen(move |classes| post(postings(classes)));
        Ok(Self { publishing: Some((file, publisher)), peer_locks })
    }

    pub(super) fn status(&self, outlook: &mut Outlook) -> Status {
        let Some((file, publisher)) = &self.publishing else { return Status::default() };
        let last_error = publisher.fault();
        outlook.alerts.extend(last_error.iter().map(|fault| Alert::new("page", fault)));
        let locks = self.peer_locks.current(clock::now());
        let locked_peers = locks.into_iter().map(|lock| lock.server_id).collect();
        let id = publisher.page_id().map(|id| format!("{id:x}"));
        Status { file: Some(file.display().to_string()), id, last_error, locked_peers }
    }
}

fn postings(classes: &[Posted]) -> Postings {
    let has_folders = classes.iter().any(|class| class.folders.len() > 1);
    let folders = folders::page_text(classes).map_or(Posting::Allow, Posting::Reject);
    let folders = has_folders.then(|| (FOLDERS_SLOT.to_owned(), folders));
    classes.iter().map(posting).chain(folders).collect()
}

fn posting(posted: &Posted) -> (String, Posting) {
    let posting = match posted.verdict {
        Verdict::Allow => Posting::Allow,
        Verdict::Throttle { bytes_per_second } => Posting::Throttle(bytes_per_second),
        Verdict::Reject => Posting::Reject(posted.message.to_string()),
    };
    (posted.class.clone(), posting)
}

/// What the agent must know besides the classes' verdicts, also while HTTP is away.
fn agent_postings(settings: &Settings, desk: &Desk, peers: &PeerLocks) -> Postings {
    let followers = match peers.current(clock::now()).as_slice() {
        [] => Posting::Allow,
        locks => Posting::Reject(peers::page_text(locks, &settings.get(&keys::host::CLASSES))),
    };
    let must_ask =
        desk.is_limit_on() && settings.get(&ADMISSION_FALLBACK) == AdmissionFallback::Retry;
    let admission = if must_ask { Posting::Reject(String::new()) } else { Posting::Allow };
    vec![(FOLLOWERS_SLOT.to_owned(), followers), (ADMISSION_SLOT.to_owned(), admission)]
}
