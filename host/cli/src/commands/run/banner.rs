//! What a host prints once it has started: what it guards, and where its status is.

use std::fmt::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::Serialize;
use weir::settings::Settings;
use weir::status::disk::VolumeStatus;
use weir::status::{PolicyStatus, Source, Status};
use weir_base::text::{printable, size};
use weir_engine::keys::{POLICY_DIR, STATE_DIR};
use weir_guards::server::folders::data_dirs;

use crate::endpoint;
use crate::output::{Output, Style};
use crate::serving::{Addresses, Serving};

#[derive(Serialize)]
pub(super) struct Banner {
    #[serde(flatten)]
    addresses: Addresses,
    pid: u32,
    data_dirs: Vec<PathBuf>,
    policy_dir: Option<PathBuf>,
    state_dir: PathBuf,
    /// Whether any module is still being compiled.
    compiling: bool,
    #[serde(skip)]
    status: Status,
}

impl Banner {
    pub(super) fn new(serving: &Serving, settings: &Settings) -> Self {
        let status = serving.app.host.status();
        let is_compiling = |policy: &PolicyStatus| {
            policy.compiling.is_some() || policy.shadow.as_ref().is_some_and(|it| it.compiling)
        };
        Self {
            addresses: serving.addresses.clone(),
            pid: std::process::id(),
            data_dirs: data_dirs(settings),
            policy_dir: settings.get(&POLICY_DIR),
            state_dir: settings.get(&STATE_DIR).unwrap_or_default(),
            compiling: status.policies.values().any(is_compiling),
            status,
        }
    }

    pub(super) fn describe(&self, text: &mut String, out: Output) -> fmt::Result {
        let Status { version, disk, alerts, .. } = &self.status;
        writeln!(text, "{}", out.paint(Style::Bold, format_args!("Weir {version} is guarding")))?;
        let mut line =
            |label: &str, value: String| writeln!(text, "  {label:<9} {}", printable(&value, 4096));
        for status in &disk.volumes {
            line("Disk", volume(status))?;
        }
        let [limit, recover] = [disk.limit_ratio, disk.recover_ratio].map(percent);
        let is_unstated =
            disk.volumes.iter().any(|it| it.total_bytes > 0 && it.limit_ratio.is_none());
        line(
            "Limit",
            match disk.limit_ratio {
                _ if is_unstated => "unknown: the policy file states none".to_owned(),
                1.0.. => "none: disk protection is turned off".to_owned(),
                _ => format!("client writes lock at {limit}, and unlock at {recover}"),
            },
        )?;
        line("Policies", self.policies())?;
        line("State", self.state_dir.display().to_string())?;
        let flag = match &self.state_dir {
            usual if *usual == endpoint::default_state_dir() => String::new(),
            other => format!(" --state-dir {}", other.display()),
        };
        line("Status", format!("{} or `weir status{flag}`", url(self.addresses.listen)))?;
        line("Metrics", url(self.addresses.monitor.unwrap_or(self.addresses.listen)) + "metrics")?;
        for alert in alerts {
            line("Alert", alert.message.clone())?;
        }
        writeln!(text, "Ctrl-C stops it.")
    }

    fn policies(&self) -> String {
        let Some(dir) = &self.policy_dir else {
            return "built in; `--policy-dir` names a folder for your own".to_owned();
        };
        let own = self.status.policies.iter().filter(|(_, policy)| policy.source == Source::File);
        let own: Vec<_> = own.map(|(decision, _)| decision.name()).collect();
        match own.as_slice() {
            [] => format!("built in, until a module appears in {}", dir.display()),
            own => format!("{} from {}", own.join(", "), dir.display()),
        }
    }
}

fn volume(volume: &VolumeStatus) -> String {
    let (dirs, device) = (volume.dirs.join(", "), &volume.device);
    match volume.usage_ratio {
        Some(usage) => {
            format!("{dirs} on {device}: {} of {} used", percent(usage), size(volume.total_bytes))
        }
        None => format!("{dirs}, which cannot be sampled yet"),
    }
}

fn percent(ratio: f64) -> String {
    format!("{}%", (ratio * 10_000.0).round() / 100.0)
}

fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}/")
}
