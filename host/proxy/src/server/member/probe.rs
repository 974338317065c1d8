//! Finds out when a member that was older than 3.6 has been upgraded.
//!
//! Such a member answers `getEphemerals` by closing the connection, so it is asked again on a
//! session of the proxy's own, and never on a client's.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Connected, Member};
use crate::server::connection::ConnectionError;
use crate::wire::header::ReplyHeader;
use crate::wire::{build, code};

/// The pause between probes doubles from the first to the last. Each costs the ensemble a session.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(60);

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// More than any reply to a probe.
const MAX_REPLY: u32 = 1024;

/// Whether a member is known to be older than 3.6.
#[derive(Debug, Default)]
pub(in crate::server) struct MemberVersion(watch::Sender<bool>);

impl MemberVersion {
    pub(in crate::server) fn is_too_old(&self) -> bool {
        *self.0.borrow()
    }

    pub(in crate::server) fn mark_too_old(&self) {
        self.0.send_replace(true);
    }
}

impl Member {
    /// Returns once the member is found to be too old.
    pub(in crate::server) async fn found_too_old(&self) {
        let _ = self.version.0.subscribe().wait_for(|&too_old| too_old).await;
    }

    /// Probes the member, and returns once it is no longer too old.
    pub(in crate::server) async fn found_upgraded(&self) {
        let mut pause = FIRST_PAUSE;
        loop {
            sleep(pause).await;
            if let Ok(Ok(true)) = timeout(PROBE_TIMEOUT, self.lists_ephemerals()).await {
                self.version.0.send_replace(false);
                return;
            }
            pause = LAST_PAUSE.min(pause * 2);
        }
    }

    /// Any error but "unimplemented" shows that the member knows the request.
    async fn lists_ephemerals(&self) -> Result<bool, ConnectionError> {
        let handshake = build::new_session();
        let Connected { mut stream, answer } =
            self.connect(&handshake, PROBE_TIMEOUT, || false).await?;
        read_frame(answer.as_slice().chain(stream.io())).await?;
        stream.send(&build::list_ephemerals(1)).await?;
        let reply = ReplyHeader::read(&read_frame(stream.io()).await?);
        // If this fails, the session expires.
        if stream.send(&build::close_session(2)).await.is_ok() {
            let _ = timeout(FIRST_PAUSE, read_frame(stream.io())).await;
        }
        Ok(reply.is_some_and(|reply| reply.code != code::UNIMPLEMENTED))
    }
}

async fn read_frame(mut member: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let length = member.read_u32().await?;
    let mut frame = length.to_be_bytes().to_vec();
    member.take(length.min(MAX_REPLY).into()).read_to_end(&mut frame).await?;
    Ok(frame)
}
