//! The `backoff` decision.

use std::fmt;

use axum::extract::State;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use weir::backoff::{Bucket, Failure};
use weir_base::clock;

use crate::http::{ApiError, App, Json, JsonBody};

/// With neither an error nor a pressure, it only asks for the remaining delay.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Report {
    /// `TABLE/BUCKET`, `TABLE/PARTITION/BUCKET` or any other name.
    #[cfg_attr(test, schemars(with = "String"))]
    bucket: BucketName,
    /// Fluss's name or number.
    #[cfg_attr(test, schemars(with = "Option<String>", extend("type" = ["string", "integer", "null"])))]
    error: Option<Error>,
    /// The retries so far.
    #[cfg_attr(test, schemars(with = "Option<u32>"))]
    attempt: Option<Attempt>,
    /// From 0 to 1.
    #[cfg_attr(test, schemars(with = "Option<f32>"))]
    pressure: Option<Pressure>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Wait {
    /// The bucket's whole remaining wait.
    delay_ms: u64,
    /// Given only for an error that Weir knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    retriable: Option<bool>,
    /// Given if the error means that the client's metadata is stale.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    refresh_metadata: bool,
}

pub(super) async fn backoff(
    State(app): State<App>,
    JsonBody(report): JsonBody<Report>,
) -> Result<Json<Wait>, ApiError> {
    let Report { bucket: BucketName(bucket), error, attempt, pressure } = report;
    if matches!(attempt, Some(Attempt(1..))) && error.is_none() && pressure.is_none() {
        return Err(ApiError::bad_request("`attempt` needs an `error`, such as DISK_WRITE_LOCKED"));
    }
    let (failure, known) = match error {
        Some(Error::Known(failure)) => (Some(failure), Some(failure)),
        // The caller asks because it means to retry, and a wait is safer than none.
        Some(Error::Unknown) => (Some(Failure::RETRIABLE), None),
        Some(Error::None) | None => (None, None),
    };
    let backoff = app.host.backoff();
    // The error goes last, so that error 72 is full pressure whatever figure came with it.
    let after_pressure = pressure.map(|Pressure(pressure)| backoff.on_pressure(&bucket, pressure));
    let attempt = attempt.map_or(0, |Attempt(attempt)| attempt);
    let after_error = failure.map(|failure| backoff.on_failure(&bucket, failure, attempt));
    let wait = after_error.or(after_pressure).unwrap_or_else(|| backoff.remaining(&bucket));
    Ok(Json(Wait {
        delay_ms: clock::millis(wait),
        retriable: known.map(Failure::is_retriable),
        refresh_metadata: known.is_some_and(Failure::means_stale_metadata),
    }))
}

struct BucketName(Bucket);

enum Error {
    /// Fluss's `NONE`, so that a client can pass on every reply as it is.
    None,
    Known(Failure),
    Unknown,
}

struct Attempt(u32);

struct Pressure(f32);

/// A field that is read from a number or from text, without a copy of the text. `None` refuses a
/// value as not being what is `EXPECTED`.
trait Field: Sized {
    const EXPECTED: &str;

    /// A number may come in quotes, which is the only way that JSON can carry NaN.
    fn from_text(text: &str) -> Option<Result<Self, String>> {
        Self::from_number(text.trim().parse().ok()?).map(Ok)
    }

    fn from_number(_: f64) -> Option<Self> {
        None
    }
}

impl Field for BucketName {
    const EXPECTED: &str = "text such as `7/0`";

    fn from_text(text: &str) -> Option<Result<Self, String>> {
        Some(text.parse::<Bucket>().map(Self).map_err(|error| error.to_string()))
    }
}

impl Field for Error {
    const EXPECTED: &str = "an error's name or number, such as DISK_WRITE_LOCKED or 70";

    fn from_text(text: &str) -> Option<Result<Self, String>> {
        let name = Some(text.trim()).filter(|name| (1..=MAX_ERROR_BYTES).contains(&name.len()))?;
        if let Some(failure) = Failure::from_name(name) {
            return Some(Ok(Self::Known(failure)));
        }
        if let Some(meant) = Failure::likely_name(name) {
            return Some(Err(format!("no error is called `{name}`: did you mean `{meant}`?")));
        }
        match name.parse::<i32>() {
            Ok(code) => Self::from_number(code.into()).map(Ok),
            Err(_) if name.eq_ignore_ascii_case("NONE") => Some(Ok(Self::None)),
            Err(_) => Some(Ok(Self::Unknown)),
        }
    }

    fn from_number(number: f64) -> Option<Self> {
        match Some(number as i32).filter(|&code| f64::from(code) == number)? {
            0 => Some(Self::None),
            code => Some(Failure::from_code(code).map_or(Self::Unknown, Self::Known)),
        }
    }
}

const MAX_ERROR_BYTES: usize = 128;

impl Field for Attempt {
    const EXPECTED: &str = "a whole number from 0 up";

    /// The cast saturates, and the delay has long reached its cap by then.
    fn from_number(number: f64) -> Option<Self> {
        (number >= 0.0 && number.fract() == 0.0).then_some(Self(number as u32))
    }
}

impl Field for Pressure {
    const EXPECTED: &str = "a number from 0 to 1";

    fn from_number(number: f64) -> Option<Self> {
        Some(Self(number as f32))
    }
}

struct FieldVisitor<F>(std::marker::PhantomData<F>);

impl<F: Field> Visitor<'_> for FieldVisitor<F> {
    type Value = F;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(F::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<F, E> {
        let invalid = || E::invalid_value(de::Unexpected::Other("text"), &self);
        F::from_text(text).ok_or_else(invalid)?.map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<F, E> {
        let invalid = || E::custom(format_args!("`{number}` is not {}", F::EXPECTED));
        F::from_number(number).ok_or_else(invalid)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<F, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<F, E> {
        self.visit_f64(number as f64)
    }
}

macro_rules! deserialize_fields {
    ($($field:ty),*) => {$(
        impl<'de> Deserialize<'de> for $field {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(FieldVisitor(std::marker::PhantomData))
            }
        }
    )*};
}
deserialize_fields!(BucketName, Error, Attempt, Pressure);
