// The card on which a person answers a request, in a conversation and on the dashboard.

/** @import { Approval } from "../data/types.js" */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { path, post } from "../data/api.js";
import { notice } from "../data/notice.js";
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

/** @param {{ request: Approval, among: Approval[], withLink?: boolean }} props */
export function ApprovalCard({ request, among, withLink }) {
  const { id, tool, args, rule, ancestry, job, alwaysOffered, rootSession, threadId } = request;
  const { isBusy, error, run } = useAction();
  const [isDenying, setDenying] = useState(false);
  const isSteady = useSteady(among.map(({ id }) => id).join());
  const [card, denyButton] = [
    useRef(/** @type {HTMLElement | null} */ (null)),
    useRef(/** @type {HTMLElement | null} */ (null)),
  ];
  const shown = useMemo(() => html`<${Arguments} args=${args} />`, [id]);
  /** @param {string} decision @param {string} [reason] */
  const decide = (decision, reason) =>
    run(async () => {
      await post(path`approvals/${id}`, { decision, reason }).catch((error) => {
        // The card is about to go, and the person must not think that their answer counted.
        if (error.status !== 409) throw error;
        notice.show(`Your answer about ${tool} did not count: ${error.message}.`);
      });
      passFocus(card.current);
      await refreshAll();
    });
  /** @type {(decision: string) => (event: MouseEvent) => unknown} */
  const yes = (decision) => (event) => isOff || event.detail > 1 || decide(decision);
  const back = () => {
    setDenying(false);
    requestAnimationFrame(() => denyButton.current?.focus());
  };
  const isOff = isBusy || !isSteady;
  return html`
    <section class="card approval" ref=${card} tabindex="-1" aria-label="Request to use ${tool}">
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
              back=${back}
            />`
          : html`
              <footer>
                <button class="primary" aria-disabled=${isOff} onClick=${yes("allow")}>
                  Allow
                </button>
                ${alwaysOffered && html`<button aria-disabled=${isOff} title="Stop asking about this tool for this Bot" onClick=${yes("always")}>Always allow</button>`}
                <button ref=${denyButton} onClick=${() => setDenying(true)}>Deny…</button>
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

/** To another request, and never to its buttons: a key that is held down must allow nothing. @param {HTMLElement | null} from */
function passFocus(from) {
  const next =
    [...document.querySelectorAll(".approval")].find((other) => other !== from) ??
    from?.closest(".log, main");
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/** Whether the list that it is in has been the same for a moment. @param {string} list */
function useSteady(list) {
  const [steady, setSteady] = useState("");
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSteady(list), STEADY);
    return () => clearTimeout(timer);
  }, [list]);
  return steady === list;
}
