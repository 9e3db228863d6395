//! From a file to native code, through the cache. Each way that can go wrong is a [`LoadError`].

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use wasmtime::Engine;
use wasmtime::component::{Component, InstancePre, Linker};

use super::Sandboxes;
use super::guest::Guest;
use crate::domain::Digest;

/// Compiling cannot be interrupted, so its input is bounded. A Python guest is under 20 MiB.
const MAX_COMPONENT: u64 = 128 << 20;
const CONTRACT: &str = "bothy:agent/";
const CONTRACT_VERSION: &str = "@0.1.";

/// Why a component cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub(super) String);

/// Reads a component's file.
pub fn read_component(path: &Path) -> Result<Arc<[u8]>, LoadError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_COMPONENT + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 > MAX_COMPONENT => Err(LoadError("it is over 128 MiB".into())),
        Ok(_) => Ok(bytes.into()),
        Err(error) => Err(LoadError(format!("it cannot be read: {error}"))),
    }
}

impl Sandboxes {
    pub(super) async fn compile(
        &self,
        bytes: Arc<[u8]>,
        digest: Digest,
    ) -> Result<Component, LoadError> {
        if wasmparser::Parser::is_core_wasm(&bytes) {
            let fix = "build it with `--target wasm32-wasip2`";
            return Err(LoadError(format!(
                "it is a core WebAssembly module, not a component; {fix}"
            )));
        }
        if !wasmparser::Parser::is_component(&bytes) {
            return Err(LoadError("it is not a WebAssembly component".into()));
        }
        let key = Digest::of_hashed((digest, self.engine.precompile_compatibility_hash()));
        let file = self.cache.join(format!("{key}.cwasm"));
        if let Ok(component) = load_cached(&self.engine, &file) {
            return Ok(component);
        }
        let engine = self.engine.clone();
        let compile = move || -> wasmtime::Result<_> {
            let component = Component::from_binary(&engine, &bytes)?;
            // Without a cache, the next start is merely slower.
            _ = save(&component.serialize()?, &file);
            Ok(component)
        };
        let compiled =
            tokio::task::spawn_blocking(compile).await.unwrap_or_else(|panic| Err(panic.into()));
        compiled.map_err(|error| LoadError(format!("it does not compile: {error:#}")))
    }
}

/// Resolves the component's imports once, so that starting a sandbox does not.
pub(super) fn link(
    linker: &Linker<Guest>,
    component: &Component,
    world: &str,
) -> Result<InstancePre<Guest>, LoadError> {
    let ty = component.component_type();
    for (name, _) in ty.imports(component.engine()) {
        if name.starts_with(CONTRACT) && !name.contains(CONTRACT_VERSION) {
            let fix = "this Bothy has version 0.1 of the contract; rebuild it with a matching SDK";
            return Err(LoadError(format!("it imports `{name}`, but {fix}")));
        }
    }
    linker
        .instantiate_pre(component)
        .map_err(|error| LoadError(format!("it asks for more than a {world} is given: {error:#}")))
}

#[expect(unsafe_code, reason = "wasmtime cannot verify native code")]
fn load_cached(engine: &Engine, file: &Path) -> wasmtime::Result<Component> {
    // SAFETY: only `save` writes these files, whole and never in place, in a folder that is the
    // user's own and that no Bot can reach.
    unsafe { Component::deserialize_file(engine, file) }
}

fn save(code: &[u8], file: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(file.parent().unwrap_or(file))?;
    let draft = file.with_extension(format!("{:x}", rand::random::<u64>()));
    let write = || {
        let mut out = File::create_new(&draft)?;
        out.write_all(code)?;
        out.sync_all()?;
        fs::rename(&draft, file)
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))
}
