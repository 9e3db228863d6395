//! [`Failure`]: the client library's errors, sorted by whether the call may have run, and put in
//! words. Each text continues "The MCP server `name` …".

use rmcp::ServiceError;
use rmcp::model::ErrorCode;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use crate::net::cause_of;

type HttpError = StreamableHttpError<reqwest::Error>;

/// Why a call has no result.
pub enum Failure {
    NotRun(String),
    Unknown(String),
}

impl Failure {
    /// Sorts the error of a call. `epitaph` says how the process ended, if it did.
    pub fn of(error: &ServiceError, epitaph: &str) -> Self {
        let cause = cause(error);
        match error {
            // An internal error can come half-way, and the library makes one up for a lost stream.
            ServiceError::McpError(data) if data.code != ErrorCode::INTERNAL_ERROR => {
                Self::NotRun(format!("refused the call: {cause}"))
            }
            ServiceError::TransportSend(error) if was_turned_away(error) => {
                Self::NotRun(format!("did not run the call: {cause}{epitaph}"))
            }
            _ => Self::Unknown(format!("failed during the call: {cause}{epitaph}")),
        }
    }
}

/// Whether the connection is of no more use after `error`.
pub fn is_fatal(error: &ServiceError) -> bool {
    matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_))
}

fn was_turned_away(error: &DynamicTransportError) -> bool {
    match error.error.downcast_ref() {
        Some(HttpError::Client(error)) => error.is_connect(),
        Some(HttpError::HttpStatus(error)) => error.status == 429,
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => true,
        // The library keeps these statuses only as text.
        Some(HttpError::UnexpectedServerResponse(text)) => text.starts_with("HTTP 4"),
        Some(HttpError::SessionExpired) => true,
        Some(_) => false,
        // Nothing reads the child's stdin.
        None => error.error.is::<std::io::Error>(),
    }
}

/// What went wrong with a request.
pub fn cause(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(data) => data.to_string(),
        ServiceError::TransportSend(error) => transport_cause(error),
        ServiceError::TransportClosed => "the connection closed".into(),
        ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        _ => error.to_string(),
    }
}

/// What went wrong with the opening request.
pub fn handshake_cause(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::JsonRpcError(data) => data.to_string(),
        ClientInitializeError::TransportError { error, .. } => transport_cause(error),
        ClientInitializeError::ConnectionClosed(_) => "the connection closed".into(),
        ClientInitializeError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        _ => error.to_string(),
    }
}

fn transport_cause(error: &DynamicTransportError) -> String {
    match error.error.downcast_ref() {
        // Only the innermost cause: the outer ones quote the URL, which may hold a key.
        Some(HttpError::Client(error)) => cause_of(error),
        Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
            "it wants other credentials, as in `headers = { Authorization = { env = \"NAME\" } }`"
                .into()
        }
        Some(HttpError::ResponseBodyTooLarge { max_size }) => too_large(*max_size),
        Some(error) => error.to_string(),
        None => "the connection closed".into(),
    }
}

fn too_large(limit: usize) -> String {
    format!("its answer is larger than {} MiB", limit >> 20)
}
