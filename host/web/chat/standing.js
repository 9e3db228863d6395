// Where a conversation's turn stands, and how its earlier ones ended.

/** @import { Message, Run } from "../data/types.js" */
/** @import { Conversation } from "../data/conversation.js" */
import { positionsOf } from "../data/transcript.js";
import { Problem } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { sentence } from "../parts/words.js";

/** @param {{ conversation: Conversation }} props */
export function Standing({ conversation: { turn, trouble, requests, awaited, state } }) {
  const error = trouble ?? state.error;
  if (error) return html`<${Problem} error=${error} />`;
  switch (turn?.status) {
    case "running":
      return html`<span class="spinner" /> Working`;
    case "waiting":
      return requests.length + awaited.length > 0
        ? "Waiting for you"
        : html`<span class="spinner" /> Waiting`;
    case "queued":
    case "interrupted":
      return html`<span class="spinner" /> Interrupted, and about to go on`;
    default:
      return turn && html`<${Unfinished} turn=${turn} />`;
  }
}

/** @param {{ turn: Run }} props */
export function Unfinished({ turn: { status, error } }) {
  if (status === "failed")
    return html`<p class="problem">The turn failed. ${sentence(error ?? "")}</p>`;
  return status === "stopped" ? "Stopped" : null;
}

/** The earlier turns that failed or were stopped, by the last message of each. @param {Message[]} messages @param {Run[]} runs Newest first. */
export function earlierEnds(messages, runs) {
  const turns = runs.filter(({ depth }) => depth === 0);
  const ends = turns
    .slice(1)
    .map((turn, at) => ({ turn, next: turns[at].start }))
    .filter(({ turn }) => turn.status !== "done");
  const positions = ends.length > 0 ? positionsOf(messages) : [];
  const found = Map.groupBy(
    ends,
    ({ next }) => messages[positions.findLastIndex((position) => position < next)],
  );
  return new Map([...found].map(([message, ends]) => [message, ends.map(({ turn }) => turn)]));
}
