//! Stands between Weir and the S3 server, counts what passes, and plays the faults that the server
//! cannot be made to have. It also hands out credentials, as a container's agent does.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    #[default]
    None,
    /// So many more requests are told to slow down.
    Throttle(u32),
    /// No request is answered until the fault ends.
    Hang,
    ExpiredToken,
    /// Uploads whose request line has this text are refused.
    DenyPut(&'static str),
}

#[derive(Default)]
struct State {
    fault: Fault,
    /// The first line of each.
    requests: Vec<String>,
    reply_bytes: u64,
    credentials: String,
}

impl Relay {
    pub(super) fn to(server: Option<SocketAddr>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        let shared = Arc::clone(&relay.shared);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || serve(&client, server, &shared));
            }
        });
        relay
    }

    pub fn set(&self, fault: Fault) {
        self.shared.0.lock().unwrap().fault = fault;
        self.shared.1.notify_all();
    }

    /// What `/credentials` answers.
    pub fn hand_out(&self, credentials: impl ToString) {
        self.shared.0.lock().unwrap().credentials = credentials.to_string();
    }

    pub fn requests(&self) -> Vec<String> {
        self.shared.0.lock().unwrap().requests.clone()
    }

    pub fn reply_bytes(&self) -> u64 {
        self.shared.0.lock().unwrap().reply_bytes
    }
}

/// One request for each connection, so that the reply ends where the connection does.
fn serve(
    mut client: &TcpStream,
    server: Option<SocketAddr>,
    (state, changed): &(Mutex<State>, Condvar),
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let first_line = head.first().ok_or(io::ErrorKind::UnexpectedEof)?;

    let mut now = state.lock().unwrap();
    now.requests.push(first_line.clone());
    now = changed.wait_while(now, |state| state.fault == Fault::Hang).unwrap();
    let error = |status, code| Some((status, format!("<Error><Code>{code}</Code></Error>")));
    let own_reply = match now.fault {
        _ if first_line.starts_with("GET /credentials ") => Some((200, now.credentials.clone())),
        _ if server.is_none() => error(404, "NoSuchBucket"),
        Fault::Throttle(left @ 1..) => {
            now.fault = Fault::Throttle(left - 1);
            error(503, "SlowDown")
        }
        Fault::ExpiredToken => error(400, "ExpiredToken"),
        Fault::DenyPut(text) if first_line.starts_with("PUT") && first_line.contains(text) => {
            error(403, "AccessDenied")
        }
        _ => None,
    };
    drop(now);
    if let Some((status, body)) = own_reply {
        let length = body.len();
        return write!(
            client,
            "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        );
    }
    let mut server = TcpStream::connect(server.unwrap())?;
    server.write_all(
        &[head.join("\r\n").as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat(),
    )?;
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = server.read(&mut buffer)? {
        state.lock().unwrap().reply_bytes += count as u64;
        client.write_all(&buffer[..count])?;
    }
    Ok(())
}
