//! What refused writers are told. On Fluss each message opens as Fluss's own does, since clients
//! match on it.

use weir_sdk::write::{Cause, Rejection, Volume};

use crate::marks::{Marks, SpaceRule, space_usage};

pub struct Server<'a> {
    pub id: &'a str,
    pub is_kafka: bool,
}

pub fn space(server: &Server<'_>, volume: &Volume, all: &[Volume], rule: &SpaceRule) -> Rejection {
    let (usage, marks) = (space_usage(volume), &rule.marks(volume));
    let reached = format!(
        "the data disk usage reached {}% (limit: {}%)",
        percent(usage),
        percent(marks.limit)
    );
    let mut reason = if server.is_kafka {
        format!(
            "{reached} in {}. Weir lets producers in again at {}%. Delete topics, lower their \
             retention or add space.",
            folder(volume),
            percent(marks.recover)
        )
    } else {
        format!("{reached}. Free up space or scale the cluster.")
    };
    if let Some(floor) = rule.min_free.filter(|&floor| volume.available_bytes <= floor) {
        reason += &format!(" `min-free` keeps {} free.", rounded_up(floor));
    }
    // Otherwise the message would give a usage below the limit as the reason.
    if usage < marks.limit {
        let bytes = excess(volume.total_bytes, volume.available_bytes, marks);
        let (until, amount) = (percent(marks.recover), rounded_up(bytes));
        let until = until.trim_end_matches('0').trim_end_matches('.');
        let others = all
            .iter()
            .filter(|it| space_usage(it) > rule.marks(it).recover)
            .count()
            .saturating_sub(1);
        let place = match (all.len(), others) {
            (1, _) => String::new(),
            (_, 0) => format!(" in {}", folder(volume)),
            _ => format!(" in {}, and space on {others} more", folder(volume)),
        };
        reason += &format!(" Writes stay locked until {until}%: free {amount} more{place}.");
    }
    rejection(Cause::Space, server, &reason)
}

pub fn inodes(server: &Server<'_>, volume: &Volume, marks: &Marks) -> Rejection {
    let reason = format!(
        "the data disk of {} has run out of inodes ({} of {} are free). Delete files or scale the \
         cluster. Writes stay locked until {} more are free.",
        folder(volume),
        volume.available_inodes,
        volume.total_inodes,
        excess(volume.total_inodes, volume.available_inodes, marks),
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

pub fn unseen(server: &Server<'_>, volume: &Volume, cause: Cause) -> Rejection {
    let reason = format!(
        "writes were locked before the restart, and the data disk of {} cannot be sampled. \
         Bring the folder back, or remove it from the settings.",
        folder(volume),
    );
    rejection(cause, server, &reason)
}

fn rejection(cause: Cause, server: &Server<'_>, reason: &str) -> Rejection {
    let who = match (server.is_kafka, shortened(server.id)) {
        (true, "") => "The broker".to_owned(),
        (false, "") => "The server".to_owned(),
        (true, id) => format!("Broker {id}"),
        (false, id) => format!("TabletServer {id}"),
    };
    Rejection { cause, message: format!("{who} has rejected writes because {reason}") }
}

/// How much of what is in use is above the recover mark.
fn excess(total: u64, available: u64, marks: &Marks) -> u64 {
    total.saturating_sub(available).saturating_sub((total as f64 * marks.recover) as u64)
}

fn rounded_up(bytes: u64) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        1..10_240 => format!("{} MiB", bytes.div_ceil(1 << 20)),
        _ => format!("{} GiB", bytes.div_ceil(1 << 30)),
    }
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
