//! `wasi:http` for tool plugins. [`Http`] sends a guest's requests through its plugin's [`Network`],
//! and [`Traffic`] remembers enough of them to say whether a failed call may have had an effect.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, HOST, RANGE};
use http::{HeaderMap, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::guest::Guest;
use crate::domain::Secrets;
use crate::net::{Guarded, SendError};

/// The host holds whole bodies, to mask them. These bound what one call can make it hold.
const MAX_BODY: usize = 16 << 20;
const MAX_IN_FLIGHT: usize = 4;

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

/// What the operator lets one plugin reach.
pub(super) struct Network {
    pub client: Guarded,
    /// Added to each request, out of the guest's sight.
    pub headers: HeaderMap,
    pub secrets: Secrets,
}

/// The requests of one call.
pub(super) struct Traffic {
    sent: AtomicU32,
    answered: AtomicU32,
    refusal: Mutex<Option<String>>,
    in_flight: Semaphore,
    /// The call's idempotency key, and how many requests have had one made of it.
    key: Option<(String, AtomicU32)>,
}

impl Traffic {
    pub fn any_sent(&self) -> bool {
        self.sent.load(SeqCst) > 0
    }

    pub fn any_unanswered(&self) -> bool {
        self.sent.load(SeqCst) > self.answered.load(SeqCst)
    }

    /// Each request that may change something gets a key of its own, unless the guest gave it one.
    fn add_key(&self, request: &mut Request<WasiBody>) {
        if let Some((key, count)) = self.key.as_ref().filter(|_| !request.method().is_safe())
            && let Ok(value) = format!("{key}-{}", count.fetch_add(1, SeqCst) + 1).try_into()
        {
            request.headers_mut().entry("idempotency-key").or_insert(value);
        }
    }

    /// Why a request was not sent, which WASI's error codes cannot tell the guest.
    pub fn refusal(&self) -> String {
        self.refusal.lock().as_ref().map(|why| format!(" ({why})")).unwrap_or_default()
    }
}

/// A guest's access to HTTP. The default is none.
#[derive(Default)]
pub(super) struct Http {
    context: WasiHttpCtx,
    hooks: Hooks,
}

impl Http {
    pub fn through(network: Arc<Network>, key: Option<&str>) -> (Self, Arc<Traffic>) {
        let traffic = Arc::new(Traffic {
            sent: AtomicU32::new(0),
            answered: AtomicU32::new(0),
            refusal: Mutex::default(),
            in_flight: Semaphore::new(MAX_IN_FLIGHT),
            key: key.map(|key| (key.into(), AtomicU32::new(0))),
        });
        (Self { hooks: Hooks(Some((network, traffic.clone()))), ..Self::default() }, traffic)
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Http { context, hooks } = &mut self.http;
        WasiHttpCtxView { hooks, table: &mut self.table, ctx: context }
    }
}

#[derive(Default)]
struct Hooks(Option<(Arc<Network>, Arc<Traffic>)>);

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        mut request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), Error>> + Send> {
        let access = self.0.clone();
        // Here and not in the future, so that they are numbered in the guest's own order.
        if let Some((_, traffic)) = &access {
            traffic.add_key(&mut request);
        }
        Box::new(async move {
            let (network, traffic) = access.ok_or(Error::HttpRequestDenied)?;
            let _turn = traffic.in_flight.acquire().await;
            let response = network.exchange(request, &traffic).await?;
            let body = |bytes| Full::new(bytes).map_err(|never| match never {}).boxed_unsync();
            Ok((response.map(body), Box::new(async { Ok(()) }) as Done))
        })
    }
}

impl Network {
    async fn exchange(
        &self,
        request: Request<WasiBody>,
        traffic: &Traffic,
    ) -> Result<Response<Bytes>, Error> {
        let (mut head, body) = request.into_parts();
        // An echoed secret that is compressed or cut into ranges would get past the mask.
        for name in [ACCEPT_ENCODING, RANGE, HOST] {
            head.headers.remove(name);
        }
        head.headers.extend(self.headers.clone());
        let body = Limited::new(body, MAX_BODY)
            .collect()
            .await
            .map_err(|_| Error::HttpRequestBodySize(None))?;
        let request = Request::from_parts(head, body.to_bytes());
        let request = request.try_into().map_err(|_| Error::HttpRequestUriInvalid)?;

        traffic.sent.fetch_add(1, SeqCst);
        let response = self.client.send(request).await.map_err(|error| {
            let (why, code) = match error {
                SendError::Lost(_) => return Error::ConnectionTerminated,
                SendError::Refused(why) => (why, Error::HttpRequestDenied),
                SendError::NotSent(why) => (why, Error::DestinationUnavailable),
            };
            traffic.sent.fetch_sub(1, SeqCst);
            *traffic.refusal.lock() = Some(why);
            code
        })?;
        let (mut head, body) = Response::<reqwest::Body>::from(response).into_parts();
        let body = Limited::new(body, MAX_BODY)
            .collect()
            .await
            .map_err(|_| Error::HttpResponseIncomplete)?;
        traffic.answered.fetch_add(1, SeqCst);

        for value in head.headers.values_mut() {
            if let Some(masked) = self.secrets.mask_bytes(value.as_bytes()) {
                *value = HeaderValue::from_bytes(&masked).map_err(|_| Error::HttpProtocolError)?;
            }
        }
        let mut body = body.to_bytes();
        if let Some(masked) = self.secrets.mask_bytes(&body) {
            head.headers.insert(CONTENT_LENGTH, masked.len().into());
            body = masked.into();
        }
        Ok(Response::from_parts(head, body))
    }
}
