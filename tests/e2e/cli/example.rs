//! The example Bot, and the components that are checked in.

use std::process::Command;

use crate::support::project::{Project, REPOSITORY, assert_has};

fn survey(workspace: &str) -> Project {
    let config =
        std::fs::read_to_string(format!("{REPOSITORY}/plugins/survey/bothy.toml")).unwrap();
    Project::new(config.replace("../..", workspace))
}

#[test]
fn the_built_in_components_are_not_stale() {
    let sources = Command::new(format!("{REPOSITORY}/plugins/build-builtin"))
        .arg("--sources")
        .output()
        .unwrap();
    assert!(sources.status.success());
    let recorded = std::fs::read(format!("{REPOSITORY}/host/builtin/sources.sha256")).unwrap();
    assert!(sources.stdout == recorded, "run plugins/build-builtin and commit host/builtin");
}

#[test]
fn the_survey_reports_on_this_repository_with_four_subtasks_and_no_model() {
    let project = survey(REPOSITORY);
    let report = project.bothy(&["run", "survey", "Survey this folder"]).answer();
    assert_has(&report, "| .rs ");
    assert_has(&report, "- Cargo.lock: ");
    assert_eq!(project.statuses(), ["done"; 5]);
}

#[test]
fn the_survey_counts_right_across_pages_and_leaves_out_what_is_not_text() {
    let project = survey("files");
    project.write("files/big.log", "a line of the log, long enough\n".repeat(10_000));
    project.write("files/one line.json", "x".repeat(300_000));
    project.write("files/søk/a.py", "\u{feff}x = 1\r\n\r\n# FIXME: rounding\r\n");
    project.write("files/b.py", "y = 2");
    project.write("files/blob.bin", b"\0\xff\x01");
    let report = project.bothy(&["run", "survey", "go"]).answer();
    assert_has(
        &report,
        "Text files: 4, with 10005 lines. Left out as binary, unreadable or over 1 MiB: 1.",
    );
    assert_has(&report, "| .py        |      2 |        4 |        1 |");
    assert_has(&report, "- søk/a.py:3: FIXME: rounding");
    assert_has(project.bothy(&["run", "survey", "Only søk/, please"]).answer(), "Text files: 1,");
}

#[test]
fn an_empty_folder_gets_an_empty_report() {
    let project = survey("files");
    std::fs::create_dir(project.path("files")).unwrap();
    assert_has(project.bothy(&["run", "survey", "go"]).answer(), "Text files: 0");
}

#[test]
fn asked_to_save_a_subtask_hands_the_write_back_and_the_person_is_asked() {
    let project = survey("files");
    project.write("files/a.txt", "one\n");
    project
        .bothy(&["run", "survey", "Survey and save it as report.md.", "--thread", "t"])
        .exits(3, &["handed back: computer_write"]);
    assert!(!project.path("files/report.md").exists());
    assert_eq!(project.statuses(), ["waiting", "done", "handed-back"]);
    project.allow();
    let answer = project.resume().answer();
    assert_eq!(answer, project.read("files/report.md") + "\nSaved as report.md.");
}
