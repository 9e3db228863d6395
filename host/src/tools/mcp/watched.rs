//! [`Watched`]: a transport that sets [`Flags`] as messages pass.
//!
//! The client library runs notification handlers as tasks of their own, so a call's result could
//! overtake the "list changed" that the server sent before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage, ServerNotification};
use rmcp::transport::Transport;

/// What has happened on a connection.
#[derive(Default)]
pub struct Flags {
    pub list_changed: AtomicBool,
    /// It takes no more calls.
    pub ended: AtomicBool,
}

pub struct Watched<T>(pub T, pub Arc<Flags>);

impl<T: Transport<RoleClient>> Transport<RoleClient> for Watched<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.0.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let message = self.0.receive().await;
        match &message {
            None => self.1.ended.store(true, Ordering::SeqCst),
            Some(ServerJsonRpcMessage::Notification(note)) => {
                if let ServerNotification::ToolListChangedNotification(_) = note.notification {
                    self.1.list_changed.store(true, Ordering::SeqCst);
                }
            }
            Some(_) => {}
        }
        message
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.0.close().await
    }
}
