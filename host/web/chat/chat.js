// A conversation: its messages, where its turn stands, its requests, and the composer.

/** @import { Bot } from "../data/types.js" */
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { path, request } from "../data/api.js";
import { Conversation } from "../data/conversation.js";
import { refreshAll } from "../data/polled.js";
import { textOf } from "../data/transcript.js";
import { ApprovalCard } from "../parts/approval.js";
import { Action } from "../parts/controls.js";
import { useObserved } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { Icon } from "../parts/icon.js";
import { chatLink } from "../parts/routes.js";

import { TOOLS } from "../tools/all.js";
import { Composer } from "./composer.js";
import { Messages } from "./messages.js";
import { useFollowing } from "./scroll.js";
import { earlierEnds, Standing } from "./standing.js";

/** How many messages are drawn at first, and added by asking for earlier ones. */
const SCREENFUL = 100;

/** @param {{ bot: string, id: string, bots: Bot[], menu: unknown }} props */
export function Chat({ bot, id, bots, menu }) {
  const conversation = useObserved(useMemo(() => new Conversation(bot, id, TOOLS), []));
  useLayoutEffect(() => conversation.start(), []);
  const { log, follow, isAway } = useFollowing();
  const all = conversation.transcript.messages(id);
  const [first, showEarlier] = useFirst(all.length);
  const { turn, requests, isLoaded } = conversation;

  // The address may be from before its Bot was chosen.
  useLayoutEffect(
    () => void (turn && turn.bot !== bot && location.replace(chatLink(turn.bot, id))),
    [turn?.bot],
  );

  async function erase() {
    if (!confirm("Erase this conversation, with its subtasks and jobs?")) return;
    await request("DELETE", path`threads/${id}`);
    location.replace(chatLink(bot));
    await refreshAll();
  }
  return html`
    <header class="bar">
      ${menu}
      <h1 dir="auto">
        ${textOf(all.find(({ role }) => role === "user")?.content).slice(0, 200) || (isLoaded && "New conversation")}
      </h1>
      <span class="chip">${bot}</span>
      ${turn && html`<${Action} kind="bare" label="Erase conversation" does=${erase}><${Icon} name="bin" /><//>`}
    </header>
    <div class="log" ref=${log} tabindex="0" role="region" aria-label="Conversation">
      <div class="column">
        ${first > 0 && html`<button class="small earlier" onClick=${showEarlier}>Show earlier messages</button>`}
        ${isLoaded && !turn && all.length === 0 && html`<${Welcome} bot=${bot} id=${id} bots=${bots} />`}
        <${Messages}
          conversation=${conversation}
          messages=${all.slice(first)}
          ends=${earlierEnds(all, conversation.runs)}
          isLive=${turn?.status === "running"}
          isTop
        />
        ${requests.map((request) => html`<${ApprovalCard} key=${request.id} request=${request} among=${requests} />`)}
        <div class="standing" role="status"><${Standing} conversation=${conversation} /></div>
      </div>
    </div>
    <div class="jump">
      ${isAway && html`<button class="small ${requests.length > 0 ? "primary" : ""}" onClick=${follow}>${requests.length > 0 ? "A request is waiting ↓" : "Latest ↓"}</button>`}
    </div>
    <${Composer} conversation=${conversation} onSent=${follow} />
  `;
}

/** The first message to draw. New ones do not push it on. @param {number} length @returns {[number, () => void]} */
function useFirst(length) {
  const opened = useRef(/** @type {number | undefined} */ (undefined));
  const [earlier, setEarlier] = useState(0);
  if (length > 0) opened.current ??= length - SCREENFUL;
  return [
    Math.max(Math.min(opened.current ?? 0, length - SCREENFUL) - earlier, 0),
    () => setEarlier(earlier + 3 * SCREENFUL),
  ];
}

/** @param {{ bot: string, id: string, bots: Bot[] }} props */
function Welcome({ bot, id, bots }) {
  /** @param {Bot} each */
  const option = ({ name, description, model, remote }) => html`
    <a class="card" href=${chatLink(name, id)} aria-current=${name === bot}>
      <strong>${name}</strong
      ><span class="quiet"
        >${description ?? (remote ? "A remote agent" : model ? `Model: ${model}` : "Needs no model")}</span
      >
    </a>
  `;
  return html`
    <div class="welcome">
      <h2>What should ${bot} do?</h2>
      <p class="quiet">Of your tools, it can use only <a href="#/bots">what it was granted</a>.</p>
      ${bots.length > 1 && html`<nav aria-label="Choose a Bot">${bots.map(option)}</nav>`}
    </div>
  `;
}
