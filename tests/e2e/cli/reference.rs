//! Whole turns against the MCP project's own servers.

use serde_json::json;

use crate::support::model::{Model, calls, subtask, text};
use crate::support::project::{Project, assert_has};
use crate::support::relay::tests_path;

fn assistant(model: &Model, server: &str, arguments: &str) -> Project {
    let server = tests_path(&format!("node_modules/.bin/mcp-server-{server}"));
    let tools = format!(
        "[tools.ref]\ncommand = ['{server}', '{arguments}']\ntrust_hints = true\nread = ['get-*', 'echo']"
    );
    Project::new(format!(
        "{}{tools}\n[bots.helper]\nmodel = 'main'\ntools = ['ref_*']",
        model.table()
    ))
}

#[test]
fn a_subtask_reads_through_the_filesystem_server_and_the_write_waits_for_a_yes() {
    let model = Model::start(|asked| match (asked.prompt().as_str(), &asked.results()[..]) {
        ("read it", []) => calls([("ref_read_text_file", json!({"path": "in.txt"}))]),
        ("go", []) => calls([subtask("read it")]),
        ("go", [report]) => {
            calls([("ref_write_file", json!({"path": "out.txt", "content": report}))])
        }
        (_, results) => text(results.concat()),
    });
    let project = assistant(&model, "filesystem", "files");
    project.write("files/in.txt", "grüß dich");
    project.run("go").waits();
    assert!(!project.path("files/out.txt").exists());
    project.allow();
    project.resume().answer();
    assert_has(project.read("files/out.txt"), r#""answer":"grüß dich""#);
}

#[test]
fn text_and_images_of_the_everything_server_reach_the_model() {
    let model = Model::start(|asked| match asked.all("tool") {
        results if results.is_empty() => calls([
            ("ref_get-sum", json!({"a": 2, "b": 3})),
            ("ref_get-sum", json!({"a": "two"})),
            ("ref_get-tiny-image", json!({})),
        ]),
        results => text(results.join(" | ")),
    });
    let project = assistant(&model, "everything", "stdio");
    let answer = project.run("go").answer();
    assert_has(&answer, "The sum of 2 and 3 is 5.");
    assert_has(&answer, "do not fit its schema");
    assert_has(&model.requests()[1].0, "data:image/png;base64,iVBOR");
}
