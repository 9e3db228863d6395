//! The ancestry fields of runs, jobs and requests.

use super::*;
use crate::support::served::Served;

fn parked_grandchild(desk: &Desk) -> Project {
    let project = desk.team("");
    project
        .run(json!([
            ask("a", json!([subtask(json!([])), ask("b", json!([pay("x")]))])),
            message("a-1", json!([])),
            gather(1)
        ]))
        .waits();
    project
}

/// These fields of each item, joined.
fn fields(items: &Value, names: &[&str]) -> Vec<String> {
    let field = |item: &Value, name: &&str| {
        item.get(name).map_or("-".into(), |value| value.to_string().replace('"', ""))
    };
    let line =
        |item: &Value| names.iter().map(|name| field(item, name)).collect::<Vec<_>>().join(" ");
    items.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn runs_jobs_and_requests_carry_their_ancestry() {
    let desk = Desk::start();
    let project = parked_grandchild(&desk);
    let state = Served::start(&project).get("/api/state");
    let runs = ["t.2.4 2 b-1 a-1", "t.2.2 2 - a-1", "t.2 1 a-1 -", "t 0 - -"];
    assert_eq!(fields(&state["runs"], &["threadId", "depth", "job", "parentJob"]), runs);
    assert_eq!(
        fields(&state["jobs"], &["name", "bot", "status", "rootName", "parentJob"]),
        ["b-1 b waiting helper a-1", "a-1 a waiting helper -"]
    );
    let digest = bothy::domain::Digest::of(std::fs::read(guest("puppet")).unwrap());
    let common = format!("2 {} sha256:{digest} t", env!("CARGO_PKG_VERSION"));
    for records in [&state["runs"], &state["jobs"], &project.list(&["runs"]).into()] {
        let found = fields(
            records,
            &["metadataVersion", "bridgeVersion", "componentDigest", "rootSession"],
        );
        assert!(found.iter().all(|each| *each == common), "{found:?}");
    }
    assert_eq!(
        fields(&state["approvals"], &["owner", "rootSession", "job", "parentJob"]),
        ["helper t b-1 a-1"]
    );

    let own_child = desk.team("");
    own_child.run(json!([ask("a", json!([pay("x")]))])).waits();
    assert_eq!(
        fields(&own_child.list(&["approvals"]).into(), &["owner", "rootSession", "parentJob"]),
        ["helper t -"]
    );
}

#[test]
fn records_without_those_fields_are_read_and_go_on() {
    let desk = Desk::start();
    let project = parked_grandchild(&desk);
    let store = project.database();
    store.execute("UPDATE runs SET metadata = '{}'");
    store.execute(store.either(
 "UPDATE approvals SET request = json_remove(request, '$.owner', '$.rootSession', '$.parentJob')",
 "UPDATE approvals SET request = request::jsonb - 'owner' - 'rootSession' - 'parentJob'"));
    let state = Served::start(&project).get("/api/state");
    assert_eq!(
        fields(&state["jobs"], &["name", "rootSession", "parentJob"]),
        ["b-1 - -", "a-1 - -"]
    );
    project.allow();
    assert_has(project.resume().answer(), "pay x");
}

#[test]
fn an_unknown_field_survives_a_rewrite() {
    let desk = Desk::start();
    let project = parked_grandchild(&desk);
    let older = format!("replace(metadata, '{}', '0.0.1')", env!("CARGO_PKG_VERSION"));
    project
        .database()
        .execute(&format!(r#"UPDATE runs SET metadata = '{{"colour":[1],' || substr({older}, 2)"#));
    project.allow();
    project.resume().answer();
    let state = Served::start(&project).get("/api/state");
    let rewritten = format!("[1] {}", env!("CARGO_PKG_VERSION"));
    assert_eq!(fields(&state["jobs"], &["colour", "bridgeVersion"]), [&*rewritten; 2]);
    // The job has been continued, and only the subtask was not taken up again.
    assert_eq!(
        fields(&state["runs"], &["colour", "bridgeVersion"]),
        [&rewritten, &rewritten, "[1] 0.0.1", &rewritten, &rewritten]
    );
}
