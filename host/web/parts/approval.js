// The card on which a person answers a request, in a conversation and on the dashboard.

/** @import { Approval } from "../data/types.js" */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { path, post } from "../data/api.js";
import { refreshAll } from "../data/polled.js";
import { Arguments } from "./arguments.js";
import { Problem } from "./controls.js";
import { useAction, useNow } from "./hooks.js";
import { html } from "./html.js";
import { Icon } from "./icon.js";
import { chatLink } from "./routes.js";
import { duration, exact } from "./words.js";

/** A card that has only just come under the pointer takes no yes: that click was for another. */
const STEADY = 500;

/** @param {{ request: Approval, place: number, withLink?: boolean }} props */
export function ApprovalCard({ request, place, withLink }) {
  const { id, tool, args, rule, ancestry, job, alwaysOffered, rootSession, threadId } = request;
  const { isBusy, error, run } = useAction();
  const [isDenying, setDenying] = useState(false);
  const isSteady = useSteady(place);
  const shown = useMemo(() => html`<${Arguments} args=${args} />`, [id]);
  /** @param {string} decision @param {string} [reason] */
  const decide = (decision, reason) =>
    run(() => post(path`approvals/${id}`, { decision, reason }).then(refreshAll));
  const isOff = isBusy || !isSteady;
  return html`
    <section class="card approval" aria-label="Request to use ${tool}">
      <header>
        <${Icon} name="shield" />
        <h2>Allow <code>${tool}</code>?</h2>
        <${TimeLeft} until=${request.expiresAt} />
      </header>
      <div class="shown" role="group" aria-label="Arguments, as the Bot wrote them">${shown}</div>
      <dl class="facts">
        <dt>Asked by</dt>
        <dd>${ancestry.join(" › ")}${job && html` <span class="quiet">(${job})</span>`}</dd>
        <dt>Rule</dt>
        <dd>${exact(rule)}</dd>
        ${
          request.supervisorThread &&
          html`<dt>Now with</dt>
            <dd>Its supervisor, who may answer first</dd>`
        }
      </dl>
      ${
        isDenying
          ? html`<${Denial}
              deny=${(/** @type {string} */ reason) => decide("deny", reason || undefined)}
              back=${() => setDenying(false)}
            />`
          : html`
              <footer>
                <button
                  class="primary"
                  aria-disabled=${isOff}
                  onClick=${() => isOff || decide("allow")}
                >
                  Allow
                </button>
                ${alwaysOffered && html`<button aria-disabled=${isOff} title="Stop asking about this tool for this Bot" onClick=${() => isOff || decide("always")}>Always allow</button>`}
                <button onClick=${() => setDenying(true)}>Deny…</button>
                ${withLink && html`<a href=${chatLink(ancestry[0], rootSession ?? threadId)}>Open conversation</a>`}
              </footer>
            `
      }
      <${Problem} error=${error} />
    </section>
  `;
}

/** @param {{ deny: (reason: string) => void, back: () => void }} props */
function Denial({ deny, back }) {
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => field.current?.focus(), []);
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    deny(field.current?.value.trim() ?? "");
  };
  return html`
    <form
      onSubmit=${submit}
      onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && back()}
    >
      <input ref=${field} aria-label="Reason" placeholder="Reason for the Bot (optional)" />
      <button class="danger">Deny</button>
      <button type="button" onClick=${back}>Back</button>
    </form>
  `;
}

/** @param {{ until: string }} props */
function TimeLeft({ until }) {
  const left = Math.max(Date.parse(until) - useNow(), 1000);
  return html`<span class="quiet" title="Then it is denied">${duration(left)} left</span>`;
}

/** Whether it has been at this place in its list for a moment. @param {number} place */
function useSteady(place) {
  const [steadyAt, setSteadyAt] = useState(-1);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSteadyAt(place), STEADY);
    return () => clearTimeout(timer);
  }, [place]);
  return steadyAt === place;
}
