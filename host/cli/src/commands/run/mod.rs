//! `weir run`.

mod banner;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use weir::Host;
use weir::settings::{Settings, keys};
use weir_base::settings::join_list;
use weir_base::time_limit::TimeLimit;
use weir_engine::keys::{POLICY_DIR, STATE_DIR};
use weir_guards::server::folders::{DATA_DIR, DATA_DIRS};
use weir_guards::server::own_file::default_data_dir;

use self::banner::Banner;
use crate::arguments::parse_assignment;
use crate::output::{Exit, Output};
use crate::serving::{Listeners, Process};
use crate::{endpoint, log};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A settings file, such as Fluss's server.yaml or Kafka's server.properties; it is reloaded
    /// when it changes
    #[arg(long, value_name = "FILE", env = "WEIR_CONFIG")]
    config: Option<PathBuf>,
    /// A setting that wins over the file; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
    /// A folder whose disk is guarded; may be repeated [default: `data.dirs` or `log.dirs`, else
    /// this folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Vec<PathBuf>,
    /// The folder to watch for <decision>.wasm [default: none; the built-in policies decide]
    #[arg(long, value_name = "DIR")]
    policy_dir: Option<PathBuf>,
    /// Where locks, reservations and the socket live [default: ~/.local/state/weir]
    #[arg(long, value_name = "DIR", env = "WEIR_STATE_DIR")]
    state_dir: Option<PathBuf>,
    /// The address of the API and the page; any but loopback needs a token [default:
    /// 127.0.0.1:9347]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// A file with the bearer token [default: the value of WEIR_TOKEN]
    #[arg(long, value_name = "FILE", env = "WEIR_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// The maximum connections to --listen; at the limit, the longest idle one is closed for a new
    /// one
    #[arg(long, value_name = "N", default_value_t = Listeners::DEFAULT_MAX_CONNECTIONS)]
    max_connections: NonZeroUsize,
    /// The ensemble, as HOST:PORT,...[/CHROOT] [default: from the settings, else none]
    #[arg(long, value_name = "CONNECT")]
    zookeeper: Option<String>,
    /// The form of the log on standard error [default: text, or json with --json]
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
    /// The lowest level that is logged [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = ["error", "warn", "info", "debug", "trace"])]
    log_level: Option<String>,
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let mut host = Host::builder().sidecar();
    if let Some(file) = &args.config {
        host = host.config_file(file);
    }
    for (key, value) in args.sets()? {
        host = host.set(key, value);
    }
    let given = host.settings()?;
    for (key, value) in defaults(&given, out)? {
        host = host.set_default(key, value);
    }
    let settings = host.settings()?;
    let listeners = Listeners {
        listen: settings.get(&keys::LISTEN).unwrap_or(endpoint::DEFAULT_LISTEN),
        token: endpoint::token(settings.get(&keys::TOKEN_FILE).as_deref())?,
        token_required: settings.get(&keys::TOKEN_REQUIRED),
        max_connections: args.max_connections,
        monitor: settings.get(&keys::MONITOR_LISTEN),
        state_dir: settings.get(&STATE_DIR).unwrap_or_default(),
    };
    listeners.check()?;
    let _log = log::start(settings.get(&keys::LOG_FORMAT), settings.get(&keys::LOG_LEVEL))?;

    let process = Process::new(std::io::stderr().is_terminal())?;
    let mut serving = process.serve(host.build()?, listeners)?;

    // Output that cannot be written, or that hangs, is no reason to stop guarding or to miss a signal.
    let banner = Banner::new(&serving, &settings);
    let show = move || out.show(&banner, |text| banner.describe(text, out));
    let _ = TimeLimit::new(Duration::from_secs(1)).run(show);
    let listen = serving.addresses.listen;
    tracing::info!(%listen, version = env!("CARGO_PKG_VERSION"), "serving");
    while !serving.signalled_within(Duration::MAX) {}
    tracing::info!("stopping");
    serving.stop();
    Ok(Exit::Success)
}

impl Args {
    /// Every flag is a setting, so `weir config show` knows it and one parser checks it.
    fn sets(&self) -> anyhow::Result<Vec<(String, String)>> {
        let path = |flag: &Option<PathBuf>| flag.as_deref().map(text).transpose();
        let flags = [
            (POLICY_DIR.name(), path(&self.policy_dir)?),
            (STATE_DIR.name(), path(&self.state_dir)?),
            (keys::TOKEN_FILE.name(), path(&self.token_file)?),
            (keys::LISTEN.name(), self.listen.clone()),
            (weir_zookeeper::keys::ADDRESS.name(), self.zookeeper.clone()),
            (keys::LOG_FORMAT.name(), self.log_format.clone()),
            (keys::LOG_LEVEL.name(), self.log_level.clone()),
        ];
        let flags = flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Ok(self.set.iter().cloned().chain(data_dirs(&self.data_dir)?).chain(flags).collect())
    }
}

/// The setting that `--data-dir` stands for.
pub(super) fn data_dirs(dirs: &[PathBuf]) -> anyhow::Result<Option<(String, String)>> {
    let dirs: Vec<_> = dirs.iter().map(|dir| text(dir)).collect::<Result<_, _>>()?;
    Ok((!dirs.is_empty()).then(|| (DATA_DIRS.name().to_owned(), join_list(&dirs))))
}

/// What the command assumes where nothing is set, and the library does not.
fn defaults(given: &Settings, out: Output) -> anyhow::Result<Vec<(String, String)>> {
    let data_dir = default_data_dir(given)?;
    let mut defaults = Vec::from_iter(data_dir.map(|dir| (DATA_DIR.name().to_owned(), dir)));
    if given.get(&STATE_DIR).is_none() {
        defaults.push((STATE_DIR.name().to_owned(), text(&endpoint::default_state_dir())?));
    }
    if out.is_json() && !given.is_set(&keys::LOG_FORMAT) {
        defaults.push((keys::LOG_FORMAT.name().to_owned(), "json".to_owned()));
    }
    Ok(defaults)
}

/// A path as a setting. It is made absolute, since status is read from other folders.
fn text(path: &Path) -> anyhow::Result<String> {
    let shown = path.display();
    let path = std::path::absolute(path).with_context(|| format!("cannot find `{shown}`"))?;
    let text = path.to_str().with_context(|| {
        format!("`{shown}` is not UTF-8: use a symbolic link with a UTF-8 path")
    })?;
    Ok(text.to_owned())
}
