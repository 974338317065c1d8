//! Reads a request's JSON within bounds of size, time and memory.

use std::cell::Cell;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};
use weir_base::text;

use super::ApiError;

/// A JSON object of at most `LIMIT` bytes, whatever the content type says, so that `curl -d` works.
/// No body at all reads as `{}`.
///
/// A route that takes long lists raises the limit, as in `JsonBody<Commit, { 8 << 20 }>`.
#[derive(Debug)]
pub(crate) struct JsonBody<T, const LIMIT: usize = { 64 << 10 }>(pub(crate) T);

/// A body up to this size does not count against [`LARGE_BODIES`].
const SMALL: usize = 16 << 10;
/// The total bytes that larger bodies may hold.
static LARGE_BODIES: Semaphore = Semaphore::const_new(64 << 20);
const TIMEOUT: Duration = Duration::from_secs(10);

tokio::task_local! {
    static HELD: Cell<Option<SemaphorePermit<'static>>>;
}

/// Counts a large body until its handler ends, since what was parsed from it lives that long.
pub(super) fn accounted<F: Future>(handler: F) -> impl Future<Output = F::Output> {
    HELD.scope(Cell::new(None), handler)
}

impl<T: DeserializeOwned, S: Sync, const LIMIT: usize> FromRequest<S> for JsonBody<T, LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let mut reading = pin!(read(request.into_body(), LIMIT));
        // Most bodies come with their headers, and need no timer.
        let bytes = match std::future::poll_fn(|cx| Poll::Ready(reading.as_mut().poll(cx))).await {
            Poll::Ready(bytes) => bytes,
            Poll::Pending => tokio::time::timeout(TIMEOUT, reading).await.map_err(|_| {
                let message = format!("the body did not arrive within {TIMEOUT:?}");
                ApiError::new(StatusCode::REQUEST_TIMEOUT, message)
            })?,
        }?;
        parse(&bytes).map(Self)
    }
}

async fn read(mut body: Body, limit: usize) -> Result<Vec<u8>, ApiError> {
    let too_large = || {
        let message =
            format!("the body is over this route's limit of {}", text::size(limit as u64));
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut held) = (Vec::new(), None);
    while !body.is_end_stream()
        && let Some(frame) = body.frame().await
    {
        let frame =
            frame.map_err(|_| ApiError::bad_request("the body is incomplete or badly framed"))?;
        let Ok(data) = frame.into_data() else { continue };
        if bytes.len() + data.len() > limit {
            return Err(too_large());
        }
        if bytes.len() + data.len() > SMALL {
            let more = LARGE_BODIES
                .try_acquire_many(u32::try_from(data.len()).map_err(|_| too_large())?)
                .map_err(|_| ApiError::unavailable("too many large bodies at once: try again"))?;
            match &mut held {
                None => held = Some(more),
                Some(held) => held.merge(more),
            }
        }
        bytes.extend_from_slice(&data);
    }
    let _ = HELD.try_with(|slot| slot.set(held));
    Ok(bytes)
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let json = match json.trim_ascii_start() {
        [] => b"{}",
        [b'{', ..] => json,
        _ => return Err(ApiError::bad_request("the body is not a JSON object")),
    };
    serde_json::from_slice(json).map_err(|error| {
        if !error.is_data() {
            return ApiError::bad_request(format_args!("the body is not valid JSON: {error}"));
        }
        // Following the path costs time, so only a body that has failed pays for it.
        let mut again = serde_json::Deserializer::from_slice(json);
        match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(traced) if traced.path().iter().len() > 0 => {
                ApiError::bad_request(format_args!("bad `{}`: {error}", traced.path()))
            }
            _ => ApiError::bad_request(error),
        }
    })
}
