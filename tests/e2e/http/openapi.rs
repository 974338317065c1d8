//! Checks docs/openapi.json against the server. That it lacks no route is a test beside the routes.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Disk, Http, Weir, repository};

pub(crate) struct Description(Value);

impl Description {
    pub(crate) fn load() -> Self {
        let text = std::fs::read_to_string(repository().join("docs/openapi.json")).unwrap();
        Self(serde_json::from_str(&text).unwrap())
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        match node["$ref"].as_str() {
            Some(target) => {
                self.resolve(self.0.pointer(target.trim_start_matches('#')).expect(target))
            }
            None => node,
        }
    }

    /// Asserts that a value fits the schema of this name.
    #[track_caller]
    pub(crate) fn assert_fits(&self, name: &str, value: &Value) {
        self.check(&self.0["components"]["schemas"][name], value, name).unwrap();
    }

    /// Sends an operation's examples, and returns the statuses of the replies.
    fn call(&self, http: &Http, method: &str, path: &str, operation: &Value) -> BTreeSet<u16> {
        let mut path = path.to_owned();
        for parameter in operation["parameters"].as_array().into_iter().flatten() {
            let name = format!("{{{}}}", parameter["name"].as_str().unwrap());
            path = path.replace(&name, parameter["example"].as_str().unwrap());
        }
        let request = &operation["requestBody"]["content"]["application/json"];
        let mut bodies = vec![String::new()];
        if let Some(examples) = request["examples"].as_object() {
            let examples = examples.values().map(|example| &example["value"]);
            bodies = examples.clone().map(Value::to_string).collect();
            examples.for_each(|example| self.check(&request["schema"], example, &path).unwrap());
        }
        bodies.iter().map(|body| self.send(http, method, &path, body, operation)).collect()
    }

    /// Asserts that the reply is one that the operation describes.
    fn send(&self, http: &Http, method: &str, path: &str, body: &str, operation: &Value) -> u16 {
        let reply = http.send(&method.to_uppercase(), path, body).unwrap();
        let place = format!("{method} {path} {}", reply.status);
        let responses = &operation["responses"];
        let range = format!("{}XX", reply.status / 100);
        let response = responses.get(reply.status.to_string()).or(responses.get(range));
        let response = self.resolve(response.unwrap_or_else(|| panic!("{place}: {}", reply.text)));
        let kind = reply.headers["content-type"].to_str().unwrap().split(';').next().unwrap();
        let content = response["content"].get(kind).unwrap_or_else(|| panic!("{place}: {kind}"));
        if kind == "application/json" {
            self.check(&content["schema"], &reply.json(), &place).unwrap();
        }
        reply.status
    }

    /// The part of JSON Schema that the description uses. It is stricter in one way: an object with
    /// `properties` may have no others, so that a new field cannot go undescribed.
    fn check(&self, schema: &Value, value: &Value, place: &str) -> Result<(), String> {
        let schema = self.resolve(schema);
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let require = |holds: bool, what: &str| {
            holds.then_some(()).ok_or_else(|| format!("{place}: {value:.300} {what}"))
        };
        if schema["oneOf"].is_array() {
            let results: Vec<_> = list("oneOf").map(|one| self.check(one, value, place)).collect();
            let fitting = results.iter().filter(|result| result.is_ok()).count();
            return require(fitting == 1, &format!("fits {fitting} choices: {results:?}"));
        }
        if schema["anyOf"].is_array() {
            let results: Vec<_> = list("anyOf").map(|one| self.check(one, value, place)).collect();
            return require(results.iter().any(Result::is_ok), &format!("fits none: {results:?}"));
        }
        require(schema.get("const").is_none_or(|only| only == value), "is not the constant")?;
        let is_a = |kind: &Value| match kind.as_str() {
            Some("integer") => value.is_i64() || value.is_u64(),
            Some("number") => value.is_number(),
            Some("string") => value.is_string(),
            Some("boolean") => value.is_boolean(),
            Some("array") => value.is_array(),
            Some("object") => value.is_object(),
            Some("null") => value.is_null(),
            _ => false,
        };
        let kind = &schema["type"];
        require(kind.is_null() || is_a(kind) || list("type").any(is_a), "has another type")?;
        require(schema["enum"].is_null() || list("enum").any(|v| v == value), "is not listed")?;
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.check(&schema["items"], item, &format!("{place}[{index}]"))?;
        }
        let Some(fields) = value.as_object() else { return Ok(()) };
        for name in list("required").map(|name| name.as_str().unwrap()) {
            require(fields.contains_key(name), &format!("lacks `{name}`"))?;
        }
        for (name, field) in fields {
            let of_any_name = schema.get("additionalProperties").filter(|it| **it != false);
            match schema["properties"].get(name).or(of_any_name) {
                Some(schema) => self.check(schema, field, &format!("{place}.{name}"))?,
                None => require(schema["properties"].is_null(), &format!("has `{name}` too"))?,
            }
        }
        Ok(())
    }
}

#[test]
fn the_server_answers_as_the_description_says() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).env("WEIR_TOKEN", "sesame");
    let weir = weir.set("kv.leader-replica.memory-reserved", "8mb");
    let weir = weir.set("tablet-server.advertised-resource.memory-size", "1gb");
    weir.write_policy("write.shadow.wasm", &crate::guests::Guest::allowing().build());
    weir.write_policy("backoff.shadow.wasm", &crate::guests::Guest::delaying(5).build());
    let weir = weir.set("weir.server-id", 0).start();
    let admin = weir.header("authorization", "Bearer sesame");
    let description = Description::load();
    let paths = description.0["paths"].as_object().unwrap();
    let operations = || {
        paths.iter().flat_map(|(path, item)| {
            let methods = item.as_object().unwrap();
            methods.iter().map(move |(method, operation)| (method, path, operation))
        })
    };

    for (method, path, operation) in operations() {
        let is_admin = operation["tags"][0] == "admin";
        let anonymous = description.call(&weir, method, path, operation);
        assert_eq!(anonymous, [if is_admin { 403 } else { 200 }].into(), "{method} {path}");
        if operation["requestBody"].is_object() {
            assert_eq!(description.send(&admin, method, path, "{", operation), 400, "{path}");
        }
    }

    disk.fill_to(0.9);
    weir.wait_for_status("a disagreement", |status| {
        status["policies"]["write"]["shadow"]["disagreed"].as_u64() > Some(0)
            && status["disk"]["locked"] == true
    });
    weir.wait_for_policy("backoff", "the shadow", |it| it["shadow"]["sha256"].is_string());
    for (method, path, operation) in operations() {
        let expected = if path == "/v1/gate" { 503 } else { 200 };
        assert_eq!(description.call(&admin, method, path, operation), [expected].into(), "{path}");
    }

    for (path, item) in paths {
        let refusal = admin.send("PATCH", &path.replace(['{', '}'], ""), "").unwrap();
        let allowed = refusal.headers["allow"].to_str().unwrap().to_lowercase();
        let allowed: BTreeSet<_> = allowed.split(',').filter(|&method| method != "head").collect();
        assert_eq!(allowed, item.as_object().unwrap().keys().map(String::as_str).collect());
    }
}

#[test]
fn the_check_notices_a_reply_that_strays() {
    let description = Description::load();
    let check = |reply: &str| {
        let schema = &description.0["components"]["schemas"]["Error"];
        description.check(schema, &serde_json::from_str(reply).unwrap(), "")
    };
    assert_eq!(check(r#"{"error": "A", "message": "b"}"#), Ok(()));
    assert!(check(r#"{"error": "A"}"#).unwrap_err().contains("lacks `message`"));
    assert!(check(r#"{"error": 1, "message": "b"}"#).unwrap_err().contains("another type"));
    assert!(check(r#"{"error": "A", "message": "b", "c": 1}"#).unwrap_err().contains("`c` too"));
}
