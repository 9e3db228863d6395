/** @import { Json, PageTool, ToolProps } from "../data/types.js" */
import { useState } from "preact/hooks";

import { html } from "../parts/html.js";

const order = new Intl.Collator(undefined, { numeric: true });

/** @type {PageTool} */
export const table = {
  name: "show_table",
  description: "Shows the person a table that they can sort. Do not repeat its rows in your reply.",
  parameters: {
    type: "object",
    properties: {
      title: { type: "string" },
      columns: { type: "array", items: { type: "string" }, minItems: 1, maxItems: 30 },
      rows: {
        type: "array",
        maxItems: 500,
        items: {
          type: "array",
          maxItems: 30,
          items: { anyOf: [{ type: "string" }, { type: "number" }] },
        },
      },
    },
    required: ["columns", "rows"],
  },
  result: "The person sees the table.",
  View: Table,
};

/** @param {ToolProps} props */
function Table({ args }) {
  /** @type {{ title?: string, columns: string[], rows: Json[][] }} */
  const { title, columns, rows } = args;
  const [[by, sign], sortBy] = useState([-1, 1]);
  const isNumeric = columns.map((_, at) => rows.every((row) => typeof row[at] !== "string"));
  /** @type {(cell: Json) => string} */
  const text = (cell) => (typeof cell === "string" ? cell : (JSON.stringify(cell) ?? ""));
  /** @type {(a: Json[], b: Json[]) => number} */
  const compare = (a, b) =>
    isNumeric[by]
      ? Number(text(a[by])) - Number(text(b[by]))
      : order.compare(text(a[by]), text(b[by]));
  const heading = (/** @type {string} */ column, /** @type {number} */ at) => html`
    <th
      class=${isNumeric[at] && "right"}
      aria-sort=${at === by ? (sign > 0 ? "ascending" : "descending") : undefined}
    >
      <button onClick=${() => sortBy([at, at === by ? -sign : 1])}>${column}</button>
    </th>
  `;
  const sorted = by < 0 ? rows : rows.toSorted((a, b) => sign * compare(a, b));
  return html`
    <figure class="card drawn">
      ${title && html`<figcaption>${title}</figcaption>`}
      <div class="scrolls" tabindex="0">
        <table>
          <thead>
            <tr>
              ${columns.map(heading)}
            </tr>
          </thead>
          <tbody>
            ${sorted.map(
              (row) =>
                html`<tr>
                  ${columns.map((_, at) => html`<td class=${isNumeric[at] && "right"}>${text(row[at])}</td>`)}
                </tr>`,
            )}
          </tbody>
        </table>
      </div>
    </figure>
  `;
}
