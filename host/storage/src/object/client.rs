//! One client for each bucket, and the runtime that they share.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use weir_base::wait;

use super::error::explain;
use crate::requests;

pub(super) trait Client: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Client for T {}

#[derive(Clone)]
pub(crate) struct Bucket {
    client: Arc<dyn Client>,
    runtime: Handle,
}

/// Clients are kept, since each holds connections and credentials that it renews by itself.
static CLIENTS: Mutex<BTreeMap<String, Arc<dyn Client>>> = Mutex::new(BTreeMap::new());
static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);

/// Some seconds in all, or one more try after a request has timed out at 30 s. Each caller tries again
/// later, or has a person waiting.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(5),
        base: 3.0,
    },
    max_retries: 6,
    retry_timeout: Duration::from_secs(45),
};

impl Bucket {
    /// Takes credentials and the endpoint from the environment, and sends nothing yet.
    pub(crate) fn at(url: &str) -> io::Result<Self> {
        let client = match CLIENTS.lock().entry(url.to_owned()) {
            Entry::Occupied(known) => Arc::clone(known.get()),
            Entry::Vacant(place) => Arc::clone(place.insert(build(url).map_err(explain)?)),
        };
        Ok(Self { client, runtime: runtime()? })
    }

    /// Blocks until the request has ended, with all its retries.
    pub(super) fn call<T, F>(&self, request: impl FnOnce(Arc<dyn Client>) -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
        T: Send + 'static,
    {
        wait::block_on(self.runtime.spawn(request(Arc::clone(&self.client))))?.map_err(explain)
    }
}

pub(super) fn runtime() -> io::Result<Handle> {
    Ok(match &mut *RUNTIME.lock() {
        Some(runtime) => runtime.handle().clone(),
        none => none.insert(weir_base::runtime::start("weir-store", 1)?).handle().clone(),
    })
}

fn build(url: &str) -> object_store::Result<Arc<dyn Client>> {
    macro_rules! client {
        ($builder:ty) => {{
            let builder = <$builder>::from_env().with_url(url).with_retry(RETRY);
            Arc::new(builder.with_http_connector(CountingConnector(url.into())).build()?)
        }};
    }
    Ok(match url.split_once(':') {
        Some(("s3", _)) => client!(AmazonS3Builder),
        Some(("gs", _)) => client!(GoogleCloudStorageBuilder),
        _ => client!(MicrosoftAzureBuilder),
    })
}

/// Counts below the retries, so that the count is what the store bills.
#[derive(Debug)]
struct CountingConnector(Arc<str>);

#[derive(Debug)]
struct CountingService {
    url: Arc<str>,
    inner: HttpClient,
}

impl HttpConnector for CountingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // An endpoint is `http:` only if the operator wrote that, and the stores' own tools obey it.
        let inner = ReqwestConnector::default().connect(&options.clone().with_allow_http(true))?;
        Ok(HttpClient::new(CountingService { url: Arc::clone(&self.0), inner }))
    }
}

#[async_trait::async_trait]
impl HttpService for CountingService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let reply = self.inner.execute(request).await;
        requests::count(&self.url, reply.as_ref().ok().map(|reply| reply.status().as_u16()));
        reply
    }
}
