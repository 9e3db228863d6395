/** @import { Approval, Thread } from "./data/types.js" */
import { link } from "./data/link.js";
import { More } from "./parts/controls.js";
import { html } from "./parts/html.js";
import { Icon } from "./parts/icon.js";
import { chatLink } from "./parts/routes.js";
import { date } from "./parts/words.js";

const PAGES = [
  ["approvals", "Approvals", "shield"],
  ["runs", "Runs", "runs"],
  ["routines", "Routines", "clock"],
  ["bots", "Bots", "bot"],
];

/**
 * @param {{ route: string[], bot?: string, requests: Approval[], waiting: string,
 *   threads: { value?: { threads: Thread[], next?: string } } }} props
 */
export function Sidebar({ route: [page, , current], bot, requests, waiting, threads }) {
  const asking = new Set(requests.map((request) => request.rootSession));
  /** @param {Thread} thread */
  const entry = ({ id, bot, title, updatedAt }) => html`
    <a
      key=${id}
      href=${chatLink(bot, id)}
      aria-current=${id === current && "page"}
      title="${bot}, ${date(updatedAt)}"
    >
      <span dir="auto">${title || "Untitled"}</span
      >${asking.has(id) && html`<i class="dot asking" role="img" aria-label="waits for you" />`}
    </a>
  `;
  return html`
    <a class="brand" href="#/"><img src="icon.svg" alt="" />Bothy</a>
    ${bot && html`<button class="new" onClick=${() => location.assign(chatLink(bot))}><${Icon} name="plus" />New conversation</button>`}
    <nav aria-label="Dashboard">
      ${PAGES.map(
        ([name, label, icon]) => html`
          <a href="#/${name}" aria-current=${name === page && "page"}>
            <${Icon} name=${icon} /><span>${label}</span
            >${name === "approvals" && waiting && html`<b class="count">${waiting}</b>`}
          </a>
        `,
      )}
    </nav>
    <nav class="threads" aria-label="Conversations">
      ${threads.value?.threads.length ? html`<h2>Conversations</h2>` : null}
      ${threads.value?.threads.map(entry)}
      <${More} listing=${threads} />
    </nav>
    <button class="bare leave" onClick=${() => link.signOut()}>Sign out</button>
  `;
}
