//! Who is at the other end of a connection, for the audit log.

use std::fs;
use std::net::IpAddr;

use weir::Host;
use weir::audit::Author;

use super::{ApiError, App, blocking};
use crate::endpoint::user_name;

/// Handlers of the admin routes take it as an `Extension`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    /// A process on the control socket, as the kernel names it.
    Process { uid: u32, pid: Option<i32> },
    /// A TCP connection. Only the token lets one change anything.
    Address(IpAddr),
}

impl Origin {
    pub(super) async fn author(self, reason: Option<&str>) -> Result<Author, ApiError> {
        let name = blocking(move || self.describe()).await?;
        Author::new(&name).because(reason).map_err(ApiError::bad_request)
    }

    /// The host, with its changes recorded as this caller's.
    pub(super) async fn host(self, app: &App, reason: Option<&str>) -> Result<Host, ApiError> {
        Ok(app.host.acting_as(self.author(reason).await?))
    }

    fn describe(self) -> String {
        match self {
            Self::Address(address) => format!("the token, from {}", address.to_canonical()),
            Self::Process { uid, pid } => match pid.and_then(login_uid).filter(|it| *it != uid) {
                Some(login) => format!("user {} (as {})", user_name(login), user_name(uid)),
                None => format!("user {}", user_name(uid)),
            },
        }
    }
}

/// Who has logged in, which `sudo` does not change.
fn login_uid(pid: i32) -> Option<u32> {
    let uid = fs::read_to_string(format!("/proc/{pid}/loginuid")).ok()?.trim().parse().ok();
    uid.filter(|uid| *uid != u32::MAX)
}
