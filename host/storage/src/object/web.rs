//! Files on a web server, which can only be read.

use std::io::{self, ErrorKind};
use std::sync::OnceLock;

use futures_util::StreamExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector,
};
use object_store::{ClientOptions, HeaderValue};
use weir_base::text::printable;
use weir_base::wait;

use super::client::runtime;
use super::error::root_cause;
use crate::backend::too_large;

/// Reads the whole file at an `https://` URL. One past `limit` is refused.
pub fn download(url: &str, limit: u64) -> io::Result<Vec<u8>> {
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.uri_mut() = url.parse().map_err(|it| io::Error::new(ErrorKind::InvalidInput, it))?;
    // A cache in between must ask the server whether its copy is current.
    request.headers_mut().insert("cache-control", HeaderValue::from_static("no-cache"));
    wait::block_on(runtime()?.spawn(get(client()?, request, limit)))?
}

async fn get(client: HttpClient, request: HttpRequest, limit: u64) -> io::Result<Vec<u8>> {
    let failed = |error| io::Error::other(format!("the request failed ({})", root_cause(&error)));
    let reply = client.execute(request).await.map_err(failed)?;
    if !reply.status().is_success() {
        let kind = if reply.status() == 404 { ErrorKind::NotFound } else { ErrorKind::Other };
        let status = printable(&reply.status().to_string(), 100);
        return Err(io::Error::new(kind, format!("the server answered {status}")));
    }
    let mut chunks = reply.into_body().bytes_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.map_err(failed)?);
        if bytes.len() as u64 > limit {
            return Err(too_large(limit));
        }
    }
    Ok(bytes)
}

/// It keeps its connections, and follows no redirect to plain HTTP.
fn client() -> io::Result<HttpClient> {
    static CLIENT: OnceLock<HttpClient> = OnceLock::new();
    if let Some(client) = CLIENT.get() {
        return Ok(client.clone());
    }
    let client = ReqwestConnector::default().connect(&ClientOptions::new());
    let client = client.map_err(|error| io::Error::other(root_cause(&error)))?;
    Ok(CLIENT.get_or_init(|| client).clone())
}
