/** @import { ComponentChildren } from "preact" */
import { Problem } from "../parts/controls.js";
import { html } from "../parts/html.js";

/** The frame of each of the dashboard's pages. @param {{ title: string, menu: unknown, error?: string, children: ComponentChildren }} props */
export function Page({ title, menu, error, children }) {
  return html`
    <header class="bar">
      ${menu}
      <h1>${title}</h1>
    </header>
    <div class="board">
      <div class="column"><${Problem} error=${error} />${children}</div>
    </div>
  `;
}

/** @param {{ title: string, children: ComponentChildren }} props */
export function Empty({ title, children }) {
  return html`<div class="empty">
    <strong>${title}</strong>
    <p class="quiet">${children}</p>
  </div>`;
}
