//! The shapes of replies: JSON, a verdict, an error.

use std::fmt::Display;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use weir::ErrorCode;
use weir_base::text::printable;

/// A `200` with a JSON body. For another status, return `(StatusCode, Json(..))`.
#[derive(Debug)]
pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        match serde_json::to_vec(&self.0) {
            Ok(mut json) => {
                json.push(b'\n');
                let mut response = Response::new(Body::from(json));
                let kind = const { HeaderValue::from_static("application/json") };
                response.headers_mut().insert(CONTENT_TYPE, kind);
                response
            }
            Err(error) => ApiError::internal(error).into_response(),
        }
    }
}

/// The answer to a decision. It is a `200` whichever way the decision went.
#[derive(Debug, Serialize)]
pub(crate) struct Verdict<Extra = ()> {
    verdict: &'static str,
    #[serde(flatten)]
    refusal: Option<Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(flatten)]
    extra: Extra,
}

#[derive(Debug, Serialize)]
struct Refusal {
    error: &'static str,
    code: i32,
    retriable: bool,
}

impl Verdict {
    pub(crate) fn allow() -> Self {
        Self::named("allow")
    }

    /// A verdict that is not a refusal, such as `throttle`, `warn` or `split`.
    pub(crate) fn named(verdict: &'static str) -> Self {
        Self { verdict, refusal: None, message: None, extra: () }
    }

    pub(crate) fn reject(code: ErrorCode, message: impl Display) -> Self {
        let refusal =
            Refusal { error: code.name(), code: code.code(), retriable: code.is_retriable() };
        Self { refusal: Some(refusal), ..Self::named("reject") }.message(message)
    }

    pub(crate) fn message(self, message: impl Display) -> Self {
        Self { message: Some(message.to_string()), ..self }
    }

    /// Adds the fields of a struct, an optional struct or a `json!` object.
    pub(crate) fn with<Extra: Serialize>(self, extra: Extra) -> Verdict<Extra> {
        Verdict { verdict: self.verdict, refusal: self.refusal, message: self.message, extra }
    }
}

impl<Extra: Serialize> IntoResponse for Verdict<Extra> {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

/// A request that got no decision: `{"error": "BAD_REQUEST", "message": "the cause and the fix"}`.
#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    message: String,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: printable(&message.to_string(), 4096) }
    }

    pub(crate) fn bad_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    /// The same request may succeed in a moment.
    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self { status, message } = self;
        let error = status.canonical_reason().unwrap_or("error").to_uppercase().replace(' ', "_");
        let body = Json(serde_json::json!({ "error": error, "message": message }));
        let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "1")]);
        (status, retry, body).into_response()
    }
}
