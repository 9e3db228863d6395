// The card of a subtask or a job: its task, its steps as they happen, and then how it ended.

/** @import { Json, Message } from "../data/types.js" */
/** @import { Conversation } from "../data/conversation.js" */
/** @import { Child } from "./child.js" */
import { useEffect, useState } from "preact/hooks";

import { hasEnded } from "../data/statuses.js";
import { Arguments } from "../parts/arguments.js";
import { Action, Badge, Problem } from "../parts/controls.js";
import { useAction } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { Icon } from "../parts/icon.js";
import { Markdown } from "../parts/markdown.js";
import { count, exact } from "../parts/words.js";

/** How many of its newest messages a closed card shows while it runs, and how many calls of each. */
const [LIVE, LIVE_CALLS] = [4, 8];

/** @param {{ conversation: Conversation, child: Child, draw: (messages: Message[], isLive: boolean) => unknown }} props */
export function ChildCard({ conversation, child, draw }) {
  const { title, task, thread, status, run } = child;
  const [isOpen, setOpen] = useState(false);
  const { error, run: load } = useAction();
  const isUnderway = status !== undefined && !hasEnded(status);
  // The first is the task, and the last of one that has ended may be the answer.
  const messages = conversation.transcript
    .messages(thread)
    .filter((message) => !message.id.endsWith("-0"));
  const steps =
    child.answers.length > 0 && !messages.at(-1)?.toolCalls?.length
      ? messages.slice(0, -1)
      : messages;
  const calls =
    messages.reduce((sum, message) => sum + (message.toolCalls?.length ?? 0), 0) || child.steps;
  const latest = () =>
    steps.slice(-LIVE).map((step) => ({ ...step, toolCalls: step.toolCalls?.slice(-LIVE_CALLS) }));
  const shown = isOpen ? steps : isUnderway ? latest() : [];
  useEffect(() => {
    if (child.isOnlyInThread && !isUnderway) load(() => conversation.load(thread));
  }, [child.isOnlyInThread, isUnderway, run]);
  const toggle = () => {
    setOpen(!isOpen);
    if (!isOpen) load(() => conversation.load(thread));
  };
  return html`
    <section class="card child ${isOpen ? "open" : ""}" aria-label=${title}>
      <header>
        <button class="opener" aria-expanded=${isOpen} onClick=${toggle}>
          <${Icon} name="chevron" /><strong>${title}</strong>
          ${calls ? html`<span class="quiet">${count(calls, "step")}</span>` : null}
        </button>
        ${status && html`<${Badge} status=${status} label=${status === "done" ? "Answered" : undefined} />`}
        ${isUnderway && run && html`<${Action} does=${() => conversation.stop(run)} label="Stop this ${title.split(" ")[0].toLowerCase()}">Stop<//>`}
      </header>
      <p class="task" dir="auto">${task}</p>
      ${shown.length > 0 && html`<div class="steps">${draw(shown, status === "running")}</div>`}
      <${Problem} error=${error} />
      <${Ending} child=${child} />
    </section>
  `;
}

/** @param {{ child: Child }} props */
function Ending({ child: { answers, error, handedBack, done } }) {
  /** @param {Json} answer */
  const show = (answer) =>
    typeof answer === "string"
      ? html`<${Markdown} text=${answer} />`
      : html`<pre>${JSON.stringify(answer, null, 2)}</pre>`;
  return html`
    ${answers.map((answer) => html`<div class="answer">${show(answer)}</div>`)}
    ${error && html`<p class="plain failure">${error}</p>`}
    ${
      handedBack &&
      html`
        <div class="hand-back">
          <p>It handed this back to the main Bot, since it cannot ask you itself:</p>
          ${handedBack.map(({ tool, args }) => html`<code>${exact(tool)}</code><${Arguments} args=${args} />`)}
          ${done?.length ? html`<p class="quiet">Already done: ${done.map(({ tool }) => tool).join(", ")}</p>` : null}
        </div>
      `
    }
  `;
}
