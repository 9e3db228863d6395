//! The assistant compacts a thread that outgrows the model's context, and the record keeps it all.

use serde_json::json;

use super::{Crm, keyed};
use crate::support::model::{Asked, Model, Says, calls, text};
use crate::support::project::{Project, assert_has};

fn is_summarising(asked: &Asked) -> bool {
    asked.system().contains("You keep the notes")
}

/// A model with room for `bytes` of messages. Its notes keep every word that starts with `fact`.
fn cramped(bytes: usize, reply: impl Fn(&Asked) -> Says + Send + Sync + 'static) -> Model {
    Model::start(move |asked| {
        if asked.0["messages"].to_string().len() > bytes {
            let error = json!({"message": "This model's maximum context length is small.", "code": "context_length_exceeded"});
            Says::Refuses(400, json!({"error": error}))
        } else if is_summarising(asked) {
            text(format!("NOTES {}", facts(asked)))
        } else {
            reply(asked)
        }
    })
}

fn facts(asked: &Asked) -> String {
    let all = asked.all("user").join(" ");
    all.split_whitespace().filter(|word| word.starts_with("fact")).collect::<Vec<_>>().join(" ")
}

fn assistant(model: &Model, more: &str) -> Project {
    Project::new(format!("{}{more}\n[bots.helper]\nmodel = 'main'", model.table()))
}

fn long(fact: usize) -> String {
    format!("fact{fact} {}", "word ".repeat(300))
}

#[test]
fn a_long_thread_is_summarised_and_nothing_is_deleted() {
    let model = cramped(6000, |asked| text(facts(asked).replace("fact", "#")));
    let project = assistant(&model, "");
    let answers: Vec<_> = (0..8).map(|turn| project.run(long(turn)).answer()).collect();
    assert_eq!(answers[7], "#0 #1 #2 #3 #4 #5 #6 #7");

    let last = model.requests().pop().unwrap();
    assert_has(&last.all("user")[0], "summarised:\n\nNOTES fact0");
    assert_eq!(last.all("user").pop().unwrap(), long(7));
    let record = project.list(&["show", "t"]);
    assert_eq!(record.iter().filter(|message| message["author"] == "person").count(), 8);
    assert!(record.iter().filter(|message| message["summaryUpTo"].is_number()).count() >= 2);
    for asked in model.requests().iter().filter(|asked| is_summarising(asked)) {
        assert!(asked.tools().is_empty() && !asked.system().contains("run_subagent"));
    }
}

#[test]
fn one_long_turn_is_compacted_between_its_calls_and_replays_after_that() {
    let crm = Crm::start();
    let step = std::sync::atomic::AtomicUsize::new(0);
    let model =
        cramped(8000, move |asked| match step.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
            0..6 => calls([keyed("crm_peek", &"word ".repeat(250))]),
            6 => calls([keyed("crm_pay", "a")]),
            _ => text(facts(asked)),
        });
    let project = crm.assistant(&model, "");
    project.run("fact-of-the-request").exits(3, &["compacted the conversation"]);
    let asked_before = model.requests().len();
    project.allow();
    assert_eq!(project.resume().answer(), "fact-of-the-request");
    assert_eq!((model.requests().len(), crm.calls().len()), (asked_before + 1, 7));
}

#[test]
fn with_a_context_window_the_thread_is_compacted_before_the_server_has_to_say_so() {
    let model = cramped(usize::MAX, |_| text("ok"));
    let project = assistant(&model, "context_window = 1500");
    (0..6).for_each(|turn| assert_eq!(project.run(long(turn)).answer(), "ok"));
    assert!(model.requests().iter().any(is_summarising));
    assert!(model.requests().iter().all(|asked| asked.0["messages"].to_string().len() < 1500 * 4));
}

#[test]
fn a_message_that_is_too_long_by_itself_is_refused_and_the_thread_goes_on() {
    let model = cramped(4000, |asked| text(facts(asked)));
    let project = assistant(&model, "");
    project
        .run(long(1) + &"word ".repeat(1500))
        .exits(1, &["maximum context length", "nothing left to compact"]);
    assert_eq!(project.run("fact2").answer(), "fact1 fact2");
}

#[test]
fn a_huge_message_costs_a_bounded_number_of_summaries_and_an_attached_text_is_in_them() {
    let model = cramped(4000, |asked| text(facts(asked)));
    let project = assistant(&model, "");
    project.write("big.txt", format!("fact1 {}fact2", "word ".repeat(400_000)));
    project.bothy(&["run", "helper", "read", "--thread", "t", "--attach", "big.txt"]).exits(1, &[]);
    assert_eq!(project.run("fact3").answer(), "fact1 fact2 fact3");
    assert!(model.requests().len() < 40, "{}", model.requests().len());
}
