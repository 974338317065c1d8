//! Other projects' `jute.maxbuffer` outages, at the sizes that were reported.

use rustix::process::Signal;
use serde_json::json;

use super::clients::{Bare, Kazoo, Request};
use super::{
    BAD_ARGUMENTS, DEFAULT_LIMIT, MAX_REPLY, MAX_REQUEST, assert_says, finding, proxy_to, through,
};
use crate::support::wait_until;
use crate::support::zookeeper::Ensemble;

#[test]
fn pinots_oversized_write_fails_alone_and_the_limit_is_the_servers_to_the_byte() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    kazoo.run(json!(["create", "/t", 0]));

    let results = kazoo.pipeline([10, 1_100_000, 20].map(|size| json!(["set", "/t", size])));
    assert_eq!([&results[0]["version"], &results[1], &results[2]["version"]], [1, -8, 2]);

    let multi = json!(["multi", ["check", "/t", 2], ["set", "/t", 1_100_000], ["delete", "/t"]]);
    assert_eq!(kazoo.run(multi), json!([0, -8, -2]));

    let most = DEFAULT_LIMIT - 20 - "/t".len();
    assert_eq!(kazoo.run(json!(["set", "/t", most]))["bytes"], most);
    assert_says(&finding(&weir, "unreadable"), &["`/t`", "default is assumed"]);
    assert_eq!(kazoo.run(json!(["set", "/t", most + 1])), BAD_ARGUMENTS);
    kazoo.assert_never_disconnected();
    let mut direct = Bare::connect(zookeeper.address()).unwrap();
    assert!(direct.call(&Request::set("/t", most + 1)).is_err(), "the server would have taken it");
}

#[test]
fn a_request_of_any_kind_that_is_over_the_limit_is_reported_and_where_safe_refused() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let mut client = Bare::connect(through(&weir)).unwrap();
    client.call(&Request::create("/t", 0)).unwrap();

    assert_eq!(client.call(&Request::set_acl("/t", 50_000)).unwrap().code, BAD_ARGUMENTS);
    assert_says(&finding(&weir, "request_size"), &["setACL", "`/t`", "1150022 bytes"]);
    let long_path = format!("/{}", "p".repeat(DEFAULT_LIMIT));
    assert_eq!(client.call(&Request::get(&long_path)).unwrap().code, BAD_ARGUMENTS);
    assert_says(&finding(&weir, "request_size"), &["getData", "`/ppp"]);
    assert_eq!(client.call(&Request::set_acl("/t", 45_589)).unwrap().code, 0, "the most that fit");

    let paths: Vec<_> = (0..20_000).map(|n| format!("/{n:0>60}")).collect();
    assert!(client.call(&Request::set_watches(&paths)).is_err());
    let watches = finding(&weir, "request_size");
    assert_says(&watches, &["setWatches", "will close the connection"]);
    assert_eq!(watches["outcome"], "warned");

    weir.cli(["config", "set", "weir.proxy.mode=observe"]).success();
    let mut client = Bare::connect(through(&weir)).unwrap();
    assert!(client.call(&Request::set_acl("/t", 50_000)).is_err());
    assert_eq!(finding(&weir, "request_size")["outcome"], "would_refuse");
}

#[test]
fn solrs_config_file_passes_once_both_limits_allow_it() {
    let Some(zookeeper) = Ensemble::builder().max_buffer(4 << 20).start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    let upload = json!(["create", format!("/{}", "s".repeat(29)), 1_048_576]);

    assert_eq!(kazoo.run(upload.clone()), BAD_ARGUMENTS);
    assert_says(&finding(&weir, "request_size"), &["1048653", "78 over"]);

    let limits = [format!("{MAX_REQUEST}=4mb"), format!("{MAX_REPLY}=1048663")];
    weir.cli(["config", "set", &limits[0], &limits[1]]).success();
    assert_eq!(kazoo.run(upload.clone()), BAD_ARGUMENTS);

    weir.cli(["config", "set", &format!("{MAX_REPLY}=1048664")]).success();
    assert_eq!(kazoo.run(upload.clone()), upload[1]);
    kazoo.assert_never_disconnected();
}

#[test]
fn druids_reply_is_blamed_on_the_readers_limit_and_not_the_servers() {
    let Some(zookeeper) = Ensemble::builder().max_buffer(173_159_500).start() else { return };
    let mut direct = Bare::connect(zookeeper.address()).unwrap();
    assert_eq!(direct.call(&Request::create("/queue", 17_315_950 - 88)).unwrap().code, 0);

    let weir = proxy_to(zookeeper.address()).set(MAX_REQUEST, 173_159_500).start();
    let mut client = Bare::connect(through(&weir)).unwrap();
    assert_eq!(client.call(&Request::get("/queue")).unwrap().length, 17_315_950);

    weir.cli(["config", "set", &format!("{MAX_REPLY}={DEFAULT_LIMIT}")]).success();
    assert_eq!(client.call(&Request::get("/queue")).unwrap().code, BAD_ARGUMENTS);
    assert_says(&finding(&weir, "read_reply_size"), &["`/queue`", "17315950", MAX_REPLY]);
    // Fixed without going through the proxy, as `weir zk trim` does it.
    assert_eq!(direct.call(&Request::set("/queue", 1)).unwrap().code, 0);
    assert_eq!(client.call(&Request::get("/queue")).unwrap().length, 89);
    assert_eq!(finding(&weir, "read_reply_size")["standing"], false);
}

#[test]
fn kafkas_runaway_children_are_warned_of_before_anyone_lists_them() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address())
        .set(MAX_REPLY, 4_194_304)
        .set("weir.policy.metadata.growth-horizon", 0)
        .start();
    let mut client = Bare::connect(through(&weir)).unwrap();
    client.call(&Request::create("/c", 0)).unwrap();
    let add = |client: &mut Bare, children: std::ops::Range<u32>| {
        let creates: Vec<_> =
            children.map(|n| Request::create(&format!("/c/{n:024}"), 0)).collect();
        for batch in creates.chunks(2000) {
            client.call(&Request::multi(batch.to_vec())).unwrap();
        }
    };

    add(&mut client, 0..119_000);
    assert_eq!(weir.status()["proxy"]["findings"], json!([]));
    add(&mut client, 119_000..149_793);
    let warning = finding(&weir, "child_list");
    assert!(warning["path"] == "/c" && warning["bytes"] == 4_194_292, "{warning}");

    assert_eq!(client.call(&Request::children("/c")).unwrap().length, 4_194_292);
    add(&mut client, 149_793..149_794);
    assert_eq!(client.call(&Request::children("/c")).unwrap().code, BAD_ARGUMENTS);
    assert_eq!(client.call(&Request::get("/c")).unwrap().code, 0);
}

#[test]
fn a_session_is_stopped_short_of_a_close_that_would_overflow() {
    let Some(mut zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).set(MAX_REPLY, DEFAULT_LIMIT).start();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    let path = |n: usize| format!("/{n:099}");
    let create = |n| json!(["create", path(n), 0, "ephemeral"]);

    let batches = (0..210).map(|batch| {
        let creates = (batch * 100..).take(100).map(create);
        [json!("multi")].into_iter().chain(creates).collect()
    });
    let created = kazoo.pipeline(batches).iter().filter(|batch| batch[0].is_string()).count();
    assert_eq!(created, 100);
    let singles = kazoo.pipeline((10_000..10_100).map(create));
    let first_refused = singles.iter().position(|result| *result == BAD_ARGUMENTS);
    assert_eq!(first_refused, Some(DEFAULT_LIMIT / 104 - 10_000));
    assert_says(&finding(&weir, "ephemerals"), &["weir.proxy.max-ephemeral-bytes"]);
    kazoo.assert_never_disconnected();

    // The sum outlives the connection, and follows deletes that the proxy never saw.
    // A server that is still starting can take a handshake and neither answer nor hang up, so the
    // proxy is frozen until it serves.
    weir.signal(Signal::STOP);
    zookeeper.restart(0);
    weir.signal(Signal::CONT);
    wait_until("the session to be taken up", || {
        kazoo.run(json!(["states"])) == json!(["CONNECTED", "SUSPENDED", "CONNECTED"])
    });
    assert_eq!(kazoo.run(create(30_000)), BAD_ARGUMENTS);
    let Some(mut other) = Kazoo::connect(&zookeeper.address()) else { return };
    assert_eq!(other.run(json!(["delete", path(0)])), true);
    wait_until("room for one more", || kazoo.run(create(30_000)).is_string());

    kazoo.run(json!(["close"]));
    assert_eq!(other.run(json!(["children", "/"])), json!(["zookeeper"]));
}
