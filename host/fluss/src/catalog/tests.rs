use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use weir_zookeeper::client::{Node, ZkError};

use super::servers::DYNAMIC_CONFIG;
use super::*;

type Znodes = Vec<(String, String)>;

fn put(fluss: &mut impl Tree, path: &str, data: &str) {
    fluss.apply(path, Reading::Present(Node { data: data.into(), ..Node::default() }));
}

fn delete(fluss: &mut impl Tree, path: &str) {
    fluss.apply(path, Reading::Absent);
}

fn holding(znodes: &[(String, String)]) -> FlussCatalog {
    let mut fluss = FlussCatalog::default();
    znodes.iter().for_each(|(path, data)| put(&mut fluss, path, data));
    fluss
}

fn assignment(buckets: u32) -> String {
    let buckets: BTreeMap<_, _> = (0..buckets).map(|bucket| (bucket, [1, 2, 3])).collect();
    json!({"version": 1, "buckets": buckets}).to_string()
}

/// A table's znodes, in the order that Fluss writes them.
fn table(name: &str, id: i64, kv: bool, buckets: u32) -> Znodes {
    let path = paths::table_path(name.split_once('.').unwrap());
    let schema = if kv { json!({"primary_key": ["id"]}) } else { json!({"columns": []}) };
    let registration = json!({"table_id": id, "bucket_key": ["id"], "bucket_count": buckets});
    vec![
        (format!("{path}/schemas/1"), schema.to_string()),
        (format!("tabletservers/tables/{id}"), assignment(buckets)),
        (path, registration.to_string()),
    ]
}

/// `shop.days`, whose partitions have 2 and 5 buckets although the table says 2.
fn partitioned() -> Znodes {
    let path = "metadata/databases/shop/tables/days";
    let registration = json!({"table_id": 9, "partition_key": ["day"], "bucket_count": 2});
    vec![
        (format!("{path}/schemas/1"), r#"{"primary_key":["id","day"]}"#.into()),
        (path.into(), registration.to_string()),
        ("tabletservers/tables/9".into(), String::new()),
        ("tabletservers/partitions/31".into(), assignment(2)),
        (format!("{path}/partitions/mon"), r#"{"table_id":9,"partition_id":31}"#.into()),
        ("tabletservers/partitions/32".into(), assignment(5)),
        (format!("{path}/partitions/tue$eu"), r#"{"table_id":9,"partition_id":32}"#.into()),
    ]
}

fn cluster() -> Znodes {
    let orders = table("shop.orders", 1, true, 16);
    let clicks = table("shop.clicks", 2, false, 64);
    let people = table("crm.people", 3, true, 4);
    [orders, clicks, people, partitioned()].concat()
}

fn summary(fluss: &FlussCatalog) -> Value {
    json!([fluss.in_use(), fluss.skipped().collect::<Vec<_>>(), fluss.table_count()])
}

#[test]
fn only_assigned_buckets_of_tables_with_a_primary_key_count() {
    assert_eq!(summary(&holding(&cluster())), json!([{"crm": 4, "shop": 23}, [], 4]));
}

#[test]
fn a_name_is_found_with_its_partition() {
    let fluss = holding(&cluster());
    for (name, buckets) in [
        ("shop.orders", Some(16)),
        ("shop.clicks", Some(0)),
        ("shop.days", Some(2)),
        ("shop.days.tue$eu", Some(5)),
        ("shop.days$tue$eu", Some(5)),
        ("shop.days/tue$eu", Some(5)),
        ("shop.days(p=tue$eu)", Some(5)),
        ("shop.days.wed", None),
        ("shop.orders.mon", None),
        ("orders", None),
    ] {
        assert_eq!(fluss.kv_buckets(name), buckets, "{name}");
    }
}

#[test]
fn a_table_is_shown_at_the_moment_that_it_is_counted_and_reported_until_then() {
    let znodes = table("shop.orders", 1, true, 16);
    for missing in 0..znodes.len() {
        let mut some = znodes.clone();
        let (path, data) = some.remove(missing);
        let mut fluss = holding(&some);
        assert_eq!((fluss.kv_buckets("shop.orders"), fluss.in_use().len()), (None, 0));
        assert_eq!(fluss.skipped().next().unwrap().0, "metadata/databases/shop/tables/orders");
        put(&mut fluss, &path, &data);
        assert_eq!(fluss.kv_buckets("shop.orders"), Some(16));
        assert_eq!(summary(&fluss), json!([{"shop": 16}, [], 1]));
    }
}

#[test]
fn every_registration_version_is_a_server_and_only_the_fourth_has_resources() {
    let mut fluss = Fluss::default();
    assert!(fluss.servers().is_none());
    put(&mut fluss, "tabletservers/ids", "");
    for (id, json) in [
        (1, r#"{"version":1,"host":"ts","port":9123,"register_timestamp":1}"#),
        (2, r#"{"version":2,"listeners":"FLUSS://ts:9123","register_timestamp":1}"#),
        (3, r#"{"version":3,"listeners":"FLUSS://ts:9123","rack":"r1","memory_bytes":7}"#),
        (4, r#"{"version":4,"listeners":"FLUSS://ts:9123","cpu_cores":8.0,"memory_bytes":7}"#),
        (5, r#"{"version":4,"memory_bytes":-1}"#),
        (6, r#"{"version":5,"memory_bytes":9,"more":{}}"#),
        (7, "<xml/>"),
        (8, ""),
    ] {
        put(&mut fluss, &format!("tabletservers/ids/{id}"), json);
    }
    put(&mut fluss, "tabletservers/server_tags", r#"{"server_tags":{"1":0,"2":1,"3":77}}"#);
    let (memory, tags): (Vec<_>, Vec<_>) =
        fluss.servers().unwrap().map(|(id, server)| (server.memory_bytes(), fluss.tag(id))).unzip();
    assert_eq!(memory, [None, None, None, Some(7), None, Some(9)]);
    assert_eq!(tags[..3], [Some(Tag::PermanentOffline), Some(Tag::TemporaryOffline), None]);
    assert_eq!(fluss.skipped().len(), 2);
}

#[test]
fn an_unreadable_dynamic_config_is_not_an_empty_one() {
    let mut fluss = Fluss::default();
    put(&mut fluss, DYNAMIC_CONFIG, r#"{"version":1,"configs":{"a":"8mb","b":null,"c":0.9}}"#);
    assert_eq!(json!(fluss.config()), json!({"a": "8mb", "b": null, "c": "0.9"}));
    put(&mut fluss, DYNAMIC_CONFIG, "{");
    assert_eq!(fluss.config(), None);
    fluss.apply(DYNAMIC_CONFIG, Reading::Refused(ZkError::NoAuth));
    assert_eq!(fluss.config(), None);
    delete(&mut fluss, DYNAMIC_CONFIG);
    assert_eq!(json!(fluss.config()), json!({}));
}

#[test]
fn the_nodes_that_churn_are_never_read() {
    for path in ["tabletservers/tables/1/buckets/0/leader_isr", "tabletservers/tables/1/laketable"]
    {
        assert!(Fluss::interest(path).or(FlussCatalog::interest(path)).is_none());
    }
}

/// A recount of the table at each change would make this five billion lookups.
#[test]
fn a_table_grows_to_100_000_partitions_one_at_a_time() {
    let mut fluss = holding(&partitioned());
    for id in 100..100_100 {
        fluss.tables.assign(paths::AssignmentId::Partition(id), Some(2));
        fluss.tables.set_partition(("shop", "days"), &id.to_string(), Some(id));
    }
    assert_eq!(summary(&fluss), json!([{"shop": 200_007}, [], 1]));
    delete(&mut fluss, "tabletservers/partitions/100");
    let incomplete = ["metadata/databases/shop/tables/days", "an assignment is missing"];
    assert_eq!(summary(&fluss), json!([{"shop": 200_005}, [incomplete], 1]));
}

#[test]
fn an_assignment_that_two_tables_claim_stays_with_the_one_that_is_left() {
    let mut fluss = holding(&[table("a.t", 1, true, 4), table("b.t", 1, true, 4)].concat());
    assert_eq!(summary(&fluss), json!([{"a": 4, "b": 4}, [], 2]));
    delete(&mut fluss, "metadata/databases/b/tables/t/schemas/1");
    delete(&mut fluss, "metadata/databases/b/tables/t");
    put(&mut fluss, "tabletservers/tables/1", &assignment(6));
    assert_eq!(summary(&fluss), json!([{"a": 6}, [], 1]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn any_history_of_changes_counts_as_a_fresh_read_does(
        changes in prop::collection::vec((0..cluster().len(), 0..6_u8), 0..80),
    ) {
        let (all, mut fluss, mut now) = (cluster(), FlussCatalog::default(), BTreeMap::new());
        for (node, change) in changes {
            let (path, whole) = all[node].clone();
            if change == 0 {
                delete(&mut fluss, &path);
                now.remove(&path);
            } else {
                let data = if change == 1 { whole.replace('}', "") } else { whole };
                put(&mut fluss, &path, &data);
                now.insert(path, data);
            }
        }
        prop_assert_eq!(summary(&fluss), summary(&holding(&Vec::from_iter(now.clone()))));
        let names = ["shop.orders", "shop.clicks", "crm.people", "shop.days.mon", "shop.days.tue$eu"];
        let shown: u64 = names.iter().filter_map(|name| fluss.kv_buckets(name)).sum();
        prop_assert_eq!(fluss.in_use().values().sum::<u64>(), shown);
        now.keys().for_each(|path| delete(&mut fluss, path));
        prop_assert_eq!(summary(&fluss), json!([{}, [], 0]));
    }
}
