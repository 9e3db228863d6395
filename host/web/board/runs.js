// The newest turns, each with all that it started, as a timeline.

/** @import { Run, Thread } from "../data/types.js" */
import { path, post } from "../data/api.js";
import { hasEnded } from "../data/statuses.js";
import { refreshAll } from "../data/polled.js";
import { Action, Badge, More } from "../parts/controls.js";
import { useListing, useNow } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { chatLink } from "../parts/routes.js";
import { count, date, duration } from "../parts/words.js";
import { Empty, Page } from "./page.js";

/** A child's id is its parent's, a dot and a number, so this puts each under its parent. */
const order = new Intl.Collator("en", { numeric: true });

/** @param {{ menu: unknown, threads: Thread[] }} props */
export function Runs({ menu, threads }) {
  const listing = useListing("state", 100);
  /** @type {Run[] | undefined} */
  const runs = listing.value?.runs;
  const trees = [...Map.groupBy(runs ?? [], ({ id }) => id.split(".")[0])];
  return html`
    <${Page} title="Runs" menu=${menu} error=${listing.error}>
      ${runs?.length === 0 && html`<${Empty} title="Nothing has run yet">Each turn shows here, with its subtasks and jobs.<//>`}
      ${trees.map(([top, runs]) => html`<${Tree} key=${top} runs=${runs.toSorted((a, b) => order.compare(a.id, b.id))} threads=${threads} />`)}
      <${More} listing=${listing} />
    <//>
  `;
}

/** @param {Run} run */
function tokens({ usage }) {
  return usage.inputTokens + usage.outputTokens;
}

/** @param {{ runs: Run[], threads: Thread[] }} props */
function Tree({ runs, threads }) {
  const [now, [top]] = [useNow(), runs];
  const spans = runs.map(({ createdAt, endedAt }) => [
    Date.parse(createdAt),
    endedAt ? Date.parse(endedAt) : now,
  ]);
  const start = Math.min(...spans.map(([from]) => from));
  const whole = Math.max(...spans.map(([, to]) => to), start + 1) - start;
  const title = top.routine
    ? `Routine ${top.routine}`
    : threads.find(({ id }) => id === top.threadId)?.title || top.threadId;

  /** @type {(run: Run, at: number) => unknown} */
  const row = (run, at) => {
    const [from, to] = spans[at];
    const name = run.job ?? (run.depth > 0 ? "Subtask" : run.bot);
    const stop = () => post(path`runs/${run.id}/stop`).then(refreshAll);
    return html`
      <li key=${run.id} style=${{ "--depth": run.depth }}>
        <span class="name" title=${run.error ?? run.task}
          ><strong>${name}</strong> <span class="quiet">${run.error ?? run.task}</span></span
        >
        <span class="track"
          ><span
            class=${run.status}
            style=${{ left: `${(100 * (from - start)) / whole}%`, width: `${(100 * (to - from)) / whole}%` }}
        /></span>
        <span class="figures quiet">${duration(to - from)} · ${count(tokens(run), "token")}</span>
        <span class="state"
          ><${Badge}
            status=${run.status}
          />${!hasEnded(run.status) && html`<${Action} does=${stop} label="Stop ${name}">Stop<//>`}</span
        >
      </li>
    `;
  };
  return html`
    <section class="card tree" aria-label=${title}>
      <header>
        <h2>
          ${top.depth === 0 ? html`<a href=${chatLink(top.bot, top.threadId)}>${top.routine ? title : `A turn in “${title}”`}</a>` : "Part of an earlier turn"}
        </h2>
        <span class="quiet"
          >${date(top.createdAt)} ·
          ${count(
            runs.reduce((sum, run) => sum + tokens(run), 0),
            "token",
          )}</span
        >
      </header>
      <ul>
        ${runs.map(row)}
      </ul>
    </section>
  `;
}
