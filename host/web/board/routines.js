// Routines, and the tasks that check-ins suggest.

/** @import { Routine, Suggestion } from "../data/types.js" */
import { path, post } from "../data/api.js";
import { Action, Badge, More } from "../parts/controls.js";
import { useListing } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { chatLink } from "../parts/routes.js";
import { date, exact } from "../parts/words.js";
import { Empty, Page } from "./page.js";

/** @param {{ menu: unknown }} props */
export function Routines({ menu }) {
  const [routines, suggestions] = [
    useListing("routines", 100, 3000),
    useListing("suggestions", 30, 3000),
  ];
  return html`
    <${Page} title="Routines" menu=${menu} error=${routines.error}>
      ${routines.value?.routines.length === 0 && html`<${Empty} title="No routines">Add a <code>[routines.NAME]</code> table to bothy.toml, and a Bot works by the clock.<//>`}
      ${routines.value?.routines.map(routineCard)}
      <${More} listing=${routines} />
      ${suggestions.value?.suggestions.length > 0 && html`<h2 class="section">Suggested by check-ins</h2>`}
      ${suggestions.value?.suggestions.map(suggestionCard)}
      <${More} listing=${suggestions} />
    <//>
  `;
}

/** Starts a turn, and goes to its conversation. @param {string} route @param {string} bot */
async function start(route, bot) {
  location.assign(chatLink(bot, (await post(route)).threadId));
}

/** @param {Routine} routine */
function routineCard({
  name,
  bot,
  prompt,
  cron,
  timeZone,
  checkIn,
  enabled,
  nextDue,
  lastThreadId,
  lastError,
}) {
  return html`
    <section key=${name} class="card item" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        <span class="chip">${bot}</span>
        ${checkIn && html`<span class="chip" title="It may only read">Check-in</span>`}
        ${!enabled && html`<${Badge} status="failed" label="Switched off" />`}
      </header>
      <p class="plain">${prompt}</p>
      <p class="quiet">
        <code>${cron}</code> ${timeZone}${nextDue && ` · next on ${date(nextDue)}, your time`}
      </p>
      ${lastError && html`<p class="plain failure">${lastError}</p>`}
      <footer>
        <${Action} does=${() => start(path`routines/${name}/start`, bot)}>Run now<//>
        ${lastThreadId && html`<a href=${chatLink(bot, lastThreadId)}>Last run</a>`}
      </footer>
    </section>
  `;
}

/** @param {Suggestion} suggestion */
function suggestionCard({ id, bot, title, prompt, createdAt, taskThreadId }) {
  return html`
    <section key=${id} class="card item" aria-label=${title}>
      <header>
        <h2>${exact(title)}</h2>
        <span class="chip">${bot}</span>
      </header>
      <p class="plain">${exact(prompt)}</p>
      <p class="quiet">${date(createdAt)} · In this task, every write asks you first.</p>
      <footer>
        ${taskThreadId ? html`<a href=${chatLink(bot, taskThreadId)}>Open the task</a>` : html`<${Action} does=${() => start(path`suggestions/${id}/start`, bot)}>Start task<//>`}
      </footer>
    </section>
  `;
}
