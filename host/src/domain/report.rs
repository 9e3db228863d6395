//! The little that a parent is told of its subtask, however that ended.

use serde_json::{Value, json};

use super::{Action, Answer, Ending, MAX_RESULT, Outcome, Status, ThreadId};

/// How much is kept of each argument of a completed write, if the report is too long otherwise.
const SHORTENED: usize = 200;

impl Ending {
    /// The result of the `run_subagent` call. `writes` are the tools of the child's writes and how
    /// each ended: an error names them, so that the parent does not simply do the task again.
    pub fn report(self, thread: &ThreadId, steps: u32, writes: &[(String, Status)]) -> Outcome {
        let (status, mut report) = match self {
            Self::Done(answer) => (Status::Ok, json!({"answer": within_limit(answer)})),
            Self::HandedBack { actions, done } => {
                (Status::Ok, json!({"handedBack": actions, "done": shortened(done)}))
            }
            Self::Failed(why) => (Status::Error, failure(why, writes)),
            Self::Stopped => (Status::Error, failure("it was stopped".into(), writes)),
        };
        report["threadId"] = thread.as_str().into();
        report["steps"] = steps.into();
        Outcome::new(status, report.to_string())
    }
}

/// The answer is cut, not the report, which has to stay JSON.
fn within_limit(answer: Answer) -> Value {
    let text = answer.to_string();
    match answer {
        _ if text.len() > MAX_RESULT => {
            let kept = &text[..text.floor_char_boundary(MAX_RESULT)];
            format!("{kept}\n[cut: the answer has {} bytes and the limit is 100 KB]", text.len())
                .into()
        }
        Answer::Text(text) => text.into(),
        Answer::Json(value) => value,
    }
}

/// Only what is handed back has to be whole, since the parent repeats it.
fn shortened(mut done: Vec<Action>) -> Vec<Action> {
    if json!(done).to_string().len() > MAX_RESULT / 2 {
        for value in done
            .iter_mut()
            .filter_map(|action| action.args.as_object_mut())
            .flat_map(|args| args.values_mut())
        {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            if text.len() > SHORTENED {
                *value = format!("{text:.SHORTENED$} [cut: {} bytes]", text.len()).into();
            }
        }
    }
    done
}

fn failure(mut error: String, writes: &[(String, Status)]) -> Value {
    for (wanted, heading) in
        [(Status::Ok, "Writes it completed"), (Status::Unknown, "Writes with outcome unknown")]
    {
        let tools: Vec<_> = writes
            .iter()
            .filter(|(_, status)| *status == wanted)
            .map(|(tool, _)| &**tool)
            .collect();
        if !tools.is_empty() {
            error += &format!("\n{heading}: {}", tools.join(", "));
        }
    }
    json!({"error": error})
}
