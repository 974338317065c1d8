//! A store's errors, as one line with the cause and the fix.

use std::error::Error;
use std::io::{self, ErrorKind};

use object_store::RetryError;
use weir_base::text::printable;

/// The library's own text has the request's URL, which can hold a signature, and its duration, which
/// would make each alert a new one.
pub(super) fn explain(error: object_store::Error) -> io::Error {
    let root = root_cause(&error);
    let Some(request) = causes(&error).find_map(|cause| cause.downcast_ref::<RetryError>()) else {
        return io::Error::other(format!("the store cannot be used: {root}"));
    };
    let Some(status) = request.status() else {
        return io::Error::other(format!(
            "the request to the store or for its credentials failed ({root}): check the endpoint, \
             the region and the credentials in the environment"
        ));
    };
    let code = request.body().and_then(error_code).unwrap_or_default();
    let (kind, fix) = match (status.as_u16(), code) {
        (_, "NoSuchBucket" | "ContainerNotFound") => (ErrorKind::Other, "check the bucket's name"),
        (404, _) => (ErrorKind::NotFound, "there is no such object"),
        (412, _) => (ErrorKind::StaleNetworkFileHandle, "the object was replaced meanwhile"),
        (400 | 401 | 403, _) => (
            ErrorKind::PermissionDenied,
            "check that the credentials have not expired, and their rights and region",
        ),
        (429 | 503, _) => (ErrorKind::ResourceBusy, "it throttles requests, so try again later"),
        _ => (ErrorKind::Other, "try again later"),
    };
    let answer = printable(format!("{status} {code}").trim_end(), 100);
    io::Error::new(kind, format!("the store answered {answer}: {fix}"))
}

pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(|cause| printable(&cause.to_string(), 200)).unwrap_or_default()
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&cause| cause.source())
}

/// All three kinds of store name an error in the same element.
fn error_code(body: &str) -> Option<&str> {
    Some(body.split_once("<Code>")?.1.split_once("</Code>")?.0)
}
