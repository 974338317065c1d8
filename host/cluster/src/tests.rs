use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use weir_base::settings::{Edit, Overrides};
use weir_fluss::catalog::Fluss;
use weir_zookeeper::client::{Node, Reading, Stat, Tree};

use crate::servers::Claims;
use crate::tree::{PageTree, WeirTree};
use crate::znodes::{self, Registration};

fn tree_of<T: Tree>(znodes: &[(&str, &str)]) -> T {
    let mut tree = T::default();
    for (&(path, data), created_zxid) in znodes.iter().zip(1..) {
        let stat = Stat { created_zxid, ..Stat::default() };
        tree.apply(path, Reading::Present(Node { data: data.into(), stat }));
    }
    tree
}

fn hosts() -> WeirTree {
    tree_of(&[
        ("hosts/e", r#"{"version":1,"hostname":"old","server_id":"1","memory_bytes":5}"#),
        ("hosts/d", r#"{"version":1,"hostname":"new","server_id":"1","memory_bytes":10}"#),
        ("hosts/c", r#"{"version":2,"server_id":"2","memory_bytes":20,"disk_locked":true,"x":1}"#),
        ("hosts/b", r#"{"version":1,"server_id":"3","memory_bytes":30}"#),
        ("hosts/a", r#"{"version":1,"hostname":"coordinator","memory_bytes":99}"#),
        ("hosts/f", "?"),
    ])
}

fn servers_beside(fluss: &Fluss) -> serde_json::Value {
    let servers = Claims::of(hosts().hosts.values()).servers(fluss).into_iter();
    servers.map(|s| json!([s.id, s.memory_bytes, s.disk_locked, s.temporarily_offline])).collect()
}

#[test]
fn only_a_host_with_an_id_is_a_server_and_a_duplicate_counts_once() {
    let servers = json!([["1", 10, false, false], ["2", 20, true, false], ["3", 30, false, false]]);
    assert_eq!(servers_beside(&Fluss::default()), servers);
    let hosts = hosts();
    let duplicates: Vec<_> = Claims::of(hosts.hosts.values()).duplicates().collect();
    assert_eq!(duplicates, [("1", vec!["old", "new"])]);
    assert_eq!(hosts.unreadable.keys().collect::<Vec<_>>(), ["hosts/f"]);
}

#[test]
fn fluss_says_who_is_live_and_weir_fills_in_what_it_leaves_out() {
    let fluss = tree_of(&[
        ("tabletservers/ids", ""),
        ("tabletservers/ids/1", r#"{"version":3}"#),
        ("tabletservers/ids/2", r#"{"version":4,"memory_bytes":7}"#),
        ("tabletservers/ids/4", r#"{"version":3}"#),
        ("tabletservers/ids/5", r#"{"version":4,"memory_bytes":7}"#),
        ("tabletservers/server_tags", r#"{"version":1,"server_tags":{"4":1,"5":0}}"#),
    ]);
    let servers = json!([["1", 10, false, false], ["2", 7, true, false], ["4", null, false, true]]);
    assert_eq!(servers_beside(&fluss), servers);
}

#[test]
fn a_lock_counts_for_leaders_while_its_server_is_live_whatever_its_tag() {
    let hosts: WeirTree = tree_of(&[
        ("hosts/a", r#"{"version":1,"server_id":"1","disk_locked":true,"stores_data":true}"#),
        ("hosts/coordinator", r#"{"version":1,"server_id":"1"}"#),
        ("hosts/b", r#"{"version":1,"server_id":"2","class_locks":{"bulk":true}}"#),
        ("hosts/other", r#"{"version":1,"server_id":"2","stores_data":false}"#),
        ("hosts/c", r#"{"version":1,"server_id":"3","class_locks":{"bulk":false}}"#),
        ("hosts/d", r#"{"version":1,"server_id":"4","disk_locked":true}"#),
    ]);
    let fluss = tree_of(&[
        ("tabletservers/ids", ""),
        ("tabletservers/ids/1", r#"{"version":3}"#),
        ("tabletservers/ids/2", r#"{"version":3}"#),
        ("tabletservers/ids/3", r#"{"version":3}"#),
        ("tabletservers/server_tags", r#"{"version":1,"server_tags":{"1":0}}"#),
    ]);
    let locks = Claims::of(hosts.hosts.values()).locks(&fluss);
    let locks: Vec<_> = locks.iter().map(|lock| (&*lock.server_id, lock.client)).collect();
    assert_eq!(locks, [("1", true), ("2", false)]);
}

#[test]
fn a_ledger_page_that_cannot_be_read_is_a_fault_until_it_is_fixed() {
    for (data, fix) in [(r#"{"version":2,"reservations":{}}"#, "upgrade"), ("{", "delete")] {
        let mut tree: PageTree = tree_of(&[("0a", data)]);
        assert!(tree.fault("/ledger").unwrap().contains(fix));
        tree.apply("0a", Reading::Absent);
        assert_eq!(tree.fault("/ledger"), None);
    }
}

#[test]
fn a_page_has_one_spelling() {
    let numbers = ["0a", "0A", "a", "+a", "100"].map(znodes::page_number);
    assert_eq!(numbers, [Some(10), None, None, None, None]);
}

#[test]
fn a_small_change_of_disk_usage_needs_no_rewrite_and_a_lock_does() {
    let at = |ratio, disk_locked| Registration {
        disk_usage_ratio: Some(ratio),
        disk_locked,
        ..<_>::default()
    };
    assert!(at(0.5, false).is_close_to(&at(0.509, false)));
    assert!(!at(0.5, false).is_close_to(&at(0.52, false)));
    assert!(!at(0.849, false).is_close_to(&at(0.85, true)));
}

#[test]
fn a_temporary_value_hides_a_lasting_one_until_its_time() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let set = |value: &str, expires_after| Edit {
        set: [("k".into(), value.into())].into(),
        expires_after,
        ..<_>::default()
    };
    let mut shared = Overrides::default();
    shared.apply(&set("lasting", None), at(0));
    shared.apply(&set("brief", Some(Duration::from_secs(60))), at(0));
    let stored = znodes::encode(&shared);
    assert_eq!(
        String::from_utf8_lossy(&stored),
        r#"{"version":1,"lasting":{"k":"lasting"},"lapsing":{"k":{"value":"brief","until":"1970-01-01T00:01:00Z"}}}"#
    );
    let mut shared: Overrides = znodes::decode(&stored).unwrap();
    assert_eq!(shared.at(at(59)).pairs()["k"], "brief");
    assert_eq!(shared.at(at(60)).pairs()["k"], "lasting");
    assert_eq!(shared.at(at(59)).expiries()["k"], at(60));
    shared.apply(&Edit { unset: vec!["k".into()], ..<_>::default() }, at(1));
    assert_eq!(shared, Overrides::default());
}
