//! Members that fail, and clients that misbehave. The others are served throughout.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use super::clients::{Bare, Kazoo, Request};
use super::{BAD_ARGUMENTS, proxy_to, through};
use crate::support::zookeeper::Ensemble;
use crate::support::{TIMEOUT, Weir, has_alert, wait_for, wait_until};

fn route(weir: &Weir) -> Value {
    weir.status()["proxy"]["routes"][0].take()
}

/// The heap and stacks that are resident.
fn memory(weir: &Weir) -> u64 {
    weir.process().memory("RssAnon").unwrap()
}

#[track_caller]
fn assert_closed(mut socket: &TcpStream) {
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    let ended = socket.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(0) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
}

#[test]
fn a_session_moves_to_another_route_when_its_member_dies() {
    let Some(mut zookeeper) = Ensemble::builder().members(3).start() else { return };
    let leader = zookeeper.leader();
    let members = [0, 1, 2].map(|n| zookeeper.member_address((leader + n) % 3).to_string());
    let weir = proxy_to(members.join(",")).start();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    kazoo.run(json!(["create", "/lock", 0, "ephemeral"]));
    let session = kazoo.run(json!(["session"]));
    assert_eq!(route(&weir)["connections"], 1);

    zookeeper.kill(leader);
    wait_until("the client to be back", || {
        let states = kazoo.run(json!(["states"]));
        states.as_array().unwrap().ends_with(&["SUSPENDED", "CONNECTED"].map(Value::from))
    });
    assert_eq!(kazoo.run(json!(["session"])), session);
    let results = kazoo.pipeline([2_000_000, 3].map(|size| json!(["set", "/lock", size])));
    assert!(results[0] == BAD_ARGUMENTS && results[1]["ephemeral"] == true, "{results:?}");
    assert_eq!(route(&weir)["connections"], 0);
}

#[test]
fn it_starts_before_its_member_and_outlasts_a_pause() {
    let Some(mut zookeeper) = Ensemble::start() else { return };
    zookeeper.kill(0);
    let weir = proxy_to(zookeeper.address()).start();
    assert!(Bare::connect(through(&weir)).is_err());
    weir.wait_for_alert("Connection refused");

    zookeeper.restart(0);
    let mut client = Bare::connect(through(&weir)).unwrap();
    assert!(!has_alert(&weir.status(), "Connection refused"));

    zookeeper.pause();
    let requests = [Request::create("/a", 1), Request::set("/a", 2_000_000), Request::get("/a")];
    client.socket().write_all(&requests.map(|request| request.frame()).concat()).unwrap();
    weir.wait_for_status("the refusal", |status| status["proxy"]["writes"]["refused"] == 1);
    client.socket().set_nonblocking(true).unwrap();
    assert!(client.socket().peek(&mut [0]).is_err(), "the error must wait for its turn");
    client.socket().set_nonblocking(false).unwrap();
    zookeeper.resume();
    assert_eq!([(); 3].map(|()| client.receive().unwrap().code), [0, BAD_ARGUMENTS, 0]);
}

#[test]
fn oversized_and_slow_clients_take_little_memory_and_stall_nobody() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let [mut good, mut huge, mut not_reading, stalled] =
        [(); 4].map(|()| Bare::connect(through(&weir)).unwrap());
    good.call(&Request::create("/a", 500_000)).unwrap();
    let mut is_served = || assert_eq!(good.call(&Request::children("/")).unwrap().code, 0);
    let before = memory(&weir);

    stalled.socket().write_all(&Request::set("/a", 1_000_000).frame()[..999_999]).unwrap();
    not_reading.socket().write_all(&Request::get("/a").frame().repeat(200)).unwrap();
    let mut peak = 0;
    let refusal = huge.set_huge("/a", 100_000_000, || {
        is_served();
        peak = peak.max(memory(&weir));
    });
    assert_eq!(refusal.unwrap().code, BAD_ARGUMENTS);
    assert_eq!(huge.call(&Request::get("/a")).unwrap().length, 500_088);
    assert!(peak.saturating_sub(before) < 10 << 20, "from {before} to {peak} bytes");

    for _ in 0..200 {
        assert_eq!(not_reading.receive().unwrap().length, 500_088);
    }
    drop((huge, not_reading, stalled));
    wait_until("their connections to go", || route(&weir)["connections"] == 1);
    assert_eq!(good.call(&Request::get("/a")).unwrap().length, 500_088, "half a write was sent");
}

#[test]
fn a_client_that_sends_before_it_reads_is_not_stuck_behind_a_count() {
    let Some(zookeeper) = Ensemble::start() else { return };
    Bare::connect(zookeeper.address()).unwrap().call(&Request::create("/a", 700_000)).unwrap();
    for (mode, path) in [("enforce", "/e"), ("observe", "/o")] {
        let weir = proxy_to(zookeeper.address())
            .set("weir.proxy.mode", mode)
            .set("weir.proxy.max-ephemeral-bytes", 10)
            .start();
        let mut client = Bare::connect(through(&weir)).unwrap();
        // It fails, which leaves the proxy unsure at the next one.
        assert_eq!(client.call(&Request::ephemeral("/a")).unwrap().code, -110);

        let pipeline = [
            Request::get("/a").frame().repeat(60),
            Request::ephemeral(path).frame(),
            Request::set("/a", 700_000).frame().repeat(30),
        ];
        client.socket().set_write_timeout(Some(TIMEOUT)).unwrap();
        client.socket().write_all(&pipeline.concat()).unwrap();
        for _ in 0..91 {
            assert_eq!(client.receive().unwrap().code, 0, "in `{mode}`");
        }
    }
}

#[test]
fn idle_malformed_and_surplus_connections_are_closed() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let address = through(&weir);
    let mut good = Bare::connect(&address).unwrap();
    let set = |pair: &str| weir.cli(["config", "set", "--local", pair]).success();

    for garbage in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0xff; 64], &[0x7f, 0xff, 0xff, 0xff]] {
        let mut socket = TcpStream::connect(&address).unwrap();
        socket.write_all(garbage).unwrap();
        assert_closed(&socket);
    }
    for garbage in [&[0xff; 64][..], &[0, 0, 0, 1, 9]] {
        let session = Bare::connect(&address).unwrap();
        session.socket().write_all(garbage).unwrap();
        assert_closed(session.socket());
    }

    set("weir.proxy.connect-timeout=100ms");
    let (idle, mut stalled) =
        (TcpStream::connect(&address).unwrap(), TcpStream::connect(&address).unwrap());
    stalled.write_all(&[0, 0, 0, 45, 0]).unwrap();
    assert_closed(&idle);
    assert_closed(&stalled);
    set("weir.proxy.connect-timeout=60s");

    set("weir.proxy.max-connections=1");
    assert_closed(&TcpStream::connect(&address).unwrap());
    let dropped =
        json!({"malformed": 3, "silent": 2, "over_limit": 1, "unreachable": 0, "stalled": 0});
    wait_until("each to be counted", || route(&weir)["dropped"] == dropped);
    assert_eq!(good.call(&Request::get("/")).unwrap().code, 0);
}

#[test]
fn clients_are_served_while_and_after_descriptors_run_out() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).set("weir.proxy.connect-timeout", "5m").start();
    let address = through(&weir);
    let mut good = Bare::connect(&address).unwrap();
    let allow = |descriptors| {
        let limit = Rlimit { current: Some(descriptors), maximum: Some(128) };
        prlimit(Pid::from_raw(weir.pid().cast_signed()), Resource::Nofile, limit).unwrap();
    };

    allow(128);
    let crowd: Vec<_> = (0..200).map(|_| TcpStream::connect(&address).unwrap()).collect();
    assert_closed(&crowd[199]);
    weir.wait_for_alert("of 32 connections: raise `ulimit -n`");
    drop(crowd);

    allow(3);
    let _waiting = TcpStream::connect(&address).unwrap();
    weir.wait_for_log("the proxy cannot accept");
    assert_eq!(good.call(&Request::create("/a", 2_000_000)).unwrap().code, BAD_ARGUMENTS);

    allow(128);
    wait_until("a new client to be served", || Bare::connect(&address).is_ok());
}

#[test]
fn the_limit_on_connections_from_one_address_is_named_when_it_bites() {
    let Some(zookeeper) = Ensemble::builder().config("maxClientCnxns=3").start() else { return };
    let weir = proxy_to(zookeeper.address()).set("weir.proxy.connect-timeout", "5m").start();
    let address = through(&weir);
    let _idle = [(); 10].map(|()| TcpStream::connect(&address).unwrap());
    let _served = [(); 3].map(|()| wait_for("a session", || Bare::connect(&address).ok()));

    assert!(Bare::connect(&address).is_err());
    weir.wait_for_alert("maxClientCnxns");
}
