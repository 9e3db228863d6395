//! The tool sources, driven through `Source`: MCP against real servers, the computer against real
//! folders and loopback servers.

mod changes;
mod confinement;
mod fetch;
mod files;
mod hosts;
mod mcp_calls;
mod mcp_http;
mod mcp_process;
mod mcp_reference;

use std::fs;
use std::path::{Path, PathBuf};

use bothy::config::{ComputerConfig, Setting};
use bothy::domain::{Secrets, ToolOutput, text_of};
use bothy::tools::{Computer, Lost, Mcp, Source};
use indexmap::IndexMap;
use serde_json::Value;
use tempfile::TempDir;

const SECRET: &str = "sk-0123456789";

fn secrets() -> Secrets {
    Secrets::new([SECRET])
}

async fn call(source: &dyn Source, tool: &str, args: Value) -> Result<ToolOutput, Lost> {
    source.call(bothy::tools::Call { tool, args: args.as_object().unwrap(), key: None }).await
}

/// The text of a call that must succeed.
async fn ok(source: &dyn Source, tool: &str, args: Value) -> String {
    let output = call(source, tool, args.clone()).await.unwrap();
    assert!(!output.is_error, "{tool} {args}: {output:?}");
    text_of(&output.parts).into_owned()
}

/// The text of a call that must be refused with words that include `why`.
async fn refused(source: &dyn Source, tool: &str, args: Value, why: &str) -> String {
    let output = call(source, tool, args.clone()).await.unwrap();
    let text = text_of(&output.parts).into_owned();
    assert!(output.is_error && text.contains(why), "{tool} {args}: no {why:?} in {output:?}");
    text
}

async fn names(source: &dyn Source) -> Vec<String> {
    source.list().await.unwrap().iter().map(|tool| tool.spec.name.clone()).collect()
}

fn settings(pairs: &[(&str, &str)]) -> IndexMap<String, Setting> {
    pairs.iter().map(|&(name, value)| (name.into(), Setting::Literal(value.into()))).collect()
}

fn stdio(command: &[String]) -> Mcp {
    Mcp::stdio("crm", command, &IndexMap::new(), Path::new("."), secrets())
}

fn http(url: &str) -> Mcp {
    Mcp::http("crm", &url.parse().unwrap(), &IndexMap::new(), secrets())
}

/// A workspace, `root`, with room around it for what lies outside.
struct Disk {
    outer: TempDir,
    root: PathBuf,
}

impl Disk {
    fn new(files: &[(&str, &str)]) -> Self {
        let outer = TempDir::new().unwrap();
        let disk = Self { root: outer.path().join("work"), outer };
        fs::create_dir(&disk.root).unwrap();
        for (path, text) in files {
            disk.put(path, text);
        }
        disk
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    fn link(&self, path: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(path)).unwrap();
    }

    fn computer(&self) -> Computer {
        self.computer_hiding(&[], &[])
    }

    fn computer_hiding(&self, hide: &[&str], own: &[&str]) -> Computer {
        let hide = hide.iter().map(|&pattern| pattern.into()).collect();
        let config = ComputerConfig { hide, ..Default::default() };
        let own: Vec<_> = own.iter().map(|path| self.root.join(path)).collect();
        Computer::new(self.root.clone(), false, &config, &own, secrets()).unwrap()
    }
}
