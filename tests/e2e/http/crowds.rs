//! Slow, idle, oversized and malformed connections: quick refusals, and the others are served.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::{connect, exchange, rest_of};
use crate::support::{Weir, wait_until};

const POST: &str = "POST /v1/write HTTP/1.1\r\nHost: localhost\r\n";

#[track_caller]
fn assert_serves(weir: &Weir) {
    assert_eq!(weir.http().verdict("replication")["verdict"], "allow");
}

fn descriptors(weir: &Weir) -> u64 {
    std::fs::read_dir(format!("/proc/{}/fd", weir.pid())).unwrap().count() as u64
}

fn limit_descriptors(weir: &Weir, limit: u64) {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let pid = Pid::from_raw(weir.pid().cast_signed());
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(limit), maximum }).unwrap();
}

#[test]
fn malformed_and_oversized_requests_are_refused() {
    let weir = Weir::new().start();
    let chunked = format!("{POST}Transfer-Encoding: chunked\r\n\r\n");
    let kilobyte = format!("400\r\n{}\r\n", " ".repeat(1024));
    let nested = format!(r#"{{"class": {}"#, "[".repeat(50_000));
    for (request, status) in [
        ("\x16\x03\x01 not HTTP\r\n\r\n".to_owned(), 400),
        (format!("{POST}Content-Length: -1\r\n\r\n"), 400),
        (format!("{POST}Content-Length: 2\r\nContent-Length: 3\r\n\r\n{{}}"), 400),
        (format!("{POST}Content-Length: 50\r\n\r\n{{"), 400),
        (format!("{POST}Content-Length: {}\r\n\r\n{nested}", nested.len()), 400),
        (format!("{chunked}zz\r\n"), 400),
        (format!("{POST}Padding: {}\r\n\r\n", "x".repeat(100_000)), 431),
        (format!("{POST}Content-Length: 99999999999\r\n\r\n"), 413),
        (format!("{chunked}{}0\r\n\r\n", kilobyte.repeat(65)), 413),
    ] {
        let reply = exchange(&weir, request.as_bytes());
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{request:.200} got {reply}");
        assert_serves(&weir);
    }
}

#[test]
fn a_huge_body_is_refused_and_never_held() {
    let weir = Weir::new().start();
    assert_serves(&weir);
    let peak_memory = || weir.process().memory("VmHWM").unwrap();
    let before = peak_memory();
    let mut stream = connect(&weir);
    write!(stream, "{POST}Transfer-Encoding: chunked\r\n\r\n").unwrap();
    let megabyte = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    let mut status = [0; 12];
    stream.write_all(megabyte.as_bytes()).unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    let _ = (0..100).try_for_each(|_| stream.write_all(megabyte.as_bytes()));
    assert!(peak_memory() < before + (32 << 20));
}

#[test]
fn large_bodies_share_one_budget_and_small_ones_need_none() {
    let weir = Weir::new().start();
    let most = " ".repeat(8_000_000);
    let start_sending = |_| {
        let mut stream = connect(&weir);
        let _ = write!(stream, "POST /v1/commit HTTP/1.1\r\nContent-Length: 8000001\r\n\r\n{most}");
        stream
    };
    let senders: Vec<_> = (0..12).map(start_sending).collect();
    assert_serves(&weir);
    let replies = senders.into_iter().map(|stream| {
        let _ = stream.shutdown(std::net::Shutdown::Write);
        rest_of(stream)
    });
    assert!(replies.filter(|reply| reply.contains("too many large bodies")).count() > 0);

    let commit = format!(r#"{{"target": "kraft", "items": [{{}}]{most}}}"#);
    for _ in 0..10 {
        assert_eq!(weir.post("/v1/commit", &commit).ok()["verdict"], "allow");
    }
}

#[test]
fn silent_and_slow_callers_are_hung_up_on() {
    let weir = Weir::new().start();
    let mut kept = connect(&weir);
    write!(kept, "GET /healthz HTTP/1.1\r\n\r\n").unwrap();
    let [silent, mut slow_head, mut slow_body] = [(); 3].map(|()| connect(&weir));
    write!(slow_head, "{POST}").unwrap();
    write!(slow_body, "{POST}Content-Length: 20\r\n\r\n{{").unwrap();
    assert_serves(&weir);

    assert_eq!([rest_of(silent), rest_of(slow_head)], ["", ""]);
    assert!(rest_of(slow_body).starts_with("HTTP/1.1 408"));
    write!(kept, "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n").unwrap();
    assert_eq!(rest_of(kept).matches("HTTP/1.1 200").count(), 2);
}

#[test]
fn a_crowd_of_idle_connections_makes_room_for_a_caller() {
    let weir = Weir::new().args(["--max-connections", "16"]).start();
    let before = descriptors(&weir);
    let crowd: Vec<_> = (0..100).map(|_| connect(&weir)).collect();
    assert_serves(&weir);
    weir.cli(["status"]).success();
    wait_until("the surplus to be closed", || descriptors(&weir) <= before + 16);
    weir.wait_for_log("every connection is in use");
    drop(crowd);
    wait_until("the rest to be closed", || descriptors(&weir) <= before);
}

#[test]
fn without_descriptors_idle_connections_make_room() {
    let weir = Weir::new().start();
    limit_descriptors(&weir, descriptors(&weir) + 8);
    let _crowd: Vec<TcpStream> = (0..50).map(|_| connect(&weir)).collect();
    assert_serves(&weir);
    weir.wait_for_log("no file descriptor is left");
}

#[test]
fn without_descriptors_and_with_all_at_work_a_newcomer_is_told_to_come_back() {
    let weir = Weir::new().start();
    let limit = descriptors(&weir) + 2;
    limit_descriptors(&weir, limit);
    let mut at_work = Vec::new();
    wait_until("a refusal", || {
        let (mut stream, mut status) = (connect(&weir), [0; 12]);
        let _ = stream.write_all(b"GET /healthz HTTP/1.1\r\n\r\n");
        let _ = stream.read_exact(&mut status);
        at_work.push(stream);
        &status == b"HTTP/1.1 503"
    });
    limit_descriptors(&weir, limit + 100);
    assert_serves(&weir);
}
