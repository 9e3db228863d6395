//! The little that a parent is told of its subtask or job, however that ended.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    Action, Answer, Ending, Final, MAX_DEPTH, MAX_RESULT, Outcome, Status, ThreadId, depth,
};

/// How much is kept of each argument of a completed write, if the report is too long otherwise.
const SHORTENED: usize = 200;
const STOPPED: &str = "it was stopped";

impl Ending {
    /// The result of the `run_subagent` call. `writes` are the tools of the child's writes and how
    /// each ended: an error names them, so that the parent does not simply do the task again.
    pub fn report(self, thread: &ThreadId, steps: u32, writes: &[(String, Status)]) -> Outcome {
        let (status, mut report) = match self {
            Self::Done(answer) => (Status::Ok, json!({"answer": within_limit(answer, MAX_RESULT)})),
            Self::HandedBack { actions, done } => {
                (Status::Ok, json!({"handedBack": actions, "done": shortened(done)}))
            }
            Self::Failed(why) => (Status::Error, json!({"error": failure(why, writes)})),
            Self::Stopped => (Status::Error, json!({"error": failure(STOPPED.into(), writes)})),
        };
        report["threadId"] = thread.as_str().into();
        report["steps"] = steps.into();
        Outcome::new(status, report.to_string())
    }

    /// What a job's parent is told. A job that failed keeps the `answers` that it had given.
    pub fn job_report(
        self,
        thread: &ThreadId,
        steps: u32,
        answers: Vec<Final>,
        writes: &[(String, Status)],
    ) -> Map<String, Value> {
        let limits = shares(&answers);
        let describe = |(Final { position, answer }, limit)| {
            let answer = within_limit(answer, limit);
            json!({"messageId": thread.message(position), "answer": answer})
        };
        let mut report = Map::new();
        report.insert("answers".into(), answers.into_iter().zip(limits).map(describe).collect());
        match self {
            Self::Failed(why) => report.insert("error".into(), failure(why, writes)),
            Self::Stopped => report.insert("error".into(), failure(STOPPED.into(), writes)),
            Self::Done(_) | Self::HandedBack { .. } => None,
        };
        report
            .extend([("threadId".into(), thread.as_str().into()), ("steps".into(), steps.into())]);
        report
    }
}

/// How many bytes each answer may keep. What short ones do not need goes to the long ones.
fn shares(answers: &[Final]) -> Vec<usize> {
    let mut by_size: Vec<_> =
        answers.iter().map(|each| each.answer.to_string().len()).zip(0..).collect();
    by_size.sort_unstable();
    let (mut shares, mut left) = (vec![0; answers.len()], MAX_RESULT);
    for (done, (size, index)) in by_size.into_iter().enumerate() {
        shares[index] = size.min(left / (answers.len() - done));
        left -= shares[index];
    }
    shares
}

/// The answer is cut, not the report, which has to stay JSON that any reader can parse.
pub fn within_limit(answer: Answer, limit: usize) -> Value {
    let text = answer.to_string();
    match answer {
        _ if text.len() > limit => {
            let kept = &text[..text.floor_char_boundary(limit)];
            format!("{kept}\n[cut: it has {} bytes and the limit is 100 KB]", text.len()).into()
        }
        Answer::Json(value) if depth(&value) <= MAX_DEPTH => value,
        _ => text.into(),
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
        let mut counts = IndexMap::<&str, u32>::new();
        for (tool, _) in writes.iter().filter(|(_, status)| *status == wanted) {
            *counts.entry(tool).or_default() += 1;
        }
        let describe = |(tool, count)| {
            if count > 1 { format!("{tool} ({count} times)") } else { String::from(tool) }
        };
        let tools: Vec<_> = counts.into_iter().map(describe).collect();
        if !tools.is_empty() {
            error += &format!("\n{heading}: {}", tools.join(", "));
        }
    }
    error.into()
}
