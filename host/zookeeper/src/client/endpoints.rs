//! The addresses at which to try an ensemble's members.
//!
//! One name often stands for several members. `zookeeper-client` stops at the first address that
//! accepts a connection, and a member that is out of quorum does. So each address is listed as a
//! member of its own, which the client tries in shuffled order. The name stays in the list too: it
//! is looked up at each try, so a session can follow members that have moved.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

/// Looks up each name in `host:port,host:port`. It blocks.
pub(super) fn resolve(members: &str) -> String {
    expand(members, |member| member.to_socket_addrs().map(Iterator::collect))
}

fn expand(members: &str, look_up: impl Fn(&str) -> io::Result<Vec<SocketAddr>>) -> String {
    let mut endpoints = Vec::new();
    for member in members.split(',') {
        endpoints.push(member.to_owned());
        let with_port = || look_up(&format!("{member}:{DEFAULT_PORT}"));
        let addresses = look_up(member).or_else(|_| with_port()).unwrap_or_default();
        if addresses.len() > 1 {
            endpoints.extend(addresses.iter().map(SocketAddr::to_string));
        }
    }
    endpoints.join(",")
}

const DEFAULT_PORT: u16 = 2181;

#[test]
fn each_address_of_a_name_with_several_is_a_member() {
    let look_up = |member: &str| match member {
        "all:2181" => Ok(["10.0.0.1:2181", "[::1]:2181"].map(|it| it.parse().unwrap()).into()),
        "one:1" => Ok(vec!["10.0.0.3:1".parse().unwrap()]),
        _ => Err(io::Error::other("unknown")),
    };
    assert_eq!(expand("one:1,all,gone:1", look_up), "one:1,all,10.0.0.1:2181,[::1]:2181,gone:1");
}
