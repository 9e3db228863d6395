// One call of a tool, as a line that opens.

/** @import { Call, Message } from "../data/types.js" */
import { objectIn } from "../data/json.js";
import { saidBy } from "../data/transcript.js";
import { Arguments } from "../parts/arguments.js";
import { Parts } from "../parts/content.js";
import { Fold } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Icon } from "../parts/icon.js";
import { exact } from "../parts/words.js";

const GIST = 160;
/** @type {Record<string, string>} */
const TROUBLES = { error: "failed", denied: "denied", unknown: "outcome unknown" };

/** @param {{ call: Call, result?: Message, isLive: boolean }} props */
export function Step({ call: { function: call }, result, isLive }) {
  const status = result?.metadata?.status ?? "";
  const trouble =
    status === "error" && saidBy(result).startsWith("Not run:") ? "not run" : TROUBLES[status];
  const mark = result
    ? html`<${Icon} name=${trouble ? "alert" : "check"} />`
    : html`<span class=${isLive ? "spinner" : "dot"} />`;
  const summary = html`
    ${mark}<code>${exact(call.name)}</code><span class="gist">${gist(call.arguments)}</span>
    ${trouble && html`<span class="trouble">${trouble}</span>`}
  `;
  const inside = () => html`
    <${Arguments} args=${objectIn(call.arguments) ?? call.arguments} />
    ${result && html`<div class="result" tabindex="0"><${Parts} content=${result.content || result.error || "(empty)"} /></div>`}
  `;
  return html`<${Fold}
    kind="step ${trouble ? "troubled" : ""}"
    summary=${summary}
    inside=${inside}
  />`;
}

/** Whether the turn went on without the page's answer to a call. @param {Message} result */
export function wasPassedOver(result) {
  return saidBy(result) === "The application gave no result.";
}

/** The values of short arguments, or else the start of their text. @param {string} args */
function gist(args) {
  const values =
    args.length < 4 * GIST ? Object.values(objectIn(args) ?? [args]) : [args.slice(0, GIST)];
  const words = values
    .filter((value) => typeof value !== "boolean")
    .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
  return exact(words.join(", ").slice(0, GIST));
}
