//! Speaks HTTP/1.1 on one connection.

use std::convert::Infallible;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::Instant;

use super::activity::{Activity, Phase};
use crate::http::access::{self, Access, Role};
use crate::http::origin::Origin;
use crate::http::routes::Routers;

/// What the connections of one listener share.
pub(super) struct Service {
    pub(super) access: Access,
    pub(super) routers: Routers,
}

impl Service {
    pub(super) async fn serve(
        self: Arc<Self>,
        mut stream: impl AsyncRead + AsyncWrite + Send + Unpin,
        origin: Origin,
        activity: Arc<Mutex<Activity>>,
    ) {
        let (service, activity) = (&*self, &*activity);
        let answer =
            hyper::service::service_fn(move |request| service.answer(request, origin, activity));
        // The error is the caller's: hyper has answered a malformed head, or the caller has gone.
        let _ = http1::Builder::new()
            .max_buf_size(MAX_HEAD_BYTES)
            .max_header_size(MAX_HEAD_BYTES)
            .half_close(true)
            // Answers are small, and copying one costs less than a vectored write.
            .writev(false)
            .serve_connection(TokioIo::new(&mut stream), answer)
            .await;
        // Closing with input unread resets the connection, and the caller would miss its refusal.
        let _ = tokio::time::timeout(LINGER, async {
            stream.shutdown().await?;
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        })
        .await;
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        origin: Origin,
        activity: &Mutex<Activity>,
    ) -> Result<Response, Infallible> {
        let role = match self.access.role(&request) {
            Ok(role) => role,
            // A refused request neither extends the timeout nor protects from eviction.
            Err(refusal) => return Ok(access::challenge(refusal, request.headers())),
        };
        if role == Role::Admin {
            request.extensions_mut().insert(origin);
        }
        let now = Instant::now();
        *activity.lock() = Activity::new(Phase::Answering, now);
        let response = self.routers.call(role, request).await;
        *activity.lock() = Activity::new(Phase::Answered, now);
        Ok(response)
    }
}

/// Sends a `503` without blocking, and closes the connection.
pub(super) fn refuse(stream: impl AsFd) {
    const BODY: &str =
        r#"{"error":"SERVICE_UNAVAILABLE","message":"too many connections: try again"}"#;
    let reply = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{BODY}",
        BODY.len()
    );
    let _ = rustix::io::read(&stream, &mut [0; 4096]);
    let _ = rustix::io::write(&stream, reply.as_bytes());
}

const MAX_HEAD_BYTES: usize = 32 << 10;
const LINGER: Duration = Duration::from_secs(2);
