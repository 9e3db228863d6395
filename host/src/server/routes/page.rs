//! The web page: the files of `host/web`, from the binary. They hold no data, and so need no token.

use std::sync::LazyLock;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderMap, StatusCode};
use rust_embed::Embed;

use crate::domain::Digest;

const INDEX: &str = "index.html";

#[derive(Embed)]
#[folder = "web"]
struct Files;

/// The page loads nothing from elsewhere, and has no way to turn a string into markup. Its one inline
/// script is the import map.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let index = Files::get(INDEX).expect("it is built in").data;
    let index = String::from_utf8_lossy(&index);
    let map = index
        .split(r#"<script type="importmap">"#)
        .nth(1)
        .and_then(|rest| rest.split("</script>").next());
    let hash = BASE64_STANDARD.encode(Digest::of(map.unwrap_or_default()).0);
    format!(
        "default-src 'none'; script-src 'self' 'sha256-{hash}'; style-src 'self'; img-src 'self' data:; \
        connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
        require-trusted-types-for 'script'; trusted-types 'none'"
    )
});

/// One route for each file, so that no path from outside is ever looked up.
pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let typed = Files::iter().filter_map(|name| Some((media_type(&name)?, name)));
    typed.fold(Router::new(), |router, (media_type, name)| {
        let route = format!("/{}", name.strip_suffix(INDEX).unwrap_or(&name));
        router.route(&route, get(async move |asked: HeaderMap| serve(&name, media_type, &asked)))
    })
}

fn media_type(name: &str) -> Option<&'static str> {
    Some(match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "txt" => "text/plain; charset=utf-8",
        _ => return None,
    })
}

fn serve(name: &str, media_type: &str, asked: &HeaderMap) -> Response {
    let Some(file) = Files::get(name) else { return StatusCode::NOT_FOUND.into_response() };
    let tag = format!("\"{}\"", Digest(file.metadata.sha256_hash()));
    let headers = [
        (CONTENT_TYPE, media_type),
        (CONTENT_SECURITY_POLICY, &POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
        (ETAG, &tag),
    ];
    match asked.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, file.data).into_response(),
    }
}
