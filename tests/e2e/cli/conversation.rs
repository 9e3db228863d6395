//! Threads, attachments and `chat` with no terminal.

use serde_json::json;

use super::{Crm, keyed, puppet};
use crate::support::model::{Model, Says, calls, text};
use crate::support::project::{Project, assert_has, guest};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

fn parrot() -> (Model, Project) {
    let model = Model::start(|asked| text(asked.all("user").join(" + ")));
    let project = Project::new(format!("{}[bots.helper]\nmodel = 'main'", model.table()));
    (model, project)
}

#[test]
fn the_answer_goes_to_stdout_and_progress_to_stderr_in_plain_lines() {
    let (crm, model) = (Crm::start(), Model::calling(|_| calls([keyed("crm_lookup", "a\x1b[2J")])));
    let output = crm.assistant(&model, "").run("go");
    assert_eq!(output.stdout, "lookup a\\u001b[2J\n");
    assert_eq!(output.stderr, "Thread t\n[helper] crm_lookup {\"key\":\"a\\u001b[2J\"}\n");
}

#[test]
fn a_thread_remembers_and_belongs_to_one_bot() {
    let (_model, project) = parrot();
    assert_eq!(project.run("one").answer(), "one");
    assert_eq!(
        project.with_input(&["run", "helper", "-", "--thread", "t"], "\u{feff}två\r\n").answer(),
        "one + två"
    );
    assert_eq!(project.bothy(&["run", "helper", "three"]).answer(), "three");
    assert_eq!(project.column(&["show", "t"], "author"), ["person", "model", "person", "model"]);

    project.add(&format!("[bots.other]\ncomponent = '{}'", guest("puppet")));
    project
        .bothy(&["run", "other", "[]", "--thread", "t"])
        .exits(2, &["belongs to the Bot `helper`"]);
}

#[test]
fn a_subtasks_thread_takes_no_messages() {
    let project = puppet("");
    project.run(json!([["delegate", [[]]]])).answer();
    project.bothy(&["run", "helper", "[]", "--thread", "t.2"]).exits(2, &["subtask"]);
    project.bothy(&["resume", "t.2"]).exits(2, &["resume t"]);
}

#[test]
fn chat_takes_a_line_at_a_time_and_continues_where_it_was() {
    let (_model, project) = parrot();
    assert_eq!(project.with_input(&["chat"], "one\r\n\ntwo\n").answer(), "one\none + two");
    assert_eq!(project.with_input(&["chat", "--continue"], "three").answer(), "one + two + three");
    assert_eq!(project.with_input(&["chat", "helper"], "four\n").answer(), "four");
}

#[test]
fn a_piped_yes_in_chat_answers_nothing() {
    let (crm, model) = (Crm::start(), Model::calling(|_| calls([keyed("crm_pay", "a")])));
    let project = crm.assistant(&model, "");
    project.with_input(&["chat"], "pay\nyes\ny\n").waits();
    assert_eq!((project.pending().len(), crm.calls().len()), (1, 0));
}

#[test]
fn attachments_reach_the_model_and_one_that_cannot_is_refused() {
    let (model, project) = parrot();
    project.write("chart.png", PNG);
    project.write("notes.csv", "\u{feff}名前,sum\r\n");
    let answer = project
        .bothy(&["run", "helper", "look", "--attach", "chart.png", "--attach", "notes.csv"])
        .answer();
    assert_has(&answer, "名前,sum");
    assert!(!answer.contains('\u{feff}'));
    assert_has(&model.requests()[0].0, "data:image/png;base64,iVBORw0KGg");

    project.write("wide.txt", b"\xff\xfea\0");
    project
        .bothy(&["run", "helper", "look", "--attach", "wide.txt"])
        .exits(2, &["wide.txt", "not UTF-8"]);
    project.bothy(&["chat", "--attach", "gone.txt"]).exits(2, &["gone.txt", "No such file"]);
}

#[test]
fn a_reply_that_the_output_limit_cuts_is_continued_and_never_passed_off_as_whole() {
    let model =
        Model::start(|asked| match (asked.all("user")[0].as_str(), asked.all("assistant").len()) {
            ("short", 1) => text("half."),
            _ => Says::Cut("One ".into()),
        });
    let project = Project::new(format!("{}[bots.helper]\nmodel = 'main'", model.table()));
    assert_eq!(project.run("short").answer(), "One half.");
    project.bothy(&["run", "helper", "endless"]).exits(1, &["max_output_tokens"]);
}

#[test]
fn the_model_does_not_see_the_bots_own_calls() {
    let (crm, model) = (Crm::start(), Model::start(|_| text("ok")));
    let project = crm.puppet(&format!("model = 'main'\n{}", model.table()));
    project.run(json!([super::batch(&["peek a"]), ["say", "I looked"], ["complete"]])).answer();
    assert_eq!(model.requests()[0].all("assistant"), ["I looked"]);
    assert_eq!(model.requests()[0].all("tool"), [""; 0]);
}

#[test]
fn a_model_that_refuses_an_image_is_told_of_it_instead_and_the_thread_goes_on() {
    let model = Model::start(|asked| match asked.0.to_string().contains("image_url") {
        true => Says::Refuses(400, json!({"error": {"message": "text only"}})),
        false => text(asked.all("user").join(" + ")),
    });
    let project = Project::new(format!("{}[bots.helper]\nmodel = 'main'", model.table()));
    project.write("chart.png", PNG);
    let output =
        project.bothy(&["run", "helper", "look", "--thread", "t", "--attach", "chart.png"]);
    output.exits(0, &["without images and PDFs", "text only"]);
    assert_has(output.answer(), "[image, image/png, 16 bytes] was left out");
    assert!(project.run("and now?").answer().ends_with(" + and now?"));
}
