//! The ZooKeeper proxy, between real clients and real servers.

mod clients;
mod crowds;
mod faults;
mod field_cases;
mod incident;
mod security;
mod swaps;
mod transparency;

use std::fmt::Display;

use serde_json::Value;

use crate::support::Weir;

/// ZooKeeper's default `jute.maxbuffer`.
const DEFAULT_LIMIT: usize = 1_048_575;
const MAX_REQUEST: &str = "weir.zookeeper.max-request";
const MAX_REPLY: &str = "weir.zookeeper.max-reply";
const BAD_ARGUMENTS: i32 = -8;

/// A host that is only a proxy, with a route to each member of the connect string.
pub(crate) fn proxy_to(members: impl Display) -> Weir {
    let members = members.to_string();
    let routes: Vec<_> = members.split(',').map(|member| format!("127.0.0.1:0={member}")).collect();
    Weir::new()
        .config(&format!("{MAX_REQUEST}: {DEFAULT_LIMIT}"))
        .set("weir.proxy.routes", routes.join(","))
        .set("weir.zookeeper.address", "none")
}

/// The connect string that leads through the proxy.
pub(crate) fn through(weir: &Weir) -> String {
    let status = weir.status();
    let routes = status["proxy"]["routes"].as_array().unwrap();
    routes.iter().map(|route| route["listen"].as_str().unwrap()).collect::<Vec<_>>().join(",")
}

/// The latest finding for this reason.
#[track_caller]
fn finding(weir: &Weir, reason: &str) -> Value {
    let proxy = weir.status()["proxy"].take();
    let found = proxy["findings"].as_array().unwrap().iter().find(|f| f["reason"] == reason);
    found.unwrap_or_else(|| panic!("no `{reason}` in {proxy:#}")).clone()
}

#[track_caller]
fn assert_says(finding: &Value, words: &[&str]) {
    let message = finding["message"].as_str().unwrap();
    for word in words {
        assert!(message.contains(word), "no `{word}` in: {message}");
    }
}
