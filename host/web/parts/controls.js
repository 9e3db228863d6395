// Small pieces that every view uses.

/** @import { ComponentChildren } from "preact" */
/** @import { Status } from "../data/types.js" */
import { useState } from "preact/hooks";

import { useAction } from "./hooks.js";
import { html } from "./html.js";
import { Icon } from "./icon.js";
import { sentence } from "./words.js";

/** @type {Record<Status, string>} */
const STATUSES = {
  running: "Running",
  waiting: "Waiting",
  queued: "Queued",
  interrupted: "Interrupted",
  done: "Done",
  failed: "Failed",
  stopped: "Stopped",
  "handed-back": "Handed back",
};

/** @param {{ status: Status, label?: string }} props */
export function Badge({ status, label }) {
  return html`<span class="badge ${status}">${label ?? STATUSES[status]}</span>`;
}

/** @param {{ error?: string }} props */
export function Problem({ error }) {
  return error ? html`<p class="problem" role="alert">${sentence(error)}</p>` : null;
}

/**
 * A button that does one thing on the server, and says why if that fails.
 * @param {{ does: () => Promise<unknown>, label?: string, kind?: string, children: ComponentChildren }} props
 */
export function Action({ does, label, kind = "small", children }) {
  const { isBusy, error, run } = useAction();
  return html`
    <button
      type="button"
      class=${kind}
      aria-label=${label}
      aria-busy=${isBusy}
      onClick=${() => run(does)}
    >
      ${children}
    </button>
    <${Problem} error=${error} />
  `;
}

/**
 * A line that opens. What is inside is not made until then.
 * @param {{ kind: string, summary: ComponentChildren, inside: () => ComponentChildren }} props
 */
export function Fold({ kind, summary, inside }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <details
      class="fold ${kind}"
      onToggle=${(/** @type {ToggleEvent} */ event) => setOpen(event.newState === "open")}
    >
      <summary>${summary}<${Icon} name="chevron" /></summary>
      ${isOpen && html`<div class="inside">${inside()}</div>`}
    </details>
  `;
}

/** The end of a listing that goes on. @param {{ listing: { value?: { next?: string }, more?: () => Promise<void> } }} props */
export function More({ listing: { value, more } }) {
  if (!value?.next) return null;
  return more
    ? html`<${Action} kind="small more" does=${more}>Show more<//>`
    : html`<p class="quiet more">Only the first 1,000 are shown.</p>`;
}
