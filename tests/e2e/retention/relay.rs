//! Stands between Weir and ZooKeeper, and can hold back a request for the table's node, so that a
//! test acts at an exact point of a trim.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::support::TIMEOUT;

pub(super) struct Relay {
    pub(super) address: String,
    next_hold: NextHold,
}

/// The opcode of the next request to hold, and where to report it.
type NextHold = Arc<Mutex<Option<(i32, Sender<Held>)>>>;

pub(super) const GET_DATA: i32 = 4;
pub(super) const SET_DATA: i32 = 5;

/// A request on its way to the server. Dropped, it never arrives, and its connection breaks.
pub(super) struct Held(Sender<()>);

/// A request that will be held.
pub(super) struct Expected(Receiver<Held>);

impl Relay {
    pub(super) fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let relay = Self { address, next_hold: NextHold::default() };
        let next_hold = Arc::clone(&relay.next_hold);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let next_hold = Arc::clone(&next_hold);
                thread::spawn(move || serve(&client, server, &next_hold));
            }
        });
        relay
    }

    pub(super) fn hold_next(&self, opcode: i32) -> Expected {
        let (report, expected) = channel();
        *self.next_hold.lock().unwrap() = Some((opcode, report));
        Expected(expected)
    }
}

impl Expected {
    pub(super) fn wait(self) -> Held {
        self.0.recv_timeout(TIMEOUT).expect("a request for the laketable")
    }
}

impl Held {
    pub(super) fn release(self) {
        self.0.send(()).unwrap();
    }
}

fn serve(client: &TcpStream, server: SocketAddr, next_hold: &NextHold) -> io::Result<()> {
    let server = &TcpStream::connect(server)?;
    [client, server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut { server }, &mut { client });
            client.shutdown(Shutdown::Both)
        });
        let _ = forward_requests(client, server, next_hold);
        server.shutdown(Shutdown::Both)
    })
}

fn forward_requests(
    mut client: &TcpStream,
    mut server: &TcpStream,
    next_hold: &NextHold,
) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        client.read_exact(&mut frame)?;
        let matched =
            next_hold.lock().unwrap().take_if(|(opcode, _)| is_for_table(&frame, *opcode));
        if let Some((_, report)) = matched {
            let (release, released) = channel();
            report.send(Held(release)).map_err(io::Error::other)?;
            released.recv().map_err(io::Error::other)?;
        }
        server.write_all(&[&length[..], &frame].concat())?;
    }
}

/// Such a request opens with an xid, the opcode, and a path behind its length.
fn is_for_table(frame: &[u8], opcode: i32) -> bool {
    let path = super::fluss::path(super::TABLE);
    frame.get(4..8) == Some(&opcode.to_be_bytes()) && frame[12..].starts_with(path.as_bytes())
}
