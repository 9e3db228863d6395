// What each Bot can reach, and the `always` answers that it has been given.

/** @import { Allowance, Bot, Reach } from "../data/types.js" */
import { path, request } from "../data/api.js";
import { refreshAll } from "../data/polled.js";
import { Action, Badge, More, Problem } from "../parts/controls.js";
import { useListing, usePolled } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { chatLink } from "../parts/routes.js";
import { date } from "../parts/words.js";
import { Page } from "./page.js";

const VERDICTS = { allow: ["done", "Runs"], ask: ["waiting", "Asks"], deny: ["failed", "Denied"] };

/** @param {{ menu: unknown, bots: Bot[] }} props */
export function Bots({ menu, bots }) {
  const listing = useListing("allowed", 100, 3000);
  /** @type {Allowance[]} */
  const allowances = listing.value?.allowed ?? [];
  return html`
    <${Page} title="Bots" menu=${menu} error=${listing.error}>
      ${
        allowances.length > 0 &&
        html`
          <section class="card item" aria-label="Always allowed">
            <header><h2>Always allowed</h2></header>
            <p class="quiet">You have said that these need not ask, unless a rule says so.</p>
            <ul class="rows">
              ${allowances.map(allowance)}
            </ul>
            <${More} listing=${listing} />
          </section>
        `
      }
      ${bots.map((bot) => html`<${BotCard} key=${bot.name} bot=${bot} />`)}
    <//>
  `;
}

/** @param {Allowance} allowance */
function allowance({ id, bot, tool, createdAt }) {
  const revoke = () => request("DELETE", path`allowed/${id}`).then(refreshAll);
  return html`
    <li key=${id}>
      <code>${tool}</code><span class="quiet">for ${bot}, since ${date(createdAt)}</span>
      <${Action} does=${revoke} label="Revoke ${tool} for ${bot}">Revoke<//>
    </li>
  `;
}

/** @param {{ bot: Bot }} props */
function BotCard({ bot: { name, description } }) {
  const { value, error } = usePolled(path`bots/${name}`, 30_000);
  /** @type {Reach} */
  const { facts, tools, problems } = value ?? { facts: [], tools: [], problems: [] };
  /** @param {Reach["tools"][number]} tool */
  const row = ({ name, kind, then, basis }) => html`
    <li>
      <code>${name}</code
      ><span class="quiet"
        >${[kind === "child" ? "delegation" : kind, basis].filter(Boolean).join(" · ")}</span
      ><${Badge} status=${VERDICTS[then][0]} label=${VERDICTS[then][1]} />
    </li>
  `;
  return html`
    <section class="card item" aria-label=${name}>
      <header>
        <h2>${name}</h2>
        <a href=${chatLink(name)}>New conversation</a>
      </header>
      ${description && html`<p class="plain">${description}</p>`}
      ${[error, ...problems].map((error) => html`<${Problem} error=${error} />`)}
      <dl class="facts">
        ${facts.map(
          ({ label, text }) =>
            html`<dt>${label}</dt>
              <dd>${text}</dd>`,
        )}
      </dl>
      <ul class="rows">
        ${tools.map(row)}
      </ul>
    </section>
  `;
}
