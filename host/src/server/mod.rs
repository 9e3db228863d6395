//! HTTP and AG-UI. A [`Server`] answers `routes`, each turn is seen through by `follow`, whose events
//! go by way of the `hub` to every `stream` on its thread, and `background` tends to the rest.

mod app;
mod auth;
mod background;
mod error;
mod follow;
mod history;
mod hub;
mod metrics;
mod routes;
mod stream;

use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use futures_util::future::OptionFuture;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::runs::Reloader;
use app::App;

/// Runs that execute at once. More wait for their turn.
pub const SANDBOXES: u32 = 4096;

/// How long clients get to read their last events.
const FAREWELL: Duration = Duration::from_secs(1);

/// A running server, or a worker.
pub struct Server {
    app: Arc<App>,
    /// A worker has none.
    http: Option<JoinHandle<std::io::Result<()>>>,
}

impl Server {
    /// Loads the Bots and starts to work, and to serve if it has a listener and a token. `log` gets a
    /// line for whatever the operator should know.
    pub async fn start(
        hosts: Arc<Reloader>,
        door: Option<(TcpListener, &str)>,
        log: fn(&str),
    ) -> Self {
        let (listener, token) = door.unzip();
        let app = Arc::new(App::new(hosts, token.unwrap_or_default(), log));
        background::start(&app).await;
        let http = listener.map(|listener| {
            // Given a bare router, axum copies every route for each connection.
            let routes = routes::router(app.clone()).into_make_service();
            let serving = axum::serve(listener.tap_io(tune), routes);
            tokio::spawn(
                serving
                    .with_graceful_shutdown(app.draining.clone().cancelled_owned())
                    .into_future(),
            )
        });
        Self { app, http }
    }

    /// Takes no more work, and lets running turns finish until `patience` ends. Those that have not
    /// are left as after a crash, for the next server to resume.
    pub async fn stop(self, patience: impl Future<Output = ()>) {
        let App { draining, ending, tasks, .. } = &*self.app;
        draining.cancel();
        tasks.close();
        tokio::select! {
            () = tasks.wait() => {}
            () = patience => {}
        }
        ending.cancel();
        _ = tokio::time::timeout(FAREWELL, async {
            tokio::join!(tasks.wait(), OptionFuture::from(self.http))
        })
        .await;
    }
}

fn tune(socket: &mut TcpStream) {
    _ = socket.set_nodelay(true);
    // Drops a client that has taken no byte for two minutes.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(socket, 120_000);
}
