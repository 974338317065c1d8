//! Facts. Only the owner's socket and the token can feed them in.

use std::collections::BTreeMap;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use weir::status::FactStatus;
use weir_base::settings::quantity;
use weir_base::text::quoted;
use weir_engine::facts::parse_value;

use crate::arguments::text_of;
use crate::http::{ApiError, App, Json, JsonBody};

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct Request {
    set: Map<String, Value>,
    /// When they turn stale. `set` needs it.
    #[serde(rename = "for")]
    lifetime: Option<String>,
    unset: Vec<String>,
}

/// All facts, or after a change those that were set. `weir fact` reads it too.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct FactList {
    pub(crate) facts: BTreeMap<String, FactStatus>,
}

pub(super) async fn list(State(app): State<App>) -> Json<FactList> {
    Json(FactList { facts: app.host.facts() })
}

pub(super) async fn change(
    State(app): State<App>,
    JsonBody(Request { set, lifetime, unset }): JsonBody<Request>,
) -> Result<Json<FactList>, ApiError> {
    if set.is_empty() && unset.is_empty() {
        return Err(ApiError::bad_request("nothing to change: give `set` or `unset`"));
    }
    let known = app.host.facts();
    if let Some(name) = unset.iter().find(|name| known.get(*name).is_some_and(|fact| !fact.fed)) {
        return Err(ApiError::bad_request(format!(
            "{} is measured by the host, and cannot be unset",
            quoted(name)
        )));
    }
    if !set.is_empty() {
        let lifetime = lifetime.ok_or_else(|| {
            ApiError::bad_request("a fact must expire: give `for`, such as \"1m\"")
        })?;
        let lifetime = quantity::duration(&lifetime).map_err(ApiError::bad_request)?;
        let values =
            set.iter().map(|(name, value)| Ok((name, parse_value(&text_of(value.clone()))?)));
        let values: Vec<_> =
            values.collect::<Result<_, String>>().map_err(ApiError::bad_request)?;
        app.host.set_facts(values, lifetime).map_err(ApiError::bad_request)?;
    }
    for name in &unset {
        app.host.unset_fact(name);
    }
    let mut facts = app.host.facts();
    facts.retain(|name, _| set.contains_key(name));
    Ok(Json(FactList { facts }))
}
