//! The store that a command changes, who signs the change, and the host that shows its effect.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use weir::audit::Author;
use weir::policy::DecisionKind;
use weir_base::text::{self, printable};
use weir_fleet::manifest::{Entry, Manifest};
use weir_fleet::publisher::{Latest, Publisher, Sign, Trust};
use weir_fleet::report::HostReport;
use weir_fleet::signature::{AllowedSigners, NAMESPACE};
use weir_fleet::store::Store;
use weir_fleet::view::FleetView;
use weir_guards::server;

use crate::client::{Client, HostArgs};
use crate::endpoint::user_name;
use crate::output::{Output, UsageError};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Store")]
pub(super) struct StoreArgs {
    /// A folder, or a URL such as s3://BUCKET/weir [default: the one that the host follows]
    #[arg(long, value_name = "URL", env = "WEIR_FLEET_STORE")]
    store: Option<String>,
    /// Sign with this SSH key: a private key, or the public half of one that ssh-agent holds
    #[arg(long, value_name = "FILE", env = "WEIR_FLEET_KEY")]
    key: Option<PathBuf>,
    /// The hosts' list of signers, to check --key and the store's latest manifest [default: --key alone]
    #[arg(long, value_name = "FILE", env = "WEIR_ALLOWED_SIGNERS")]
    allowed_signers: Option<PathBuf>,
    /// Build on the store's latest manifest, whoever wrote it and however old it is
    #[arg(long)]
    adopt: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// One command's use of a store.
pub(super) struct OpenStore {
    pub(super) publisher: Publisher,
    pub(super) latest: Latest,
    pub(super) out: Output,
    author: Author,
    client: Client,
}

impl StoreArgs {
    pub(super) fn open(&self, host: &HostArgs, out: Output) -> anyhow::Result<OpenStore> {
        let user = user_name(rustix::process::getuid().as_raw());
        let author = Author::new(&format!("user {user} on {}", server::hostname()));
        let author = author.because(self.reason.as_deref())?;
        let client = host.client()?;
        let signers = self.allowed_signers.as_deref().map(AllowedSigners::read).transpose()?;
        let trust = Trust { signers, adopts: self.adopt };
        let sign = self.key.clone().map(|key| Box::new(move |it: &[u8]| sign(&key, it)) as Sign);
        let publisher = Publisher::new(self.store(&client)?, sign, trust)?;

        // In this order, no host can have a manifest that the store had not yet.
        let view: FleetView = client.get("/v1/fleet").unwrap_or_default();
        let latest = publisher.latest()?;
        match behind_hosts(publisher.store(), &latest.manifest, &view) {
            Some(why) if self.adopt => out.warn(why),
            Some(why) => bail!("{why}. Correct `--store`, restore the store, or add `--adopt`"),
            None => {}
        }
        Ok(OpenStore { publisher, latest, out, author, client })
    }

    fn store(&self, client: &Client) -> anyhow::Result<Store> {
        let url = match self.store.clone().filter(|url| !url.is_empty()) {
            Some(url) => url,
            None => followed_store(client).context(UsageError("give `--store URL`".into()))?,
        };
        Ok(url.parse().map_err(|why| UsageError(format!("`--store`: {why}")))?)
    }
}

impl OpenStore {
    /// Empty if the decision has never been published.
    pub(super) fn entry(&self, decision: DecisionKind) -> Entry {
        self.latest.manifest.entry(decision).cloned().unwrap_or_default()
    }

    /// `note` is recorded if the operator gave no reason.
    pub(super) fn commit(
        &mut self,
        decision: DecisionKind,
        entry: Entry,
        note: Option<&str>,
    ) -> anyhow::Result<()> {
        let author = self.author.clone().noting(self.author.reason().or(note));
        self.latest = self.publisher.commit(&self.latest, decision, entry, &author)?;
        Ok(())
    }

    /// Takes in what another command has published. A store that is away keeps nobody from watching.
    pub(super) fn read_again(&mut self) {
        let published = self.latest.manifest.published;
        if let Some(latest) =
            self.publisher.latest().ok().filter(|it| it.manifest.published > published)
        {
            self.latest = latest;
        }
    }

    pub(super) fn author(&self) -> &Author {
        &self.author
    }

    /// It may be old or incomplete, and then says so.
    pub(super) fn view(&self) -> anyhow::Result<FleetView> {
        self.client.get("/v1/fleet")
    }
}

fn followed_store(client: &Client) -> anyhow::Result<String> {
    let report: HostReport = client.get("/v1/fleet/host")?;
    let url = report.store.context("the host follows no store")?.url;
    let is_same_here =
        url.contains("://") || (url.starts_with('/') && matches!(client, Client::StateDir(_)));
    ensure!(is_same_here, "the host's folder `{}` may be another one here", printable(&url, 512));
    Ok(url)
}

/// What it means to build on this manifest, if a host has a later one.
fn behind_hosts(store: &Store, manifest: &Manifest, view: &FleetView) -> Option<String> {
    let mut followed = view.live().filter_map(|host| host.store.as_ref());
    let later = followed.find(|it| it.published > Some(manifest.published))?;
    let state = if manifest.serial == 0 { "is empty" } else { "has an older one" };
    let url = printable(&later.url, 512);
    let mut why = format!("the hosts have a later manifest from `{url}`, and `{store}` {state}");
    let lost = later.policies.keys().filter(|name| !manifest.policies.contains_key(*name));
    let lost: Vec<_> = lost.map(String::as_str).collect();
    if !lost.is_empty() {
        why += &format!(
            ". Hosts that take its next one use the built-in policy for `{}`, until you publish \
             that again",
            lost.join("`, `")
        );
    }
    Some(why)
}

/// `ssh-keygen` also has the keys that are in an agent or on a token, and asks for a passphrase.
fn sign(key: &Path, payload: &[u8]) -> io::Result<String> {
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(key);
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        io::Error::other(format!("cannot run `ssh-keygen` ({error}): install OpenSSH's client"))
    })?;
    // If it has failed, its own message says more.
    let _ = child.stdin.take().map(|mut input| input.write_all(payload));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let why = printable(String::from_utf8_lossy(&output.stderr).trim(), 1024);
        return Err(io::Error::other(format!(
            "`ssh-keygen` cannot use `{}`: {why}",
            text::path(key)
        )));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
