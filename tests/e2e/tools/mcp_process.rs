//! The life of an MCP server's process.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bothy::config::Setting;
use bothy::tools::{Mcp, Source};
use futures_util::future::join_all;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process, waitid};
use serde_json::json;

use super::{Disk, SECRET, call, names, ok, refused, secrets, settings, stdio};
use crate::support::relay::{self, Relay};

/// `script` in a shell in `cwd`, where `"$@"` is `command` and `$KEY` is the secret.
fn shell(script: &str, command: &[String], cwd: &Path) -> Mcp {
    let command = [&["sh", "-c", script, "sh"].map(String::from), command].concat();
    Mcp::stdio("crm", &command, &settings(&[("KEY", SECRET)]), cwd, secrets())
}

fn relay() -> Relay {
    Relay::start(
        &["ok", "die"],
        |tool, _| if tool == "die" { relay::die() } else { relay::text("") },
    )
}

#[tokio::test]
async fn a_server_that_died_is_started_again_even_if_it_died_idle() {
    let relay = relay();
    let mcp = stdio(&relay.command());
    assert!(call(&mcp, "die", json!({})).await.unwrap_err().0.contains("exit status: 1"));
    ok(&mcp, "ok", json!({})).await;

    let pid = Pid::from_raw(relay.pid()).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    ok(&mcp, "ok", json!({})).await;
    assert_eq!(relay.calls().len(), 3);
}

#[tokio::test]
async fn a_crash_loop_is_stopped_but_crashes_between_answers_are_not_one() {
    let relay = relay();
    let mcp = stdio(&relay.command());
    for _ in 0..4 {
        call(&mcp, "die", json!({})).await.unwrap_err();
    }
    ok(&mcp, "ok", json!({})).await;
    for _ in 0..6 {
        call(&mcp, "die", json!({})).await.unwrap_err();
    }
    refused(&mcp, "ok", json!({}), "failed 5 times in a row").await;
}

#[tokio::test]
async fn a_failed_start_is_shared_and_shows_the_masked_end_of_stderr() {
    let disk = Disk::new(&[]);
    let script = r#"echo >>starts; seq 50000 >&2; printf '\033[31mbad key %s' $KEY >&2; exit 3"#;
    let mcp = shell(script, &[], &disk.root);
    for error in join_all([mcp.list(), mcp.list(), mcp.list()]).await {
        let error = error.unwrap_err();
        assert!(error.starts_with("The MCP server `crm` could not start"), "{error}");
        assert!(error.contains("exit status: 3") && error.len() < 2200, "{error}");
        assert!(error.ends_with("50000\nbad key [secret]"), "{error}");
    }
    assert_eq!(disk.get("starts"), "\n");
}

#[tokio::test]
async fn a_missing_program_or_variable_is_named() {
    refused(&stdio(&["./absent".into()]), "ok", json!({}), "running `./absent`").await;
    let env = [("KEY".into(), Setting::Env { variable: "CRM_KEY".into(), value: None })].into();
    let mcp = Mcp::stdio("crm", &["true".into()], &env, Path::new("."), secrets());
    assert!(mcp.list().await.unwrap_err().contains("CRM_KEY is not set"));
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let mcp = shell("cat >/dev/null", &[], Path::new("."));
    let error = mcp.with_start_timeout(Duration::from_millis(50)).list().await.unwrap_err();
    assert!(error.contains("did not answer within 50ms"), "{error}");
}

#[tokio::test]
async fn an_old_server_is_never_sent_the_new_opening_and_may_print_a_banner() {
    let (disk, relay) = (Disk::new(&[]), relay());
    let old = relay.command_with(&["--revision", "old"]);
    let mcp = shell(r#"echo Welcome; tee -a input | "$@""#, &old, &disk.root);
    assert_eq!(names(&mcp).await, ["ok", "die"]);
    let input = disk.get("input");
    assert!(input.contains("initialize") && !input.contains("server/discover"), "{input}");
}

#[tokio::test]
async fn a_relative_command_is_found_from_the_working_folder() {
    let (disk, relay) = (Disk::new(&[]), relay());
    disk.link("start", "/usr/bin/env");
    let command = [vec!["./start".into()], relay.command()].concat();
    let mcp = Mcp::stdio("crm", &command, &settings(&[]), &disk.root, secrets());
    assert_eq!(names(&mcp).await, ["ok", "die"]);
}

#[tokio::test]
async fn a_server_leads_its_own_group_and_closing_ends_even_a_stubborn_grandchild() {
    let (disk, relay) = (Disk::new(&[]), relay());
    let pipe = disk.root.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // The read ends when the last process that holds the pipe does.
    let held = std::thread::spawn(move || File::open(pipe)?.read_to_end(&mut Vec::new()));
    let script = r#"exec 3>pipe; trap '' TERM; tail -f /dev/null & exec "$@""#;
    let mcp = shell(script, &relay.command(), &disk.root);
    ok(&mcp, "ok", json!({})).await;
    let pid = Pid::from_raw(relay.pid());
    assert_eq!(getpgid(pid).ok(), pid);
    assert!(!held.is_finished());

    mcp.close().await;
    held.join().unwrap().unwrap();
    refused(&mcp, "ok", json!({}), "shut down").await;
}

#[tokio::test]
async fn nothing_starts_before_it_is_used() {
    let disk = Disk::new(&[]);
    shell("echo >started", &[], &disk.root).close().await;
    assert_eq!(fs::read_dir(&disk.root).unwrap().count(), 0);
}
