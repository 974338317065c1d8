//! Settings. Only the owner's socket and the token reach these routes.

use axum::Extension;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use weir::Host;
use weir::audit::ValueChange;
use weir::settings::{Edit, HostOutcome, Layer, SCHEMA, ShareError, View};
use weir_base::settings::{Scope, quantity};
use weir_fleet::keys::HOSTS;

use crate::arguments::text_of;
use crate::http::origin::Origin;
use crate::http::{ApiError, App, Json, JsonBody, blocking};

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct Request {
    set: Map<String, Value>,
    unset: Vec<String>,
    /// Leave the other hosts alone.
    local: bool,
    /// Let the overrides expire after this long.
    #[serde(rename = "for")]
    expires_after: Option<String>,
    /// Check the change, and do not make it.
    dry_run: bool,
    /// For the history, in up to 200 characters.
    reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rollback {
    /// By default, all keys of the latest change.
    keys: Vec<String>,
    local: bool,
    dry_run: bool,
    reason: Option<String>,
}

/// The reply to a change, which `weir config` reads too.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Changed {
    /// How it went on each host. Null for a change of this host alone.
    pub(crate) hosts: Option<Vec<HostOutcome>>,
    /// After a dry run, the overrides that would change. After a rollback, those that did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) changes: Option<Vec<ValueChange>>,
    /// The keys of the request, with their new values on this host.
    #[serde(flatten)]
    pub(crate) view: View,
}

type Reply = Result<Json<Changed>, ApiError>;

pub(super) async fn show(State(app): State<App>) -> Json<View> {
    Json(app.host.settings())
}

pub(super) async fn change(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    JsonBody(request): JsonBody<Request>,
) -> Reply {
    let host = origin.host(&app, request.reason.as_deref()).await?;
    let edit = request.edit()?;
    let layer = layer_for(&host, &keys_of(&edit), request.local);
    let mut changed = if request.dry_run {
        preview(&host, edit, layer).await?
    } else {
        apply(&host, edit, layer).await?
    };
    changed.view.warnings.extend(unreached_hosts(&host).filter(|_| !request.local));
    Ok(Json(changed))
}

pub(super) async fn roll_back(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    JsonBody(request): JsonBody<Rollback>,
) -> Reply {
    let host = app.host.acting_as(origin.author(request.reason.as_deref()).await?.rolling_back());
    let layer = layer_for(&host, &request.keys, request.local);
    let edit = host.undo_settings(layer, &request.keys).map_err(ApiError::conflict)?;
    let previewed = preview(&host, edit.clone(), layer).await?;
    if request.dry_run || previewed.changes.as_ref().is_some_and(Vec::is_empty) {
        return Ok(Json(previewed));
    }
    Ok(Json(Changed { changes: previewed.changes, ..apply(&host, edit, layer).await? }))
}

fn layer_for(host: &Host, keys: &[String], wants_local: bool) -> Layer {
    let is_local = |key: &String| SCHEMA.find(key).is_some_and(|spec| spec.scope == Scope::Local);
    let are_local = !keys.is_empty() && keys.iter().all(is_local);
    if wants_local || are_local || !host.is_clustered() { Layer::Local } else { Layer::Shared }
}

async fn apply(host: &Host, edit: Edit, layer: Layer) -> Result<Changed, ApiError> {
    let keys = keys_of(&edit);
    let earlier_warnings = host.settings().warnings;
    let (hosts, not_stored) = if layer == Layer::Local {
        let host = host.clone();
        let edited = blocking(move || host.override_settings(&edit)).await?;
        (None, edited.map_err(ApiError::bad_request)?.not_stored)
    } else {
        (Some(host.share_settings(edit).await.map_err(not_shared)?), None)
    };
    let mut view = view_of(host, &keys);
    view.warnings.retain(|warning| !earlier_warnings.contains(warning));
    view.warnings.extend(not_stored);
    Ok(Changed { hosts, changes: None, view })
}

async fn preview(host: &Host, edit: Edit, layer: Layer) -> Result<Changed, ApiError> {
    let mut view = view_of(host, &keys_of(&edit));
    view.warnings.clear();
    if layer == Layer::Local {
        let host = host.clone();
        let changes = blocking(move || host.preview_settings(&edit)).await?;
        return Ok(Changed {
            hosts: None,
            changes: Some(changes.map_err(ApiError::bad_request)?),
            view,
        });
    }
    let preview = host.preview_shared_settings(edit).await.map_err(not_shared)?;
    Ok(Changed { hosts: Some(preview.hosts), changes: Some(preview.changes), view })
}

fn keys_of(edit: &Edit) -> Vec<String> {
    edit.set.keys().chain(&edit.unset).cloned().collect()
}

fn view_of(host: &Host, keys: &[String]) -> View {
    let mut view = host.settings();
    view.settings.retain(|key, _| keys.contains(key));
    view.sources.retain(|key, _| keys.contains(key));
    view.expiries.retain(|key, _| keys.contains(key));
    view
}

fn not_shared(error: ShareError) -> ApiError {
    match error {
        ShareError::Invalid(_) => ApiError::bad_request(error),
        _ => ApiError::unavailable(error),
    }
}

fn unreached_hosts(host: &Host) -> Option<String> {
    (!host.is_clustered() && !host.listed_hosts().is_empty()).then(|| {
        format!("without ZooKeeper, the other hosts of `{}` do not get this change", HOSTS.name())
    })
}

impl Request {
    fn edit(&self) -> Result<Edit, ApiError> {
        if self.set.is_empty() && self.unset.is_empty() {
            return Err(ApiError::bad_request("nothing to change: give `set` or `unset`"));
        }
        let expires_after = self.expires_after.as_deref().map(quantity::duration).transpose();
        let expires_after = expires_after.map_err(ApiError::bad_request)?;
        let set = self.set.clone().into_iter().map(|(key, value)| (key, text_of(value))).collect();
        Ok(Edit { set, unset: self.unset.clone(), expires_after })
    }
}
