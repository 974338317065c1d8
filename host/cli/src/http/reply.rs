//! The shapes of replies: JSON, a rejection, an error.

use std::fmt::Display;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use weir::Rejection;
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

/// The fields of every `reject` verdict. Like any decision, it is a `200`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
pub(crate) struct Rejected {
    /// Fluss's name for the error, or Weir's own.
    error: &'static str,
    /// Fluss's number. Weir's own start at 1001.
    code: i32,
    retriable: bool,
    message: String,
}

impl From<&Rejection> for Rejected {
    fn from(rejection: &Rejection) -> Self {
        let error = rejection.error();
        let message = rejection.message().to_owned();
        Self { error: error.name(), code: error.code(), retriable: error.is_retriable(), message }
    }
}

/// The request got no decision.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Error"))]
pub(super) struct ErrorBody {
    /// The HTTP status in words, such as `BAD_REQUEST`.
    error: String,
    /// The cause and the fix.
    message: String,
}

/// A reply with an [`ErrorBody`].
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
        let body = Json(ErrorBody { error, message });
        let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "1")]);
        (status, retry, body).into_response()
    }
}
