/** @import { Json, PageTool, ToolProps } from "../data/types.js" */
import { Fold } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { table } from "./table.js";

/** @typedef {{ name: string, values: number[] }} Series */

/** How many labels fit a phone, lying down and upright. */
const [LYING, UPRIGHT] = [6, 18];
const short = new Intl.NumberFormat(undefined, {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @type {PageTool} */
export const chart = {
  name: "show_chart",
  description: "Shows the person a bar or line chart. Each series has one value for each label.",
  parameters: {
    type: "object",
    properties: {
      title: { type: "string" },
      kind: { type: "string", enum: ["bar", "line"] },
      labels: { type: "array", items: { type: "string" }, minItems: 1, maxItems: 200 },
      series: {
        type: "array",
        minItems: 1,
        maxItems: 5,
        items: {
          type: "object",
          properties: {
            name: { type: "string" },
            values: { type: "array", items: { type: "number" }, maxItems: 200 },
          },
          required: ["name", "values"],
        },
      },
    },
    required: ["kind", "labels", "series"],
  },
  result: "The person sees the chart.",
  View: Chart,
};

/** Round numbers, from the lowest up, that take in `values` and zero. @param {number[]} values */
function ticksFor(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = high / 4 - low / 4 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((times) => times * power).find((size) => size >= rough) ?? rough;
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from(
    { length: Math.min(Math.max(last - first, 1), 8) + 1 },
    (_, at) => (first + at) * step,
  );
}

/** Places are in per cent, so that it fits any width and its text keeps its size. @param {ToolProps} props */
function Chart({ args }) {
  /** @type {{ title?: string, kind: string, labels: string[] }} */
  const { title, kind, labels } = args;
  /** @type {Series[]} */
  const series = args.series.map((/** @type {Json} */ { name, values }) => ({
    name,
    values: values
      .slice(0, labels.length)
      .map((/** @type {Json} */ value) => Number(JSON.stringify(value))),
  }));
  const ticks = ticksFor(series.flatMap(({ values }) => values));
  const [bottom, top, slot] = [ticks[0], ticks[ticks.length - 1], 100 / labels.length];
  const y = (/** @type {number} */ value) => (100 * (top - value)) / (top - bottom);
  const x = (/** @type {number} */ at) => `${slot * (at + 0.5)}%`;

  /** @type {(each: Series, number: number) => unknown} */
  const draw = ({ name, values }, number) => {
    const width = (slot * 0.7) / series.length;
    const marks = values.map((value, at) => {
      const tip = html`<title>${`${name}, ${labels[at]}: ${value.toLocaleString()}`}</title>`;
      if (kind === "bar") {
        const left = slot * (at + 0.15) + width * number;
        return html`<rect
          x="${left}%"
          width="${width * 0.92}%"
          y="${y(Math.max(value, 0))}%"
          height="${Math.abs(y(value) - y(0))}%"
          rx="2"
          >${tip}</rect
        >`;
      }
      return html`
        ${at > 0 && html`<line x1=${x(at - 1)} y1="${y(values[at - 1])}%" x2=${x(at)} y2="${y(value)}%" />`}
        <circle cx=${x(at)} cy="${y(value)}%" r=${labels.length > 40 ? 1 : 3}>${tip}</circle>
      `;
    });
    return html`<g class="series s${number}">${marks}</g>`;
  };
  const rows = labels.map((label, at) => [label, ...series.map(({ values }) => values[at])]);
  const every = Math.ceil(labels.length / UPRIGHT);
  const described = series.map(
    ({ name, values }) =>
      `${name}: ${values.map((value, at) => `${labels[at]} ${value}`).join(", ")}`,
  );
  return html`
    <figure class="card drawn chart">
      ${title && html`<figcaption>${title}</figcaption>`}
      <div class="plot">
        <svg role="img" aria-label=${described.join("; ")}>
          ${ticks.map((tick) => html`<line class="grid" x2="100%" y1="${y(tick)}%" y2="${y(tick)}%" /><text x="-8" y="${y(tick)}%">${short.format(tick)}</text>`)}
          ${series.map(draw)}
        </svg>
        <div class="labels ${labels.length > LYING ? "upright" : ""}" aria-hidden="true">
          ${labels.map((label, at) => at % every === 0 && html`<span style=${{ left: x(at), width: `${slot * every}%` }}>${label}</span>`)}
        </div>
      </div>
      <ul class="legend">
        ${series.map(({ name }, number) => html`<li class="s${number}">${name}</li>`)}
      </ul>
      <${Fold}
        kind="values"
        summary="Values"
        inside=${() => html`<${table.View} args=${{ columns: ["", ...series.map(({ name }) => name)], rows }} />`}
      />
    </figure>
  `;
}
