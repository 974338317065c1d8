use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn one(name: &str, value: f64) -> BTreeMap<String, f64> {
    BTreeMap::from([(name.to_owned(), value)])
}

#[test]
fn a_fact_is_known_until_it_expires_then_stale_and_an_old_snapshot_never_changes() {
    let (facts, now) = (Facts::default(), clock::now());
    facts.feed(&one("lag", 12.0), MINUTE, now).unwrap();
    facts.record(one("memory.used-ratio", 0.5), now);
    let early = facts.snapshot(now);
    let at = |seconds| {
        Vec::from_iter(facts.snapshot(now + Duration::from_secs(seconds)).values().copied())
    };
    assert_eq!(at(14), [Fact::Known(12.0), Fact::Known(0.5)]);
    assert_eq!(at(15), [Fact::Known(12.0), Fact::Stale(0.5)]);
    assert_eq!(at(60), [Fact::Stale(12.0), Fact::Stale(0.5)]);
    assert_eq!(early["lag"], Fact::Known(12.0));

    assert_eq!(
        ["lag", "lag", "memory.used-ratio"].map(|it| facts.remove(it, now)),
        [true, false, false]
    );
    assert!(!facts.snapshot(now).contains_key("lag"));
}

#[test]
fn a_bad_name_value_or_lifetime_stores_nothing() {
    let (facts, now) = (Facts::default(), clock::now());
    for (name, value, lifetime, expected) in [
        ("a b", 1.0, MINUTE, "not a valid name"),
        ("", 1.0, MINUTE, "not a valid name"),
        ("memory.used-ratio", 1.0, MINUTE, "the host's own"),
        ("z", f64::NAN, MINUTE, "finite number"),
        ("z", 1.0, Duration::ZERO, "lifetime above 0"),
    ] {
        let values = one("good", 1.0).into_iter().chain(one(name, value)).collect();
        let error = facts.feed(&values, lifetime, now).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(facts.status(now).is_empty());
}

#[test]
fn only_stale_facts_make_room_for_new_ones() {
    let (facts, now) = (Facts::default(), clock::now());
    let many = (1..MAX_FED).map(|number| (format!("f{number}"), 0.0)).collect();
    facts.feed(&many, 10 * MINUTE, now).unwrap();
    facts.feed(&one("brief", 1.0), MINUTE, now).unwrap();
    assert!(facts.feed(&one("new", 1.0), MINUTE, now).is_err());
    facts.feed(&one("f1", 1.0), MINUTE * 10, now).unwrap();
    facts.feed(&one("new", 1.0), MINUTE, now + MINUTE).unwrap();
    let kept = facts.status(now);
    assert_eq!((kept.len(), kept.contains_key("brief")), (MAX_FED, false));
}

#[test]
fn values_read_as_people_type_them_and_as_the_log_has_them() {
    let typed = ["12", "-0.5", "1e3", "85%", "true", "Off"].map(|text| parse_value(text).unwrap());
    assert_eq!(typed, [12.0, -0.5, 1000.0, 0.85, 1.0, 0.0]);
    for text in ["", "2d", "1m", "8gb", "NaN", "1,5"] {
        assert!(parse_value(text).is_err(), "{text}");
    }
    let json = r#"[12.0,{"stale":3.0},null]"#;
    let facts: Vec<Fact> = serde_json::from_str(json).unwrap();
    assert_eq!(facts, [Fact::Known(12.0), Fact::Stale(3.0), Fact::Unknown]);
    assert_eq!(serde_json::to_string(&facts).unwrap(), json);
}
