use super::*;

/// An entry as Fluss writes it.
pub(crate) fn entry(id: i64, readable: bool) -> String {
    let tiered = format!(r#""snapshot_id":{id},"tiered_offsets":"s3://lake/t{id}.offsets""#);
    match readable {
        true => format!(r#"{{{tiered},"readable_offsets":"s3://lake/r{id}.offsets"}}"#),
        false => format!("{{{tiered}}}"),
    }
}

/// A node as Fluss writes it.
pub(crate) fn node(entries: &[String]) -> Vec<u8> {
    format!(r#"{{"version":2,"lake_snapshots":[{}]}}"#, entries.join(",")).into_bytes()
}

const UNUSUAL: &str = r#" { "note": "é],", "lake_snapshots" : [
  {"tiered_offsets":"a\/b","snapshot_id":9007199254740993,"x":[1.10,{"y":"},"}]} ,
  {"snapshot_id":-1,"tiered_offsets":"c","readable_offsets":"d","commit_timestamp":17},
  {"snapshot_id":-1,"tiered_offsets":"e","readable_offsets":null,"commit_timestamp":"x"}
 ], "version": 2, "big": 1e999 }
"#;

#[test]
fn reads_exact_ids_flags_and_times() {
    let table = LakeTable::parse(UNUSUAL.as_bytes()).unwrap();
    let facts =
        |e: &Entry<'_>| (e.snapshot_id, e.is_readable(), e.is_readable_to_fluss(), e.unix_ms());
    assert_eq!(
        table.entries().iter().map(facts).collect::<Vec<_>>(),
        [((1 << 53) + 1, false, false, None), (-1, true, true, Some(17)), (-1, false, true, None)]
    );
}

#[test]
fn a_trim_changes_no_byte_of_what_it_keeps() {
    let table = LakeTable::parse(UNUSUAL.as_bytes()).unwrap();
    let expected: String = UNUSUAL.split_inclusive('\n').filter(|l| !l.contains(":17}")).collect();
    assert_eq!(String::from_utf8(table.without(&[1])).unwrap(), expected);
    assert_eq!(table.bytes() - table.bytes_at(1), expected.len() as u64);
}

#[test]
fn no_edit_can_displace_the_last_entry() {
    let data = node(&[entry(1, false), entry(2, false)]);
    let table = LakeTable::parse(&data).unwrap();
    assert_eq!(table.without(&[0, 1, 2]), node(&[entry(2, false)]));
    assert_eq!(table.with(&[(2, &entry(3, false))]), data);
}

#[test]
fn other_nodes_are_left_alone_with_a_message() {
    let cases = [
        (r#"{"version":1,"snapshot_id":12,"table_id":7,"buckets":[]}"#, "a version 1 node"),
        (r#"{"version":3,"lake_snapshots":[]}"#, "its version is `3`"),
        (r#"{"version":"2","lake_snapshots":{}}"#, r#"its version is `"2"`"#),
        (r#"{"lake_snapshots":[]}"#, "missing field `version`"),
        (r#"{"version":2}"#, "missing field `lake_snapshots`"),
        (r#"{"version":2,"lake_snapshots":[],"lake_snapshots":[]}"#, "duplicate field"),
        (r#"{"version":2,"lake_snapshots":[{"snapshot_id":1}]}"#, "entry 0: missing field"),
        (r#"{"version":2,"lake_snapshots":[[1,"a"]]}"#, "entry 0: expected a JSON object"),
        (r#"{"version":2,"lake_snapshots":[{"snap"#, "EOF while parsing"),
        (r#"{"version":2,"lake_snapshots":[]}x"#, "trailing characters"),
        ("[2,[]]", "expected a JSON object"),
        ("", "expected a JSON object"),
    ];
    for (data, message) in cases {
        let error = LakeTable::parse(data.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(message), "{data}: {error}");
    }
}

#[test]
fn a_fingerprint_survives_a_rewrite_by_fluss_and_tells_equal_ids_apart() {
    let of = |text| Entry::parse(text).unwrap().fingerprint();
    let plain = of(r#"{"snapshot_id":1,"tiered_offsets":"a/b"}"#);
    assert_eq!(plain, of(r#"{ "tiered_offsets": "a\/b", "snapshot_id": 1, "new": true }"#));
    assert_ne!(plain, of(r#"{"snapshot_id":1,"tiered_offsets":"a/c"}"#));
    assert_ne!(plain, of(r#"{"snapshot_id":1,"tiered_offsets":"a/b","readable_offsets":"a/b"}"#));
}

#[test]
fn paths_split_as_they_were_joined() {
    for root in ["/", "/fluss", "/a/tabletservers/tables"] {
        assert_eq!(split_path(&path(root, 42)), Some((root, 42)));
    }
    assert_eq!(split_path("/fluss/tabletservers/tables/42/buckets/0/leader_isr"), None);
    assert_eq!(split_path("/fluss/tabletservers/tables/x/laketable"), None);
}

#[test]
fn mutated_nodes_are_refused_or_edited_faithfully() {
    let seeds = [UNUSUAL.as_bytes().to_vec(), node(&[1, 2, 3, 4].map(|id| entry(id, id == 2)))];
    let mut random = fastrand::Rng::with_seed(6);
    let mut accepted = 0;
    for round in 0..20_000 {
        let mut data = seeds[round % 2].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..data.len());
            let end = data.len().min(at + random.usize(..60));
            match random.u8(..4) {
                0 => data[at] = random.u8(..),
                1 => data.insert(at, *random.choice(b"{}[],:\"\\ 09-e").unwrap()),
                2 => drop(data.drain(at..end)),
                _ => drop(data.splice(at..at, data[at..end].to_vec())),
            }
        }
        accepted += usize::from(LakeTable::parse(&data).is_ok());
        fuzz(&data);
    }
    assert!(accepted > 500, "only {accepted} mutants reached the edits");
}
