//! [`Plugin`]: a component of the `tool` world as a source of tools. Each call has a fresh sandbox.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::compile::link;
use super::guest::Guest;
use super::http::{Http, Network};
use super::wit::tool::ToolPre;
use super::{LoadError, Running, Sandboxes, convert};
use crate::config::Limits;
use crate::domain::{Digest, Secrets, ToolOutput};
use crate::net::{Guarded, Hosts};
use crate::tools::{Call, Listed, Lost, Source};

/// A tool plugin.
pub struct Plugin {
    sandboxes: Arc<Sandboxes>,
    pre: ToolPre<Guest>,
    listed: Arc<[Listed]>,
    network: Arc<Network>,
}

impl Plugin {
    /// Compiles a plugin and lists its tools. Its requests may go to `hosts`, and get `headers`.
    pub async fn load(
        sandboxes: Arc<Sandboxes>,
        bytes: Arc<[u8]>,
        hosts: Hosts,
        headers: HeaderMap,
        secrets: Secrets,
    ) -> Result<Self, LoadError> {
        let component = sandboxes.compile(bytes.clone(), Digest::of(bytes)).await?;
        let linked = link(sandboxes.linkers.tool(&sandboxes.engine), &component, "tool plugin")?;
        let pre = ToolPre::new(linked)
            .map_err(|error| LoadError(format!("it is not a tool plugin: {error:#}")))?;

        let (limits, lister) = (Limits::default(), pre.clone());
        let store = Guest::store(&sandboxes.engine, limits.memory, rand::random(), Http::default());
        let guest = Running::new(
            sandboxes.brief_slot().await,
            store,
            limits.cpu,
            async move |mut store| {
                lister.instantiate_async(&mut store).await?.call_list(&mut store).await
            },
        );
        let listed = guest.finish_loading().await?.into_iter().map(|listed| {
            let spec = listed.spec.try_into().map_err(LoadError)?;
            Ok(Listed { spec, read_hint: listed.read_only, idempotent_hint: false })
        });
        let listed = listed.collect::<Result<_, LoadError>>()?;
        let network = Arc::new(Network { client: Guarded::new(hosts), headers, secrets });
        Ok(Self { sandboxes, pre, listed, network })
    }
}

impl Source for Plugin {
    fn list(&self) -> BoxFuture<'_, Result<Arc<[Listed]>, String>> {
        Box::pin(async { Ok(self.listed.clone()) })
    }

    fn call<'a>(
        &'a self,
        Call { tool, args, key }: Call<'a>,
    ) -> BoxFuture<'a, Result<ToolOutput, Lost>> {
        Box::pin(async move {
            let (limits, pre, name) = (Limits::default(), self.pre.clone(), tool.to_owned());
            let args = Value::Object(args.clone()).to_string();
            let slot = self.sandboxes.brief_slot().await;
            let (http, traffic) = Http::through(self.network.clone(), key);
            let store = Guest::store(&self.sandboxes.engine, limits.memory, rand::random(), http);
            let guest = Running::new(slot, store, limits.cpu, async move |mut store| {
                pre.instantiate_async(&mut store).await?.call_call(&mut store, &name, &args).await
            });
            match guest.finish().await {
                Ok(Ok(parts)) => Ok(ToolOutput { parts: convert::all(parts), is_error: false }),
                Ok(Err(why)) if traffic.any_unanswered() => Err(Lost(why)),
                Ok(Err(why)) => Ok(ToolOutput::error(why + &traffic.refusal())),
                // A request is the only way that a plugin can have changed anything.
                Err(why) if traffic.any_sent() => Err(Lost(format!("the tool failed: {why}"))),
                Err(why) => Ok(ToolOutput::error(format!("The tool failed: {why}"))),
            }
        })
    }
}
