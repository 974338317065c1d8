//! Many ZooKeeper clients at once.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::SetOnDrop;
use super::bare::{Bare, Request};

/// Has each client write `path` again and again, while `scenario` runs.
pub fn writing<T>(address: &str, path: &str, clients: usize, scenario: impl FnOnce() -> T) -> T {
    let (done, write) = (&AtomicBool::new(false), &Request::set(path, 100));
    let clients = Vec::from_iter((0..clients).map(|_| Bare::connect(address).unwrap()));
    std::thread::scope(|scope| {
        for mut client in clients {
            scope.spawn(move || {
                for _ in (0..100_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    assert_eq!(client.call(write).unwrap().code, 0);
                }
            });
        }
        let _stop = SetOnDrop(done);
        scenario()
    })
}

/// Clients that have each sent as much of a 1 MB write to `path` as is taken, but not its last byte.
pub fn partway_through_a_write(address: &str, path: &str, clients: usize) -> Vec<Bare> {
    let frame = Request::set(path, 1_000_000).frame();
    let start = |_| {
        let client = Bare::connect(address).unwrap();
        client.socket().set_write_timeout(Some(Duration::from_millis(1))).unwrap();
        let _ = client.socket().write_all(&frame[..frame.len() - 1]);
        client
    };
    (0..clients).map(start).collect()
}
