//! [`ApiError`]: every refusal is a status and `{"error": why}`. [`Body`] and [`Params`] read a
//! request and refuse in that form.

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::header::WWW_AUTHENTICATE;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use crate::runs;
use crate::store::StoreError;

/// A client sends its whole history each time, images included.
const MAX_BODY: usize = 32 << 20;
/// Up to this much is read and thrown away, since a client that is still sending hears no reason.
const MAX_DISCARDED: usize = 4 * MAX_BODY;

/// Why a request was refused.
#[derive(Debug, Serialize, ToSchema)]
pub(super) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    pub error: String,
}

impl ApiError {
    pub fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, error: why.into() }
    }

    pub fn bad(why: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn missing(kind: &str, id: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {kind} `{id:.200}`"))
    }

    pub fn conflict(why: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, why)
    }

    pub fn draining() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down")
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl From<runs::Error> for ApiError {
    fn from(error: runs::Error) -> Self {
        match error {
            runs::Error::Usage(why) => Self::bad(why),
            other => Self::new(StatusCode::SERVICE_UNAVAILABLE, other.to_string()),
        }
    }
}

/// A JSON body, whatever its `Content-Type` says.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let too_large =
            || ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 32 MiB");
        if request.body().size_hint().lower() > MAX_DISCARDED as u64 {
            return Err(too_large());
        }
        let (mut chunks, mut bytes, mut size) =
            (request.into_body().into_data_stream(), Vec::new(), 0);
        while size <= MAX_DISCARDED
            && let Some(chunk) = chunks.next().await
        {
            let chunk =
                chunk.map_err(|error| ApiError::bad(format!("the body broke off: {error}")))?;
            size += chunk.len();
            if size <= MAX_BODY {
                bytes.extend_from_slice(&chunk);
            }
        }
        if size > MAX_BODY {
            return Err(too_large());
        }
        let parsed =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        parsed.map(Self).map_err(|error| {
            ApiError::bad(format!("the body is not the JSON expected: {:.300}", error.to_string()))
        })
    }
}

/// The query string.
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Query::try_from_uri(&parts.uri)
            .map(|Query(params)| Self(params))
            .map_err(|refused| ApiError::bad(refused.body_text()))
    }
}
