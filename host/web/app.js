// The frame: sign-in, the sidebar, and the view that the address names.

/** @import { Approval, Bot } from "./data/types.js" */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { Approvals } from "./board/approvals.js";
import { Bots } from "./board/bots.js";
import { Routines } from "./board/routines.js";
import { Runs } from "./board/runs.js";
import { Chat } from "./chat/chat.js";
import { link } from "./data/link.js";
import { notice } from "./data/notice.js";
import { useListing, useObserved, usePolled } from "./parts/hooks.js";
import { html } from "./parts/html.js";
import { Icon } from "./parts/icon.js";
import { chatLink, useRoute } from "./parts/routes.js";
import { Sidebar } from "./sidebar.js";
import { SignIn } from "./sign-in.js";

const PAGES = new Map(
  Object.entries({ approvals: Approvals, runs: Runs, routines: Routines, bots: Bots }),
);

export function App() {
  const { token, isRefused, isDown } = useObserved(link);
  return token && !isRefused
    ? html`<${Frame} key=${token} isDown=${isDown} />`
    : html`<${SignIn} />`;
}

/** @param {{ isDown: boolean }} props */
function Frame({ isDown }) {
  const route = useRoute();
  const [page, bot, thread] = route;
  const [configured, pending] = [
    usePolled("bots?limit=1000", 5000).value,
    usePolled("approvals?limit=20", 2000).value,
  ];
  const threads = useListing("threads", 50, 2000);
  /** @type {[Bot[], Approval[]]} */
  const [bots, requests] = [configured?.bots ?? [], pending?.approvals ?? []];
  const waiting = requests.length > 0 ? `${requests.length}${pending.next ? "+" : ""}` : "";
  const View = page === "chat" && thread ? Chat : PAGES.get(page);
  const usual = page === "chat" && bots.some(({ name }) => name === bot) ? bot : bots[0]?.name;

  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => setMenuOpen(false), [route.join("/")]);
  useLayoutEffect(
    () => void (document.title = waiting ? `(${waiting}) Bothy` : "Bothy"),
    [waiting],
  );
  useLayoutEffect(() => void (!View && usual && location.replace(chatLink(usual))), [View, usual]);
  useLayoutEffect(
    () => void (isMenuOpen && document.querySelector("aside")?.focus()),
    [isMenuOpen],
  );

  const { text } = useObserved(notice);
  const menu = html`
    <button
      class="bare menu"
      aria-label="Menu"
      aria-expanded=${isMenuOpen}
      onClick=${() => setMenuOpen(true)}
    >
      <${Icon} name="menu" />${waiting && html`<i class="dot asking" />`}
    </button>
  `;
  return html`
    <div
      class="frame ${isMenuOpen ? "menu-open" : ""}"
      onKeyDown=${(/** @type {KeyboardEvent} */ event) => event.key === "Escape" && setMenuOpen(false)}
    >
      <button class="skip" onClick=${() => main.current?.focus()}>Skip to the content</button>
      <aside
        tabindex="-1"
        onClick=${(/** @type {MouseEvent} */ { target }) => target instanceof Element && target.closest("a") && setMenuOpen(false)}
      >
        <${Sidebar}
          route=${route}
          bot=${usual}
          requests=${requests}
          waiting=${waiting}
          threads=${threads}
        />
      </aside>
      <div class="scrim" onClick=${() => setMenuOpen(false)} />
      <main ref=${main} tabindex="-1">
        ${text && html`<p class="banner" role="alert">${text} <button class="small" onClick=${() => notice.show("")}>Dismiss</button></p>`}
        ${isDown && html`<p class="banner" role="alert">The server cannot be reached. Trying again; what you type is kept.</p>`}
        ${configured?.configError && html`<pre class="banner" role="alert">${`The server keeps its old configuration: ${configured.configError}`}</pre>`}
        ${View && html`<${View} key=${route.join("/")} menu=${menu} bot=${bot} id=${thread} bots=${bots} threads=${threads.value?.threads ?? []} />`}
      </main>
    </div>
  `;
}
