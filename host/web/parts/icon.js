import { html } from "./html.js";

const PATHS = {
  plus: "M8 3v10M3 8h10",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  close: "M4 4l8 8M12 4l-8 8",
  check: "M3.5 8.5l3 3 6-7",
  chevron: "M6 4l4 4-4 4",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  stop: "M4.5 4.5h7v7h-7z",
  clip: "M12.5 7.5l-4.8 4.8a2.8 2.8 0 01-4-4l5-5a1.9 1.9 0 012.7 2.7L6.6 10.8a.9.9 0 01-1.3-1.3L9.5 5.3",
  shield: "M8 2l5 2v4c0 3-2 5-5 6-3-1-5-3-5-6V4z",
  runs: "M2.5 4h7M5 8h8.5M7 12h4",
  clock: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 5v3l2 1.5",
  bot: "M3 6h10v7H3zM8 6V3M6 9v1M10 9v1",
  bin: "M3 4.5h10M6.5 4.5V3h3v1.5M4.5 4.5l.5 9h6l.5-9",
  alert: "M8 4v5M8 11.5v.5",
};

/** @param {{ name: keyof typeof PATHS }} props */
export function Icon({ name }) {
  return html`<svg class="icon ${name}" viewBox="0 0 16 16" aria-hidden="true">
    <path d=${PATHS[name]} />
  </svg>`;
}
