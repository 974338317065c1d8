//! Installing the proxy breaks nothing that works.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use serde_json::{Value, json};

use super::clients::{Bare, Kazoo, Request};
use super::{DEFAULT_LIMIT, MAX_REPLY, assert_says, finding, proxy_to, through};
use crate::support::zookeeper::Ensemble;
use crate::support::{Weir, wait_for};

fn random_operation(random: &mut fastrand::Rng, in_multi: bool) -> Value {
    let depth = random.usize(1..3);
    let path: String = (0..depth).map(|_| ["/a", "/b", "/ç"][random.usize(..3)]).collect();
    let size = match random.u8(..50) {
        0 => random.usize(60_000..200_000),
        1..5 => random.usize(..10_000),
        _ => random.usize(..40),
    };
    match random.u8(..if in_multi { 8 } else { 16 }) {
        0 | 1 => json!(["create", path, size]),
        2 => json!(["create", format!("{path}/e"), size, "ephemeral"]),
        3 => json!(["set", path, size]),
        4 => json!(["set", path, size, random.u8(..3)]),
        5 => json!(["delete", path]),
        6 => json!(["delete", format!("{path}/e")]),
        7 if in_multi => json!(["check", path, -1]),
        7 => json!(["create", "/queue/n-", size, "sequence"]),
        8 | 9 => json!(["get", path]),
        10 => json!(["children", path]),
        11 => json!(["watch", path]),
        12 => json!([(["sync", "acl"][random.usize(..2)]), path]),
        _ => {
            let parts = (0..random.u8(..4)).map(|_| random_operation(random, true));
            [json!("multi")].into_iter().chain(parts).collect()
        }
    }
}

/// Every result of a seeded mix, and then every watch event.
fn run_mix(address: &str) -> Option<(Vec<Value>, Value)> {
    let mut kazoo = Kazoo::connect(address)?;
    let mut random = fastrand::Rng::with_seed(2088);
    let mut results = kazoo.pipeline([json!(["create", "/queue", 0])]);
    for _ in 0..60 {
        let depth = random.usize(1..100);
        results.extend(kazoo.pipeline((0..depth).map(|_| random_operation(&mut random, false))));
    }
    // Events are handled in order, so this one is the last.
    kazoo.pipeline([json!(["watch", "/end"]), json!(["create", "/end", 0])]);
    let events = wait_for("the last event", || {
        Some(kazoo.run(json!(["events"]))).filter(|events| events.to_string().contains("/end"))
    });
    kazoo.assert_never_disconnected();
    Some((results, events))
}

#[test]
fn a_random_mix_gives_the_same_results_with_and_without_the_proxy() {
    let (Some(first), Some(second)) = (Ensemble::start(), Ensemble::start()) else { return };
    let weir = proxy_to(second.address()).set(MAX_REPLY, DEFAULT_LIMIT).start();
    let Some((direct, direct_events)) = run_mix(&first.address()) else { return };
    let Some((proxied, proxied_events)) = run_mix(&through(&weir)) else { return };

    for (position, (direct, proxied)) in direct.iter().zip(&proxied).enumerate() {
        assert_eq!(direct, proxied, "operation {position}");
    }
    assert_eq!(direct_events, proxied_events);
    let errors: BTreeSet<_> = direct.iter().filter_map(Value::as_i64).collect();
    assert_eq!(errors, [-111, -110, -103, -101].into(), "the mix causes too few kinds of error");
    assert!(direct_events.as_array().unwrap().len() > 20);
    assert!(weir.status()["proxy"]["writes"]["allowed"].as_u64().unwrap() > 1000);
}

#[test]
fn four_letter_words_pass_and_observing_refuses_nothing() {
    let Some(zookeeper) = Ensemble::builder().max_buffer(2 << 20).start() else { return };
    let weir = proxy_to(zookeeper.address()).set("weir.proxy.mode", "observe").start();

    for (word, half_close) in [("ruok", false), ("isro", false), ("ruok\n", true)] {
        let mut socket = TcpStream::connect(through(&weir)).unwrap();
        socket.write_all(word.as_bytes()).unwrap();
        if half_close {
            socket.shutdown(Shutdown::Write).unwrap();
        }
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        assert_eq!(Some(answer), zookeeper.ask(0, word.trim()));
    }

    let mut client = Bare::connect(through(&weir)).unwrap();
    assert_eq!(client.call(&Request::create("/fits", 1_500_000)).unwrap().code, 0);
    assert_eq!(client.call(&Request::get("/fits")).unwrap().length, 1_500_088);
    assert!(client.call(&Request::create("/too-large", 3 << 20)).is_err(), "the server hangs up");

    let report = finding(&weir, "request_size");
    assert_eq!(report["outcome"], "would_refuse");
    assert_says(&report, &["`/too-large`"]);
    let status = weir.status();
    assert_eq!(status["proxy"]["writes"]["would_refuse"], 2);
    assert!(status["proxy"]["writes"]["refused"] == 0 && status["refusals"] == json!([]));
    weir.wait_for_log("the proxy would refuse: the write to `/fits`");
}

#[test]
fn it_does_not_start_on_a_guess_or_without_its_port() {
    let mut unsure = Weir::new().set("weir.proxy.routes", "127.0.0.1:0=127.0.0.1:1");
    unsure.try_start().unwrap_err().fails_with("set `weir.zookeeper.max-request`");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let route = format!("{}=127.0.0.1:1", taken.local_addr().unwrap());
    let mut crowded = proxy_to("127.0.0.1:1").set("weir.proxy.routes", route);
    crowded.try_start().unwrap_err().fails_with("the proxy cannot listen on");
}
