// The whole arguments of a call, with an edit's two texts as a diff.

/** @import { Json } from "../data/types.js" */
import { isObject } from "../data/json.js";
import { html } from "./html.js";
import { exact } from "./words.js";

/** What the computer, and the usual MCP servers, call the text before and after an edit. */
const EDITS = [
  ["old", "new"],
  ["oldText", "newText"],
  ["old_string", "new_string"],
  ["old_str", "new_str"],
];

/** @param {{ args: Json }} props @returns {unknown} */
export function Arguments({ args }) {
  if (!isObject(args)) return html`<${Value} value=${args} />`;
  const edit = editIn(args);
  const fields = Object.entries(args).filter(([name]) => !edit?.includes(name));
  return html`
    ${
      fields.length > 0 &&
      html`<dl class="arguments">
        ${fields.map(
          ([name, value]) =>
            html`<dt>${exact(JSON.stringify(name).slice(1, -1))}</dt>
              <dd><${Value} value=${value} /></dd>`,
        )}
      </dl>`
    }
    ${edit && html`<${Diff} before=${args[edit[0]]} after=${args[edit[1]]} />`}
    ${fields.length === 0 && !edit && html`<p class="quiet">No arguments</p>`}
  `;
}

/** @param {Json} args */
function editIn(args) {
  return isObject(args)
    ? EDITS.find((names) => names.every((name) => typeof args[name] === "string"))
    : undefined;
}

/** @param {{ value: Json }} props */
function Value({ value }) {
  if (Array.isArray(value) && value.length > 0 && value.every(editIn)) {
    return value.map((edit) => html`<${Arguments} args=${edit} />`);
  }
  if (typeof value === "string" && value.includes("\n"))
    return html`<pre class="block">${exact(value)}</pre>`;
  return html`<pre>${exact(JSON.stringify(value, null, 2))}</pre>`;
}

/** Lines that both start or end with are context. @param {{ before: string, after: string }} props */
function Diff({ before, after }) {
  const [old, fresh] = [before, after].map((text) => (text === "" ? [] : exact(text).split("\n")));
  const most = Math.min(old.length, fresh.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === fresh[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  /** @param {string} tag @param {string[]} lines */
  const show = (tag, lines) => lines.map((line) => html`<${tag}>${line}<//>`);
  return html`
    <pre class="diff">
${[
        show("span", old.slice(0, head)),
        show("del", old.slice(head, old.length - tail)),
        show("ins", fresh.slice(head, fresh.length - tail)),
        show("span", old.slice(old.length - tail)),
      ]}</pre>
  `;
}
