//! A blocking client for a running host.

use std::fmt::Display;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::task::JoinSet;

use crate::endpoint;

/// Which running host a command talks to. Flatten it into the command's arguments.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct HostArgs {
    /// The host's state folder, which holds its socket [default: ~/.local/state/weir]
    #[arg(long, global = true, value_name = "DIR", env = "WEIR_STATE_DIR")]
    #[arg(help_heading = "Which host")]
    pub(crate) state_dir: Option<PathBuf>,
    /// Reach the host at HOST:PORT[/PREFIX] instead of through its socket
    #[arg(long, global = true, value_name = "ADDR", env = "WEIR_ADDRESS", alias = "listen")]
    #[arg(help_heading = "Which host")]
    pub(crate) address: Option<String>,
    /// A file with the bearer token for --address [default: the value of WEIR_TOKEN]
    #[arg(long, global = true, value_name = "FILE", env = "WEIR_TOKEN_FILE")]
    #[arg(help_heading = "Which host")]
    pub(crate) token_file: Option<PathBuf>,
}

impl HostArgs {
    /// The state folder that was given, or else the one where a host most likely runs.
    pub(crate) fn state_dir(&self) -> PathBuf {
        self.state_dir.clone().unwrap_or_else(endpoint::likely_state_dir)
    }

    /// A client for that host. Nothing is sent yet.
    pub(crate) fn client(&self) -> anyhow::Result<Client> {
        let Some(address) = &self.address else { return Ok(Client::StateDir(self.state_dir())) };
        ensure!(
            !address.starts_with("https://"),
            "commands speak no TLS: run this one beside the host, or give a plain HTTP address"
        );
        let whole = address.trim_start_matches("http://").trim_end_matches('/');
        let (address, prefix) = whole.split_at(whole.find('/').unwrap_or(whole.len()));
        let token = endpoint::token(self.token_file.as_deref())?;
        Ok(Client::Address { address: address.to_owned(), prefix: prefix.to_owned(), token })
    }
}

/// Sends one request per connection. Its calls block, so async code must not make them.
pub(crate) enum Client {
    StateDir(PathBuf),
    /// `prefix` is the path under which a reverse proxy serves the host, or empty.
    Address {
        address: String,
        prefix: String,
        token: Option<String>,
    },
}

impl Client {
    const TIMEOUT: Duration = Duration::from_secs(60);
    const MAX_REPLY_BYTES: usize = 64 << 20;

    pub(crate) fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(Method::GET, path, Vec::new())
    }

    pub(crate) fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(Method::POST, path, serde_json::to_vec(body)?)
    }

    pub(crate) fn delete<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> anyhow::Result<T> {
        self.call(Method::DELETE, path, serde_json::to_vec(body)?)
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> anyhow::Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let sending = self.send(method, path, body);
        let answer = runtime.block_on(async { tokio::time::timeout(Self::TIMEOUT, sending).await });
        let (status, reply) =
            answer.map_err(|_| anyhow!("the host has not answered in {:?}", Self::TIMEOUT))??;
        if !status.is_success() {
            bail!("{}", refusal(&reply).as_deref().unwrap_or(status.as_str()));
        }
        serde_json::from_slice(&reply)
            .with_context(|| format!("the answer to `{path}` is not from this version of Weir"))
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> anyhow::Result<(StatusCode, Bytes)> {
        let mut request =
            Request::builder().method(method).header(CONTENT_TYPE, "application/json");
        match self {
            Self::StateDir(dir) => {
                let request = request.uri(path).header(HOST, "localhost").body(body.into())?;
                exchange(connect_locally(dir)?, request, Self::MAX_REPLY_BYTES).await
            }
            Self::Address { address, prefix, token } => {
                request = request.uri(format!("{prefix}{path}"));
                let stream = TcpStream::connect(address).await.map_err(|e| no_host(address, &e))?;
                if let Some(token) = token {
                    request = request.header(AUTHORIZATION, format!("Bearer {token}"));
                }
                let request = request.header(HOST, address).body(body.into())?;
                exchange(stream, request, Self::MAX_REPLY_BYTES).await
            }
        }
    }
}

fn connect_locally(state_dir: &Path) -> anyhow::Result<UnixStream> {
    let file = endpoint::socket_file(state_dir);
    let stream = net::UnixStream::connect(&file).or_else(|cause| {
        let fallbacks = endpoint::fallback_sockets(state_dir);
        let stream = fallbacks.iter().find_map(|name| net::UnixStream::connect_addr(name).ok());
        stream.ok_or_else(|| no_host(file.display(), &cause))
    })?;
    stream.set_nonblocking(true)?;
    let stream = UnixStream::from_std(stream)?;
    let uid = stream.peer_cred()?.uid();
    ensure!(
        stream.peer_addr()?.as_pathname().is_some()
            || endpoint::is_owner(uid)
            || state_dir.metadata().is_ok_and(|dir| dir.uid() == uid),
        "the host for `{}` runs as user {uid}, who does not own that folder: run this command as \
         that user",
        state_dir.display()
    );
    Ok(stream)
}

fn no_host(place: impl Display, cause: &io::Error) -> anyhow::Error {
    let service = endpoint::SERVICE_STATE_DIR;
    let service_socket = endpoint::socket_file(service.as_ref());
    let fix = match cause.kind() {
        io::ErrorKind::PermissionDenied => "run this as the host's user, or as root",
        // A user who has once run a host by hand is not sent to the service unasked.
        _ if endpoint::within_a_second(move || service_socket.metadata()).is_ok()
            && !place.to_string().starts_with(service) =>
        {
            &format!("for this machine's service, add `--state-dir {service}`")
        }
        _ => "start one with `weir run`, or say where it is with `--state-dir` or `--address`",
    };
    anyhow!("no host answers at `{place}` ({cause}): {fix}")
}

/// The message of an error that a host has sent.
pub(crate) fn refusal(body: &[u8]) -> Option<String> {
    Some(serde_json::from_slice::<Value>(body).ok()?.get("message")?.as_str()?.to_owned())
}

pub(crate) async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Full<Bytes>>,
    max_reply_bytes: usize,
) -> anyhow::Result<(StatusCode, Bytes)> {
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // The set ends the connection's task also when this future is dropped at a timeout.
    let mut tasks = JoinSet::new();
    tasks.spawn(connection);
    let reply = sender.send_request(request).await.context("the host gave no answer")?;
    let status = reply.status();
    let body = Limited::new(reply.into_body(), max_reply_bytes).collect().await;
    Ok((
        status,
        body.map_err(|cause| anyhow!("the host's answer was cut off: {cause}"))?.to_bytes(),
    ))
}
