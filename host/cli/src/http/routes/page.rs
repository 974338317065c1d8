//! The status page, whose files are embedded.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

use crate::http::App;

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("/page/", $name), include_str!(concat!("../../../page/", $name)))),*]
    };
}

pub(super) fn routes() -> Router<App> {
    let index = [("/", include_str!("../../../page/index.html"))];
    let files = files![
        "agents.js",
        "api.js",
        "dom.js",
        "fleet.js",
        "headroom.js",
        "history.js",
        "icon.svg",
        "main.js",
        "plot.js",
        "style.css",
        "tables.js",
        "words.js"
    ];
    index.into_iter().chain(files).fold(Router::new(), |router, (path, text)| {
        let headers = [
            (CONTENT_TYPE, content_type(path)),
            (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get((headers, text)))
    })
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}

/// Nothing inline, nothing from elsewhere, no frames, and no way to turn text into markup.
const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'";
