//! Settings. Only the owner's socket and the token reach these routes.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use weir::settings::{Edit, HostOutcome, Layer, SCHEMA, ShareError, View};
use weir_base::settings::{Scope, quantity};

use crate::arguments::text_of;
use crate::http::{ApiError, App, Json, JsonBody, blocking};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Request {
    set: Map<String, Value>,
    unset: Vec<String>,
    local: bool,
    #[serde(rename = "for")]
    expires_after: Option<String>,
}

/// The reply to a change, which `weir config` reads too.
#[derive(Serialize, Deserialize)]
pub(crate) struct Changed {
    /// How it went on each host. `None` for a change of this host alone.
    pub(crate) hosts: Option<Vec<HostOutcome>>,
    /// The keys of the request, with their new values on this host.
    #[serde(flatten)]
    pub(crate) view: View,
}

pub(super) async fn show(State(app): State<App>) -> Json<View> {
    Json(app.host.settings())
}

pub(super) async fn change(
    State(app): State<App>,
    JsonBody(request): JsonBody<Request>,
) -> Result<Json<Changed>, ApiError> {
    let wants_local = request.local;
    let edit = request.into_edit()?;
    let touched: Vec<_> = edit.set.keys().chain(&edit.unset).cloned().collect();
    let is_local = |key: &String| SCHEMA.find(key).is_some_and(|spec| spec.scope == Scope::Local);
    let earlier_warnings = app.host.settings().warnings;

    let (hosts, notes) = if wants_local || !app.host.is_clustered() || touched.iter().all(is_local)
    {
        let app = App::clone(&app);
        let edited = blocking(move || app.host.override_settings(&edit)).await?;
        (None, Vec::from_iter(edited.map_err(ApiError::bad_request)?.not_stored))
    } else {
        (Some(share(&app, edit).await?), local_override_warnings(&app, &touched))
    };

    let mut view = app.host.settings();
    view.settings.retain(|key, _| touched.contains(key));
    view.sources.retain(|key, _| touched.contains(key));
    view.expiries.retain(|key, _| touched.contains(key));
    view.warnings.retain(|warning| !earlier_warnings.contains(warning));
    view.warnings.extend(notes);
    Ok(Json(Changed { hosts, view }))
}

async fn share(app: &App, edit: Edit) -> Result<Vec<HostOutcome>, ApiError> {
    app.host.share_settings(edit).await.map_err(|error| match error {
        ShareError::Invalid(_) => ApiError::bad_request(error),
        _ => ApiError::unavailable(error),
    })
}

fn local_override_warnings(app: &App, keys: &[String]) -> Vec<String> {
    let layers = app.host.settings().layers;
    let hidden = keys.iter().filter(|key| layers.get(*key) == Some(&Layer::Local));
    let note = |key| {
        format!(
            "this host's local override of `{key}` still wins: remove it with `weir config unset \
             --local {key}`"
        )
    };
    hidden.map(note).collect()
}

impl Request {
    fn into_edit(self) -> Result<Edit, ApiError> {
        if self.set.is_empty() && self.unset.is_empty() {
            return Err(ApiError::bad_request("nothing to change: give `set` or `unset`"));
        }
        let expires_after = self.expires_after.as_deref().map(quantity::duration).transpose();
        let expires_after = expires_after.map_err(ApiError::bad_request)?;
        let set = self.set.into_iter().map(|(key, value)| (key, text_of(value))).collect();
        Ok(Edit { set, unset: self.unset, expires_after })
    }
}
