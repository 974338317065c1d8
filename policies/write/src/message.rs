//! What refused writers are told. On Fluss each message opens as Fluss's own does, since clients
//! match on it.

use weir_sdk::write::{Cause, Rejection, Volume};

use crate::Marks;

pub struct Server<'a> {
    pub id: &'a str,
    pub is_kafka: bool,
}

pub fn space(
    server: &Server<'_>,
    fullest: Option<&Volume>,
    usage: f64,
    marks: &Marks,
) -> Rejection {
    let reached = format!(
        "the data disk usage reached {}% (limit: {}%)",
        percent(usage),
        percent(marks.limit)
    );
    let reason = match fullest.filter(|_| server.is_kafka) {
        Some(volume) => format!(
            "{reached} in {}. Weir lets producers in again at {}%. Delete topics, lower their \
             retention or add space.",
            folder(volume),
            percent(marks.recover)
        ),
        None => format!("{reached}. Free up space or scale the cluster."),
    };
    rejection(Cause::Space, server, &reason)
}

pub fn inodes(server: &Server<'_>, volume: &Volume) -> Rejection {
    let reason = format!(
        "the data disk of {} has run out of inodes ({} of {} are free). Delete files or scale the cluster.",
        folder(volume),
        volume.available_inodes,
        volume.total_inodes,
    );
    rejection(Cause::Inodes, server, &reason)
}

pub fn read_only(server: &Server<'_>, volume: &Volume) -> Rejection {
    let reason = format!(
        "the data disk of {} is read-only. Check the device, then mount it for writing.",
        folder(volume),
    );
    rejection(Cause::ReadOnly, server, &reason)
}

pub fn unseen(server: &Server<'_>, volume: &Volume) -> Rejection {
    let reason = format!(
        "writes were locked before the restart, and the data disk of {} cannot be sampled. \
         Bring the folder back, or remove it from the settings.",
        folder(volume),
    );
    rejection(Cause::Other, server, &reason)
}

fn rejection(cause: Cause, server: &Server<'_>, reason: &str) -> Rejection {
    let id = if server.id.is_empty() { "unknown" } else { shortened(server.id) };
    let kind = if server.is_kafka { "Broker" } else { "TabletServer" };
    Rejection { cause, message: format!("{kind} {id} has rejected writes because {reason}") }
}

fn folder(volume: &Volume) -> &str {
    shortened(volume.dirs.first().unwrap_or(&volume.device))
}

/// The host refuses a message of more than 1,024 bytes, and a path can be longer.
fn shortened(text: &str) -> &str {
    text.get(..text.floor_char_boundary(256)).unwrap_or(text)
}

/// Two decimals with ties rounded up, as Java prints them. Integers also keep the code that
/// formats floats out of the module.
fn percent(ratio: f64) -> String {
    let hundredths = (ratio * 100.0 * 100.0 + 0.5) as u64;
    format!("{}.{:02}", hundredths / 100, hundredths % 100)
}
