//! A real S3 server, SeaweedFS, which all tests share. Each has a bucket, and a relay of its own.

mod relay;

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

pub use self::relay::{Fault, Relay};
use crate::process::ProcessGroup;
use crate::zookeeper::Port;
use crate::{Http, Weir, repository, tool, wait_until, weir_command};

pub const ACCESS_KEY: &str = "weir";
pub const SECRET_KEY: &str = "not-a-secret";

pub struct Bucket {
    name: String,
    /// The server's own file interface, through which a test sees the bucket without Weir's client.
    files: Http,
    pub relay: Relay,
}

struct Server {
    _process: ProcessGroup,
    _ports: [Port; 8],
    s3: SocketAddr,
    files: Http,
}

impl Bucket {
    pub fn new() -> Option<Self> {
        static SERVER: OnceLock<Server> = OnceLock::new();
        static BUCKETS: AtomicU32 = AtomicU32::new(0);
        let weed = tool("weed")?;
        let server = SERVER.get_or_init(|| Server::start(&weed));
        let name = format!("bucket-{}", BUCKETS.fetch_add(1, Ordering::Relaxed));
        let made = server.files.send("POST", &format!("/buckets/{name}/"), "").unwrap();
        assert_eq!(made.status, 201, "{}", made.text);
        Some(Self { name, files: server.files.clone(), relay: Relay::to(Some(server.s3)) })
    }

    pub fn url(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// The weir binary, with this bucket's endpoint.
    pub fn command(&self) -> Command {
        let mut command = weir_command();
        command.envs(environment(self.relay.address));
        command
    }

    pub fn host(&self, weir: Weir) -> Weir {
        environment(self.relay.address)
            .into_iter()
            .fold(weir, |it, (name, value)| it.env(name, value))
    }

    /// A host that gets its credentials from the relay.
    pub fn host_without_keys(&self, weir: Weir) -> Weir {
        let token_file = weir.path("container-token");
        fs::write(&token_file, "token").unwrap();
        self.host(weir)
            .wrapped_in(["env", "-u", "AWS_ACCESS_KEY_ID", "-u", "AWS_SECRET_ACCESS_KEY"])
            .env(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                format!("http://{}/credentials", self.relay.address),
            )
            .env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token_file)
    }

    pub fn put(&self, key: &str, bytes: &[u8]) {
        // For its first 15 s, the server has no volume for a new bucket.
        wait_until("an upload", || self.files.put_bytes(&self.route(key), bytes));
    }

    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.files.get_bytes(&self.route(key))
    }

    /// Deletes an object, or all below a prefix.
    pub fn delete(&self, key: &str) {
        assert_eq!(self.files.delete(&format!("{}?recursive=true", self.route(key))).status, 204);
    }

    /// Copies all that is below a local folder.
    pub fn upload(&self, folder: &Path, prefix: &str) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let key = format!("{prefix}/{}", entry.file_name().display());
            match entry.path() {
                folder if folder.is_dir() => self.upload(&folder, &key),
                file => self.put(&key, &fs::read(file).unwrap()),
            }
        }
    }

    /// What lies directly below a prefix.
    pub fn names(&self, prefix: &str) -> Vec<String> {
        let route = format!("{}/?limit=10000", self.route(prefix));
        let reply = self.files.header("Accept", "application/json").get(&route);
        let entries = reply.ok()["Entries"].take();
        let paths =
            entries.as_array().into_iter().flatten().map(|it| it["FullPath"].as_str().unwrap());
        paths.map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
    }

    fn route(&self, key: &str) -> String {
        format!("/buckets/{}/{key}", self.name)
    }
}

impl Server {
    fn start(weed: &Path) -> Self {
        // It outlives every test, so nothing can delete its folder but the next run.
        let dir = repository().join("target/s3");
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(&dir).unwrap();
        let credentials = json!({"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY});
        let actions = ["Admin", "Read", "Write", "List"];
        let users = json!({"identities": [{"name": "weir", "credentials": [credentials], "actions": actions}]});
        fs::write(dir.join("users.json"), users.to_string()).unwrap();

        let ports = [(); 8].map(|()| Port::claim());
        let mut command = Command::new(weed);
        command.args([
            "server",
            "-s3",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.port.iceberg=0",
        ]);
        command.args(["-master.telemetry=false", "-master.peers=none"]);
        command.args(["-master.volumeSizeLimitMB=4096", "-volume.max=500"]);
        command.args([
            format!("-dir={}", dir.display()),
            format!("-s3.config={}/users.json", dir.display()),
        ]);
        for (service, [http, grpc]) in
            ["s3", "filer", "master", "volume"].iter().zip(ports.as_chunks().0)
        {
            command.arg(format!("-{service}.port={}", http.number));
            command.arg(format!("-{service}.port.grpc={}", grpc.number));
        }
        let process = ProcessGroup::spawn(&command, File::create(dir.join("log")).unwrap());
        let (s3, files) = (ports[0].address(), Http::new(&ports[2].address().to_string()));
        wait_until("the S3 server, whose log is target/s3/log", || {
            Http::new(&s3.to_string()).send("GET", "/", "").is_ok()
                && files.send("PUT", "/ready", "yes").is_ok_and(|reply| reply.status == 201)
        });
        Self { _process: process, _ports: ports, s3, files }
    }
}

/// With all of these a client asks no other service for anything.
pub(crate) fn environment(endpoint: SocketAddr) -> [(&'static str, String); 6] {
    [
        ("AWS_METADATA_ENDPOINT", format!("http://{endpoint}")),
        ("AWS_ENDPOINT_URL", format!("http://{endpoint}")),
        ("AWS_REGION", "us-east-1".to_owned()),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY.to_owned()),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.to_owned()),
        ("NO_PROXY", "127.0.0.1".to_owned()),
    ]
}

/// An endpoint at which no bucket exists.
pub(crate) fn no_bucket_address() -> SocketAddr {
    static RELAY: OnceLock<Relay> = OnceLock::new();
    RELAY.get_or_init(|| Relay::to(None)).address
}
