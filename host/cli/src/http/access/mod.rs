//! Who may ask what. It looks only at a request's head.
//!
//! A web page can make the operator's browser send requests to loopback, and by rebinding its DNS
//! name can even read the answers. Browsers cannot hide that they are browsers, so they get to
//! read, from Weir's own page and under a name that nobody else controls, and nothing more.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;
use weir_engine::policy::offline::sha256;

use super::ApiError;

/// The rules of one listener.
pub(crate) enum Access {
    /// The control socket, whose callers are known to be the owner.
    Owner,
    /// `--listen`. Unless it is open, as on loopback by default, every request needs the token.
    Api { is_open: bool, token: Option<String> },
    /// `weir.monitor.listen`.
    Monitor { loopback: bool },
}

/// Which routes a request may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Monitor,
    /// Another host of the fleet, which may only read this one's report.
    Peer,
    Caller,
    Admin,
}

impl Access {
    pub(super) fn role<B>(&self, request: &Request<B>) -> Result<Role, ApiError> {
        let headers = request.headers();
        let is_browser = headers.contains_key(ORIGIN) || headers.contains_key(SEC_FETCH_SITE);
        if is_browser {
            check_browser(request)?;
        }
        let role = match self {
            Self::Owner => Role::Admin,
            Self::Monitor { loopback } => {
                if *loopback {
                    check_host(headers)?;
                }
                Role::Monitor
            }
            Self::Api { is_open, token } => match (token, headers.get(AUTHORIZATION)) {
                (Some(token), Some(credentials)) => authenticate(request, token, credentials)?,
                _ if *is_open => check_host(headers).map(|()| Role::Caller)?,
                _ => return Err(unauthorized("this address needs `Authorization: Bearer TOKEN`")),
            },
        };
        Ok(if is_browser && role == Role::Admin { Role::Caller } else { role })
    }
}

/// Turns a refusal into a reply. A `401` also says how to send the token.
///
/// The page's own requests get no `Basic` challenge: the browser would hold them behind a login
/// dialog, and the page could not say that the token has changed.
pub(super) fn challenge(refusal: ApiError, request: &HeaderMap) -> Response {
    let mut response = refusal.into_response();
    if response.status() == StatusCode::UNAUTHORIZED {
        let basic = (!request.contains_key(REQUESTED_WITH)).then_some(r#"Basic realm="weir""#);
        for scheme in [r#"Bearer realm="weir""#].into_iter().chain(basic) {
            response.headers_mut().append(WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
        }
    }
    response
}

/// Refuses what an HTML form can send, as a second line of defence for the admin routes.
pub(super) fn check_not_a_form(headers: &HeaderMap) -> Result<(), ApiError> {
    let Some(kind) = headers.get(CONTENT_TYPE) else { return Ok(()) };
    let kind = kind.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
    if kind.trim().eq_ignore_ascii_case("application/json") {
        return Ok(());
    }
    let message = "this route needs `Content-Type: application/json`";
    Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message))
}

fn check_browser<B>(request: &Request<B>) -> Result<(), ApiError> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    let own_origin = header(ORIGIN).is_none_or(|origin| {
        let authority = origin.strip_prefix(b"http://").or(origin.strip_prefix(b"https://"));
        authority.is_some() && authority == header(HOST)
    });
    let own_site = matches!(header(SEC_FETCH_SITE), None | Some(b"same-origin" | b"none"));
    let follows_link = request.uri().path() == "/" && header(SEC_FETCH_DEST) == Some(b"document");
    // A browser sends its origin for a script, which behind a reverse proxy is not Weir's address.
    // These files are the same for every host, so they give nothing away.
    let is_static = request.uri().path().starts_with("/page/");
    if only_reads(request) && (own_origin || is_static) && (own_site || follows_link) {
        return Ok(());
    }
    Err(forbidden("a browser may only read, and only from Weir's own page"))
}

/// A name other than `localhost` could have been pointed at loopback by whoever owns it.
fn check_host(headers: &HeaderMap) -> Result<(), ApiError> {
    let Some(host) = headers.get(HOST) else { return Ok(()) };
    let host = host.to_str().unwrap_or_default();
    let name = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host.split(':').next(),
    };
    if name.is_some_and(|n| n.parse::<IpAddr>().is_ok() || n.eq_ignore_ascii_case("localhost")) {
        return Ok(());
    }
    Err(forbidden(&format!(
        "the host name `{host:.100}` is refused: use `localhost` or an IP address, or behind a \
         reverse proxy set `weir.token-required`"
    )))
}

fn authenticate<B>(
    request: &Request<B>,
    token: &str,
    credentials: &HeaderValue,
) -> Result<Role, ApiError> {
    let is_token = |offered: &[u8]| bool::from(offered.ct_eq(token.as_bytes()));
    let credentials = credentials.to_str().unwrap_or_default();
    let (scheme, offered) = credentials.split_once(' ').unwrap_or_default();
    if scheme.eq_ignore_ascii_case("bearer") && is_token(offered.trim().as_bytes()) {
        return Ok(Role::Admin);
    }
    if scheme == PEER_SCHEME {
        // A release without this scheme answers 401, which is how peers tell it from a wrong token.
        let is_peer = bool::from(credentials.as_bytes().ct_eq(peer_credentials(token).as_bytes()));
        return is_peer.then_some(Role::Peer).ok_or_else(|| forbidden("it has another token"));
    }
    // A browser has no other way to log in to the page. It then sends the password automatically.
    if scheme.eq_ignore_ascii_case("basic") && only_reads(request) {
        let pair = BASE64_STANDARD.decode(offered.trim()).unwrap_or_default();
        if pair.splitn(2, |&byte| byte == b':').nth(1).is_some_and(is_token) {
            return Ok(Role::Caller);
        }
    }
    Err(unauthorized("the token is wrong: send the host's token as `Authorization: Bearer TOKEN`"))
}

/// What hosts send each other. They poll in plain HTTP and at any address that DNS gives, so it must
/// not be the token itself.
pub(super) fn peer_credentials(token: &str) -> String {
    format!("{PEER_SCHEME} {}", sha256(format!("weir peer {token}").as_bytes()))
}

fn only_reads<B>(request: &Request<B>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
}

fn forbidden(message: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, message)
}

fn unauthorized(message: &str) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, message)
}

const PEER_SCHEME: &str = "Weir-Peer";
const REQUESTED_WITH: HeaderName = HeaderName::from_static("x-requested-with");
const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
const SEC_FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");

#[cfg(test)]
mod tests;
