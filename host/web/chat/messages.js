// Messages as rows, at the top of a conversation and inside a card alike.

/** @import { Call, Message, PageTool, Run } from "../data/types.js" */
/** @import { Conversation } from "../data/conversation.js" */
import { useErrorBoundary, useMemo } from "preact/hooks";

import { objectIn } from "../data/json.js";
import { textOf } from "../data/transcript.js";
import { Parts } from "../parts/content.js";
import { Fold, Problem } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Markdown } from "../parts/markdown.js";
import { ChildCard } from "./card.js";
import { childOf } from "./child.js";
import { Unfinished } from "./standing.js";
import { Step, wasPassedOver } from "./step.js";

/** @param {{ conversation: Conversation, messages: Message[], isLive: boolean, isTop?: boolean, ends?: Map<Message, Run[]> }} props */
export function Messages({ conversation, messages, isLive, isTop = false, ends }) {
  /** @param {Message} message */
  function row({ role, content, toolCalls = [] }) {
    if (role === "user" && !isTop)
      return html`<div class="message">
        <span class="quiet">From its supervisor:</span><${Parts} content=${content} />
      </div>`;
    if (role === "user")
      return html`<div class="message person"><${Parts} content=${content} /></div>`;
    if (role === "reasoning") {
      return html`<${Fold}
        kind="reasoning"
        summary="Reasoning"
        inside=${() => html`<${Parts} content=${content} />`}
      />`;
    }
    return html`
      <div class="message bot">
        ${content && html`<${Markdown} text=${textOf(content)} />`}
        ${toolCalls.length > 0 && html`<div class="calls">${toolCalls.map(call)}</div>`}
      </div>
    `;
  }

  /** @param {Call} call */
  function call(call) {
    const [child, result] = [
      childOf(conversation, call),
      conversation.transcript.results.get(call.id),
    ];
    if (child)
      return html`<${ChildCard}
        key=${call.id}
        conversation=${conversation}
        child=${child}
        draw=${draw}
      />`;
    const tool = isTop && conversation.tools.find(({ name }) => name === call.function.name);
    const isAwaited = conversation.awaited.includes(call.id);
    // Only then have its arguments passed its schema.
    if (tool && (isAwaited || (result && (!result.metadata?.status || wasPassedOver(result))))) {
      const answer = isAwaited
        ? (/** @type {string} */ text) => conversation.answer([call.id], () => text)
        : undefined;
      return html`<${Drawn}
        key=${call.id}
        tool=${tool}
        call=${call}
        result=${result}
        answer=${answer}
      />`;
    }
    return html`<${Step} key=${call.id} call=${call} result=${result} isLive=${isLive} />`;
  }

  /** @type {(messages: Message[], isLive: boolean) => unknown} */
  const draw = (messages, isLive) =>
    html`<${Messages} conversation=${conversation} messages=${messages} isLive=${isLive} />`;
  return messages.map(
    (message) =>
      html`<${Fenced} key=${message.id}
        >${row(message)}${ends?.get(message)?.map((turn) => html`<div class="standing"><${Unfinished} turn=${turn} /></div>`)}<//
      >`,
  );
}

/** A message that cannot be drawn must not take the rest with it, least of all a request. @param {{ children: unknown }} props */
function Fenced({ children }) {
  const [error] = useErrorBoundary();
  return error ? html`<${Problem} error="this message cannot be shown" />` : children;
}

/**
 * Another client may have declared a tool of the same name and another shape.
 * @param {{ tool: PageTool, call: Call, result?: Message, answer?: (text: string) => Promise<void> }} props
 */
function Drawn({ tool, call, result, answer }) {
  const [error] = useErrorBoundary();
  const [args, said] = [call.function.arguments, result && textOf(result.content)];
  const view = useMemo(
    () => html`<${tool.View} args=${objectIn(args)} result=${said} answer=${answer} />`,
    [args, said, !answer],
  );
  return error ? html`<${Step} call=${call} result=${result} />` : view;
}
