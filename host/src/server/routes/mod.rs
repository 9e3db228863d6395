//! The routes, and the OpenAPI document that is generated from them.

mod agui;
mod allowed;
mod approvals;
mod bots;
mod health;
mod page;
mod paging;
mod routines;
mod runs;
mod threads;

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router, middleware};
use http::{Method, StatusCode, Uri};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoResponses, OpenApi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::app::App;
use super::auth;
use super::error::ApiError;

type Shared = State<Arc<App>>;
type Reply<T> = Result<Json<T>, ApiError>;

#[derive(OpenApi)]
#[openapi(info(title = "Bothy"), security(("token" = [])), components(schemas(ApiError)))]
struct Document;

/// What any `/api` route may answer.
#[derive(IntoResponses)]
#[expect(dead_code, reason = "it only describes")]
enum Refusals {
    /// The request is malformed.
    #[response(status = 400)]
    Malformed(ApiError),
    /// The token is missing or wrong.
    #[response(status = 401)]
    Unauthorized(ApiError),
    /// The path names nothing.
    #[response(status = 404)]
    Missing(ApiError),
    /// The Bot does not load, the store fails, or the server is shutting down.
    #[response(status = 503)]
    Unavailable(ApiError),
}

pub(super) fn router(app: Arc<App>) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(bots::list_bots))
        .routes(routes!(bots::describe_bot))
        .routes(routes!(agui::run_bot))
        .routes(routes!(threads::list_threads))
        .routes(routes!(threads::erase_thread))
        .routes(routes!(threads::list_messages))
        .routes(routes!(threads::attach))
        .routes(routes!(runs::state))
        .routes(routes!(runs::stop_run))
        .routes(routes!(approvals::list_approvals))
        .routes(routes!(approvals::decide))
        .routes(routes!(allowed::list_allowed))
        .routes(routes!(allowed::revoke))
        .routes(routes!(routines::list_routines))
        .routes(routes!(routines::start_routine))
        .routes(routes!(routines::list_suggestions))
        .routes(routes!(routines::start_suggestion))
        .routes(routes!(health::health))
        .routes(routes!(health::metrics))
        .split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    // A handler is cloned for each request.
    let document = Arc::new(document);
    let not_allowed = async |method: Method| {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route takes no {method}"))
    };
    router
        .route("/api/openapi.json", get(async move || Json(&*document).into_response()))
        .merge(page::routes())
        .fallback(async |uri: Uri| ApiError::missing("route", uri.path()))
        .method_not_allowed_fallback(not_allowed)
        .layer(middleware::from_fn_with_state(app.clone(), auth::require_token))
        .with_state(app)
}

/// Does `work` on a task of its own. A client that leaves drops its handler, which must not drop a
/// claim. The work gives its reply, and then goes on with the rest.
async fn detached<T: Send + 'static, F: Future<Output = ()> + Send>(
    app: &App,
    work: impl Future<Output = Result<(T, F), ApiError>> + Send + 'static,
) -> Result<T, ApiError> {
    if app.draining.is_cancelled() {
        return Err(ApiError::draining());
    }
    let (reply, replied) = tokio::sync::oneshot::channel();
    app.tasks.spawn(async move {
        match work.await {
            Err(refusal) => drop(reply.send(Err(refusal))),
            Ok((answer, rest)) => {
                drop(reply.send(Ok(answer)));
                rest.await;
            }
        }
    });
    replied.await.unwrap_or_else(|_| Err(ApiError::draining()))
}
