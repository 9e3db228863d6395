//! The bearer token that every `/api` route needs.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::StatusCode;
use http::header::AUTHORIZATION;

use super::app::App;
use super::error::ApiError;
use crate::domain::Digest;

/// It goes by the path, so that a route cannot be added without it.
pub(super) async fn require_token(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    if request.uri().path().starts_with("/api") {
        let header = request
            .headers()
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let refuse = |why| Err(ApiError::new(StatusCode::UNAUTHORIZED, why));
        match header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
            None => return refuse("no token; send the header `Authorization: Bearer TOKEN`"),
            // Comparing digests, the time taken says nothing about the token.
            Some((_, token)) if Digest::of(token.trim()) != app.token => {
                return refuse("the token is wrong");
            }
            Some(_) => {}
        }
    }
    Ok(next.run(request).await)
}
