//! A host with its listeners, from the first signal handler to a clean stop.

mod control;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use tokio::net::{TcpListener, TcpSocket, UnixListener};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;
use weir::Host;
use weir_base::{runtime, supervisor};

use self::control::ControlSocket;
use crate::http::{Access, App, AppState, Routers, Server};

/// Where to listen, and for whom.
pub(crate) struct Listeners {
    pub(crate) listen: SocketAddr,
    pub(crate) token: Option<String>,
    /// Whether callers on loopback need the token too.
    pub(crate) token_required: bool,
    pub(crate) max_connections: NonZeroUsize,
    pub(crate) monitor: Option<SocketAddr>,
    pub(crate) state_dir: PathBuf,
}

/// Where a host can be reached.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Addresses {
    pub(crate) listen: SocketAddr,
    pub(crate) monitor: Option<SocketAddr>,
    pub(crate) socket: Option<String>,
}

/// The threads that serve HTTP, and the signals that stop them. Create it before the host, so that
/// a signal during the start is handled afterwards.
pub(crate) struct Process {
    runtime: Runtime,
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    stops_on_hangup: bool,
}

/// A host that is being served.
pub(crate) struct Serving {
    pub(crate) addresses: Addresses,
    pub(crate) app: App,
    process: Process,
    servers: JoinSet<()>,
    stop: watch::Sender<()>,
    control: Option<ControlSocket>,
}

impl Listeners {
    pub(crate) const DEFAULT_MAX_CONNECTIONS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

    pub(crate) fn check(&self) -> anyhow::Result<()> {
        ensure!(
            is_loopback(self.listen) || self.token.is_some(),
            "`{}` is not on loopback, so it needs a token: give `--token-file` or `WEIR_TOKEN`",
            self.listen
        );
        ensure!(
            !self.token_required || self.token.is_some(),
            "`weir.token-required` is set, but there is no token: give `--token-file` or `WEIR_TOKEN`"
        );
        Ok(())
    }
}

impl Process {
    /// SIGHUP means either that the terminal has closed, or that an operator wants a reload.
    pub(crate) fn new(stops_on_hangup: bool) -> anyhow::Result<Self> {
        let maximum = getrlimit(Resource::Nofile).maximum;
        // Where that is refused, the limit on connections is lowered to fit.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });

        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let runtime = runtime::start("weir-http", cores.min(MAX_THREADS))
            .context("cannot start the HTTP threads: raise the limit on processes")?;
        let entered = runtime.enter();
        let terminate = signal(SignalKind::terminate())?;
        let interrupt = signal(SignalKind::interrupt())?;
        let hangup = signal(SignalKind::hangup())?;
        drop(entered);
        Ok(Self { runtime, terminate, interrupt, hangup, stops_on_hangup })
    }

    pub(crate) fn serve(self, host: Host, listeners: Listeners) -> anyhow::Result<Serving> {
        listeners.check()?;
        let Listeners { listen, token, token_required, max_connections, monitor, state_dir } =
            listeners;
        let app = AppState::new(host, token.as_deref());
        let routers = Routers::new(&app);
        let (stop, mut servers) = (watch::Sender::new(()), JoinSet::new());
        let entered = self.runtime.enter();

        let mut serve_tcp = |address, fix: &str, access, capacity| {
            let listener = bind(address).map_err(|error| {
                anyhow::anyhow!("cannot listen on `{address}` ({error}): choose another with {fix}")
            })?;
            let bound = listener.local_addr()?;
            let server =
                Server::new(listener, access, routers.clone(), cap_by_descriptors(capacity));
            servers.spawn(server.run(stop.subscribe()));
            anyhow::Ok(bound)
        };
        let access = Access::Api { is_open: is_loopback(listen) && !token_required, token };
        let listen = serve_tcp(listen, "`--listen`", access, max_connections.get())?;
        let monitor = monitor.map(|address| {
            let access = Access::Monitor { loopback: is_loopback(address) };
            serve_tcp(address, "`weir.monitor.listen`", access, MONITOR_CONNECTIONS)
        });
        let monitor = monitor.transpose()?;

        let control = ControlSocket::bind(&state_dir).and_then(|(control, listener)| {
            listener.set_nonblocking(true)?;
            let listener = UnixListener::from_std(listener)?;
            let server = Server::new(listener, Access::Owner, routers, OWNER_CONNECTIONS);
            servers.spawn(server.run(stop.subscribe()));
            Ok(control)
        });
        if let Err(error) = &control {
            tracing::error!(%error, "cannot create the control socket: commands need `--address`");
        }
        let control = control.ok();
        let recorded = app.clone();
        tokio::spawn(async move {
            while supervisor::needs_restart("history", recorded.keep_history()).await {}
        });
        let polling = app.clone();
        tokio::spawn(async move {
            while supervisor::needs_restart("peers", polling.keep_polling()).await {}
        });
        drop(entered);

        let socket = control.as_ref().map(ControlSocket::name);
        let addresses = Addresses { listen, monitor, socket };
        Ok(Serving { addresses, app, process: self, servers, stop, control })
    }
}

impl Serving {
    /// Waits for a signal to stop, for `time_limit` at most, and says whether one came.
    pub(crate) fn signalled_within(&mut self, time_limit: Duration) -> bool {
        let Process { runtime, terminate, interrupt, hangup, stops_on_hangup } = &mut self.process;
        runtime.block_on(async {
            tokio::select! {
                biased;
                _ = terminate.recv() => true,
                _ = interrupt.recv() => true,
                _ = hangup.recv() => {
                    if !*stops_on_hangup {
                        tracing::info!("SIGHUP is ignored: changed files reload automatically");
                    }
                    *stops_on_hangup
                }
                () = tokio::time::sleep(time_limit) => false,
            }
        })
    }

    /// Finishes the requests in progress, then stops the host.
    pub(crate) fn stop(self) {
        let Self { app, process: Process { runtime, .. }, mut servers, stop, control, .. } = self;
        drop(stop);
        runtime.block_on(async { while servers.join_next().await.is_some() {} });
        runtime.shutdown_timeout(Duration::from_secs(2));
        // Remove the socket while the state folder is locked: later it may be the next host's.
        drop(control);
        drop(app);
    }
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// No listener may take the descriptors that guarding needs.
fn cap_by_descriptors(connections: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit).ok());
    connections.min(limit.map_or(usize::MAX, |limit| limit / 3)).max(1)
}

const MAX_THREADS: usize = 4;
const MONITOR_CONNECTIONS: usize = 64;
const OWNER_CONNECTIONS: usize = 64;
const BACKLOG: u32 = 1024;
