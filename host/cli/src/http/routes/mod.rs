//! The routes, grouped by who may call them.

mod admit;
mod agents;
mod backoff;
mod changes;
mod cluster;
mod commit;
mod config;
mod facts;
mod fleet;
mod lock;
mod monitor;
#[cfg(test)]
mod openapi;
mod page;
mod policy;
mod retention;
mod status;
mod write;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post};
use hyper::body::Incoming;
use tower_service::Service;
use weir::Host;
use weir::write::ManualKind;

pub(crate) use self::changes::Changes;
pub(crate) use self::cluster::RecoveryReply;
pub(crate) use self::config::Changed;
pub(crate) use self::facts::FactList;
use super::access::{self, Role};
use super::{ApiError, App, body};

/// What `weir.monitor.listen` serves.
fn monitoring() -> Router<App> {
    Router::new()
        .route("/metrics", get(monitor::scrape))
        // It touches no disk, policy or ZooKeeper: a restart would fix none of them.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(monitor::ready))
}

/// What the other hosts of a fleet ask.
fn for_peers() -> Router<App> {
    Router::new().route("/v1/fleet/host", get(fleet::own_report))
}

/// What any caller that may connect can ask.
fn open() -> Router<App> {
    Router::new()
        .route("/v1/write", post(write::ask))
        .route("/v1/gate", get(write::gate))
        .route("/v1/admit", post(admit::admit))
        // A name may hold slashes.
        .route("/v1/admit/{*name}", delete(admit::release))
        .route("/v1/leaders", post(admit::leaders))
        .route("/v1/backoff", post(backoff::backoff))
        .route("/v1/commit", post(commit::commit))
        .route("/v1/znode", post(commit::znode))
        .route("/v1/retain", post(retention::retain))
        .route("/v1/agents", post(agents::report))
        .route("/v1/status", get(status::status))
        .route("/v1/history", get(status::history))
        .route("/v1/fleet", get(fleet::view))
        .merge(for_peers())
        .merge(monitoring())
        .merge(page::routes())
}

/// What needs the owner's socket or the token.
fn admin() -> Router<App> {
    Router::new()
        .route("/v1/config", get(config::show).post(config::change))
        .route("/v1/config/rollback", post(config::roll_back))
        .route("/v1/changes", get(changes::list))
        .route("/v1/fleet/forget", post(fleet::forget))
        .route("/v1/facts", get(facts::list).post(facts::change))
        .route("/v1/lock", lock::routes(ManualKind::Lock))
        .route("/v1/unlock", lock::routes(ManualKind::Unlock))
        .route("/v1/cluster/recover", post(cluster::recover))
        .route("/v1/policies/{decision}/promote", policy::route(Host::promote))
        .route("/v1/policies/{decision}/rollback", policy::route(Host::roll_back))
        // A field in the body would be ignored by an older host, which would then go back by one.
        .route("/v1/policies/{decision}/rollback/{module}", post(policy::roll_back_to))
        .route("/v1/policies/{decision}/reset", policy::route(Host::reset_policy))
}

/// A router for each role, so that no handler has to remember who may call it.
#[derive(Clone)]
pub(crate) struct Routers {
    monitor: Router,
    peer: Router,
    caller: Router,
    admin: Router,
}

impl Routers {
    pub(crate) fn new(app: &App) -> Self {
        let finish = |routes: Router<App>| {
            routes
                .fallback(no_route)
                .method_not_allowed_fallback(wrong_method)
                .with_state(app.clone())
        };
        Self {
            monitor: finish(monitoring()),
            peer: finish(for_peers()),
            caller: finish(open().merge(admin().layer(middleware::from_fn(forbid)))),
            admin: finish(open().merge(admin().layer(middleware::from_fn(refuse_forms)))),
        }
    }

    pub(super) async fn call(&self, role: Role, request: Request<Incoming>) -> Response {
        let router = match role {
            Role::Monitor => &self.monitor,
            Role::Peer => &self.peer,
            Role::Caller => &self.caller,
            Role::Admin => &self.admin,
        };
        let Ok(response) = body::accounted(router.clone().call(request)).await;
        response
    }
}

async fn forbid(_: Request, _: Next) -> ApiError {
    let message = "this route needs the owner's socket or the token: use `--state-dir`, \
                   or start the host with `--token-file` and send that token";
    ApiError::new(StatusCode::FORBIDDEN, message)
}

async fn refuse_forms(request: Request, next: Next) -> Result<Response, ApiError> {
    access::check_not_a_form(request.headers())?;
    Ok(next.run(request).await)
}

async fn no_route(uri: Uri) -> ApiError {
    ApiError::not_found(format_args!("this address has no route `{:.200}`", uri.path()))
}

async fn wrong_method(method: Method, uri: Uri) -> ApiError {
    let (method, path) = (method.as_str(), uri.path());
    let message = format!("`{path:.200}` does not take `{method:.20}`: see the `Allow` header");
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, message)
}
