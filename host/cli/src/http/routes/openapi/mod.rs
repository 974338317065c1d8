//! Writes `docs/openapi.json`. The schemas come from the types that the routes read and write, and
//! an end-to-end test holds the server's replies against them.

mod operations;

use std::collections::BTreeSet;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use weir_test_support::generated;

use crate::http::reply::ErrorBody;

type MakeSchema = fn(&mut SchemaGenerator) -> Schema;

struct Operation {
    method: &'static str,
    path: &'static str,
    request: Option<MakeSchema>,
    /// The schema of a reply in JSON, by its status.
    replies: Vec<(&'static str, MakeSchema)>,
    /// All that needs no schema.
    json: Value,
}

impl Operation {
    /// `route` is a method and a path.
    fn new(route: &'static str, id: &str, summary: &str) -> Self {
        let (method, path) = route.split_once(' ').unwrap();
        let error = json!({ "$ref": "#/components/responses/Error" });
        let responses = json!({ "4XX": error, "5XX": error });
        let json = json!({ "operationId": id, "summary": summary, "responses": responses });
        Self { method, path, request: None, replies: Vec::new(), json }
    }

    fn note(mut self, description: &str) -> Self {
        self.json["description"] = description.into();
        self
    }

    fn parameter(mut self, name: &str, example: &str, description: &str) -> Self {
        let is_in_path = self.path.contains(&format!("{{{name}}}"));
        let mut all = self.json["parameters"].as_array().cloned().unwrap_or_default();
        all.push(json!({
            "name": name, "in": if is_in_path { "path" } else { "query" }, "required": is_in_path,
            "description": description, "schema": { "type": "string" }, "example": example,
        }));
        self.json["parameters"] = all.into();
        self
    }

    /// `examples` has each body by its name.
    fn takes<T: JsonSchema>(mut self, mut examples: Value) -> Self {
        for example in examples.as_object_mut().unwrap().values_mut() {
            *example = json!({ "value": example.take() });
        }
        self.json["requestBody"] =
            json!({ "required": true, "content": { JSON: { "examples": examples } } });
        self.request = Some(SchemaGenerator::subschema_for::<T>);
        self
    }

    fn gives<T: JsonSchema>(self, description: &str) -> Self {
        self.gives_with::<T>("200", description)
    }

    fn gives_with<T: JsonSchema>(mut self, status: &'static str, description: &str) -> Self {
        self.json["responses"][status]["description"] = description.into();
        self.replies.push((status, SchemaGenerator::subschema_for::<T>));
        self
    }

    fn gives_text(mut self, content_type: &str, description: &str) -> Self {
        let content = json!({ content_type: { "schema": { "type": "string" } } });
        self.json["responses"]["200"] = json!({ "description": description, "content": content });
        self
    }
}

const JSON: &str = "application/json";

fn description() -> Value {
    let settings = SchemaSettings::draft2020_12();
    let settings = settings.with(|it| it.definitions_path = "/components/schemas".into());
    let mut replies = settings.clone().for_serialize().into_generator();
    // A type that goes both ways has fewer required fields in a request, so those are not shared.
    let mut requests = settings.with(|it| it.inline_subschemas = true).into_generator();

    let mut paths = json!({});
    for (tag, operations) in operations::all() {
        for Operation { method, path, request, replies: statuses, mut json } in operations {
            json["tags"] = json!([tag]);
            if tag == "admin" {
                json["security"] = json!([{ "token": [] }]);
            }
            if let Some(schema) = request {
                json["requestBody"]["content"][JSON]["schema"] = schema(&mut requests).into();
            }
            for (status, schema) in statuses {
                json["responses"][status]["content"][JSON]["schema"] = schema(&mut replies).into();
            }
            paths[path][method.to_lowercase()] = json;
        }
    }
    let error = json!({ JSON: { "schema": replies.subschema_for::<ErrorBody>() } });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Weir",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "A decision is a 200 with a verdict, whichever way it went. Later releases \
                            may add fields to any reply, and values to any list of choices.",
            "license": { "name": "Apache-2.0", "identifier": "Apache-2.0" },
        },
        "servers": [{ "url": "http://127.0.0.1:9347" }],
        "security": [{}, { "token": [] }],
        "tags": [
            { "name": "decisions" },
            { "name": "reports" },
            { "name": "monitoring", "description": "Also served, with no token, at `weir.monitor.listen`." },
            { "name": "admin", "description": "Only on the owner's Unix socket, or with the token." },
        ],
        "paths": paths,
        "components": {
            "schemas": replies.take_definitions(true),
            "responses": { "Error": { "description": "The request got no decision.", "content": error } },
            "securitySchemes": {
                "token": {
                    "type": "http", "scheme": "bearer",
                    "description": "Needed off loopback, and for the admin routes.",
                },
            },
        },
    })
}

#[test]
fn the_manual_has_the_description_that_the_types_give() {
    let description = description();
    for name in description["components"]["schemas"].as_object().unwrap().keys() {
        assert!(!name.ends_with('2'), "two types would be named like `{name}`: rename one");
    }
    generated::check("docs/openapi.json", &format!("{description:#}\n"));
}

#[test]
fn every_route_is_described() {
    let described = description()["paths"].as_object().unwrap().keys().cloned().collect();
    // A router has no other way to list its paths.
    let router = format!("{:?}", super::open().merge(super::admin()));
    let paths = router.split('"').filter(|text| text.starts_with('/'));
    let paths = paths.filter(|path| !path.starts_with("/page/") && !path.contains("__private"));
    assert_eq!(paths.map(|path| path.replace('*', "")).collect::<BTreeSet<_>>(), described);
}
