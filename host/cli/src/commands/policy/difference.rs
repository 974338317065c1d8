//! Where an answer differs from the expected one.

use serde_json::Value;
use weir_base::text::printable;

/// One line for each place that differs. An object matches on the fields that `expected` gives.
pub(super) fn differences(name: &str, expected: &Value, actual: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare(name, expected, actual, &mut found);
    found
}

/// JSON on one line, fit for a terminal.
pub(super) fn compact(value: &Value) -> String {
    printable(&value.to_string(), usize::MAX)
}

fn compare(path: &str, expected: &Value, actual: &Value, found: &mut Vec<String>) {
    match (expected, actual) {
        (Value::Object(wanted), Value::Object(given))
            if wanted.keys().all(|field| given.contains_key(field)) =>
        {
            for (field, wanted) in wanted {
                let given = given.get(field).unwrap_or(&Value::Null);
                compare(&format!("{path}.{field}"), wanted, given, found);
            }
        }
        (Value::Array(wanted), Value::Array(given)) if wanted.len() == given.len() => {
            for (position, (wanted, given)) in wanted.iter().zip(given).enumerate() {
                compare(&format!("{path}[{position}]"), wanted, given, found);
            }
        }
        // `1000.0` matches `1000`. Two integers are compared as such, and stay exact past 2^53.
        (Value::Number(wanted), Value::Number(given))
            if wanted.is_f64() && wanted.as_f64() == given.as_f64() => {}
        _ if expected == actual => {}
        _ => {
            let [expected, actual] = [expected, actual].map(|v| printable(&v.to_string(), 1100));
            found.push(format!("{path}: expected {expected}, got {actual}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_given_fields_count_and_a_misspelt_one_never_matches() {
        let actual = json!({"verdict": {"throttle": 5}, "drop": [1, 2], "capacity": null});
        let of = |expected| differences("answer", &expected, &actual);
        assert!(of(json!({"verdict": {"throttle": 5.0}, "capacity": null})).is_empty());
        assert_eq!(
            of(json!({"drop": [1, 3], "verdict": "allow"})),
            [
                "answer.drop[1]: expected 3, got 2",
                r#"answer.verdict: expected "allow", got {"throttle":5}"#
            ]
        );
        assert_eq!(of(json!({"drop": [1]})), ["answer.drop: expected [1], got [1,2]"]);
        assert_eq!(of(json!({"capactiy": null})).len(), 1);
        assert_eq!(differences("answer", &json!(1_u64 << 53), &json!((1_u64 << 53) + 1)).len(), 1);
    }
}
