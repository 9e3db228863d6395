//! How every HTTP client of the host starts out.

use std::error::Error;
use std::time::Duration;

use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A builder for a client that will talk to `url`'s server.
///
/// It follows no redirect, since one would carry keys in custom headers to another server.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("bothy/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    // Reading the system's root certificates takes longer than a whole local turn.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

/// The innermost cause of `error`, such as "Connection refused", which is the part that helps.
pub fn cause_of(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
