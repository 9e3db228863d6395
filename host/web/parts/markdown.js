// Markdown as elements, made from its tokens. HTML in it is shown as text, no image is loaded, and a
// link is one only to the web or to a mail address.

/** @import { MarkedToken, Token, Tokens } from "marked" */
import { lexer } from "marked";
import { h } from "preact";
import { useMemo } from "preact/hooks";

import { html } from "./html.js";

/** Some texts take the lexer time that grows faster than their length. */
const MAX_LENGTH = 200_000;
/** Short rows are padded, so a few KB can make a table of a million cells. */
const MAX_CELLS = 20_000;
const MAX_DEPTH = 40;
/** @type {Record<string, string>} */
const ENTITIES = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  apos: "'",
  nbsp: "\u00a0",
  copy: "©",
  reg: "®",
  trade: "™",
  mdash: "—",
  ndash: "–",
  hellip: "…",
  times: "×",
  deg: "°",
  euro: "€",
  pound: "£",
  larr: "←",
  rarr: "→",
};

/** @param {{ text: string }} props */
export function Markdown({ text }) {
  return useMemo(
    () =>
      html`<div class="markdown" dir="auto">
        ${parse(text) ?? html`<p class="plain">${text}</p>`}
      </div>`,
    [text],
  );
}

/** @param {string} text */
function parse(text) {
  if (text.length > MAX_LENGTH || mostCells(text) > MAX_CELLS) return undefined;
  try {
    const tokens = lexer(text, { gfm: true, breaks: true });
    return depth(tokens) > MAX_DEPTH ? undefined : all(tokens);
  } catch {
    // It nests too deeply even to be read.
    return undefined;
  }
}

/** How many cells its tables could have. One ends at a blank line. @param {string} text */
function mostCells(text) {
  const cells = (/** @type {string[]} */ lines) =>
    lines.length * lines.reduce((most, line) => Math.max(most, line.split("|").length - 1), 0);
  return text.split(/\n\n/).reduce((sum, block) => sum + cells(block.split(/[\r\n]/)), 0);
}

/** @param {Tokens.Generic[]} tokens @returns {number} */
function depth(tokens = []) {
  return tokens.reduce(
    (most, token) =>
      Math.max(
        most,
        1 + depth(token.tokens ?? token.items ?? token.rows?.flat().concat(token.header)),
      ),
    0,
  );
}

/** @param {Token[] | undefined} tokens @returns {unknown[]} */
function all(tokens = []) {
  return tokens.map((token) => one(/** @type {MarkedToken} */ (token)));
}

/** @param {MarkedToken} token @returns {unknown} */
function one(token) {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&(#?\w+);/g, character);
    case "escape":
      return token.text;
    case "br":
    case "hr":
      return h(token.type, null);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return html`<${token.type}>${all(token.tokens)}<//>`;
    case "paragraph":
      return html`<p>${all(token.tokens)}</p>`;
    case "heading":
      return html`<${`h${Math.min(token.depth + 1, 6)}`}>${all(token.tokens)}<//>`;
    case "codespan":
      return html`<code>${token.text}</code>`;
    case "code":
      return html`<pre tabindex="0"><code>${token.text}</code></pre>`;
    case "list": {
      const items = token.items.map((item) => html`<li>${all(item.tokens)}</li>`);
      return token.ordered
        ? html`<ol dir="auto" start=${token.start}>
            ${items}
          </ol>`
        : html`<ul dir="auto">
            ${items}
          </ul>`;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return table(token);
    case "link":
      return anchor(token.href, all(token.tokens));
    case "image":
      return anchor(token.href, `[image${token.text && `: ${token.text}`}]`);
    default:
      return "block" in token && token.block ? html`<p class="plain">${token.raw}</p>` : token.raw;
  }
}

/** @param {string} whole @param {string} name */
function character(whole, name) {
  const code = name.startsWith("#") ? Number(name.replace("#", "0")) : 0;
  if (code > 0 && code <= 0x10ffff) return String.fromCodePoint(code);
  return Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : whole;
}

/** @param {string} href @param {unknown} label */
function anchor(href, label) {
  const url = URL.canParse(href) ? new URL(href) : undefined;
  if (
    !url ||
    !["http:", "https:", "mailto:"].includes(url.protocol) ||
    url.origin === location.origin
  )
    return label;
  return html`<a href=${url.href} title=${url.href} target="_blank" rel="noopener noreferrer"
    >${label}</a
  >`;
}

/** @param {Tokens.Table} token */
function table({ header, rows }) {
  /** @param {Tokens.TableCell[]} cells */
  const row = (cells) =>
    html`<tr>
      ${cells.map((cell) => html`<${cell.header ? "th" : "td"} class=${cell.align}>${all(cell.tokens)}<//>`)}
    </tr>`;
  return html`<div class="scrolls" tabindex="0">
    <table>
      <thead>
        ${row(header)}
      </thead>
      <tbody>
        ${rows.map(row)}
      </tbody>
    </table>
  </div>`;
}
