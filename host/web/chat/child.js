// What is known of the subtask or job that a call has started, from its result or else from its run.

/** @import { Call, Json, Status } from "../data/types.js" */
/** @import { Conversation } from "../data/conversation.js" */
import { objectIn } from "../data/json.js";
import { childThread, saidBy, textOf } from "../data/transcript.js";

/**
 * @typedef {object} Child
 * @property {string} title
 * @property {string} task
 * @property {string} thread
 * @property {Status} [status] There is none for a job that is older than the runs that are listed.
 * @property {string} [run]
 * @property {number} [steps]
 * @property {boolean} [isOnlyInThread] Its answer is in no result, and has to be read from its thread.
 * @property {Json[]} answers
 * @property {string} [error]
 * @property {{ tool: string, args: Json }[]} [handedBack]
 * @property {{ tool: string, args: Json }[]} [done]
 */

/** There is none unless `call` has started a child. @param {Conversation} conversation @param {Call} call @returns {Child | undefined} */
export function childOf(conversation, call) {
  const [name, thread] = [call.function.name, childThread(call)];
  if (!/^(run_subagent$|ask_|spawn_)/.test(name)) return undefined;
  const [result, run] = [conversation.transcript.results.get(call.id), conversation.runOn(thread)];
  const said = objectIn(saidBy(result));
  const report = said?.threadId === thread ? said : undefined;
  if (!report && !run) return undefined;

  const job = report?.job ?? run?.job;
  const known = {
    title: job ? `Job ${job}` : "Subtask",
    task: String(objectIn(call.function.arguments)?.task ?? ""),
    thread,
    run: run?.id,
    steps: report?.steps,
  };
  // A job can be continued after its report, and then its newest run counts.
  const isContinued = run && run.id.split(".").pop() !== thread.split(".").pop();
  if (!report || name.startsWith("spawn_") || isContinued) {
    const last = conversation.transcript
      .messages(thread)
      .findLast((message) => message.role === "assistant");
    const answers =
      (run?.status ?? "done") === "done" && last?.content ? [textOf(last.content)] : [];
    return {
      ...known,
      isOnlyInThread: true,
      status: run?.status,
      answers,
      error: run?.status === "failed" ? run.error : undefined,
    };
  }
  const answers =
    report.answers?.map((/** @type {Json} */ each) => each.answer) ??
    ("answer" in report ? [report.answer] : []);
  const error = report.error?.replace(/^it was stopped\n?/, "");
  return {
    ...known,
    status: statusOf(report),
    answers,
    error,
    handedBack: report.handedBack,
    done: report.done,
  };
}

/** @param {Json} report @returns {Status} */
function statusOf({ error, handedBack }) {
  if (error !== undefined) return /^it was stopped(\n|$)/.test(error) ? "stopped" : "failed";
  return handedBack ? "handed-back" : "done";
}
