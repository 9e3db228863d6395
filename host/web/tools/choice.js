/** @import { PageTool, ToolProps } from "../data/types.js" */
import { Problem } from "../parts/controls.js";
import { useAction } from "../parts/hooks.js";
import { html } from "../parts/html.js";

/** @type {PageTool} */
export const choice = {
  name: "show_choice",
  description:
    "Asks the person to pick one of a few options, and gives you the one that they picked. It allows no action.",
  parameters: {
    type: "object",
    properties: {
      question: { type: "string" },
      options: {
        type: "array",
        items: { type: "string", minLength: 1 },
        minItems: 2,
        maxItems: 12,
      },
    },
    required: ["question", "options"],
  },
  View: Choice,
};

/** It is headed as the Bot's, so that it cannot pass for a request of the host's. @param {ToolProps} props */
function Choice({ args, result, answer }) {
  /** @type {{ question: string, options: string[] }} */
  const { question, options } = args;
  const { isBusy, error, run } = useAction();
  /** @param {string} option */
  const button = (option) => html`
    <button
      aria-pressed=${option === result}
      aria-disabled=${!answer || isBusy}
      onClick=${() => answer && run(() => answer(option))}
    >
      ${option}
    </button>
  `;
  return html`
    <section class="card drawn choice" aria-label="Choice">
      <p class="quiet">The Bot asks you to choose</p>
      <p class="question" dir="auto">${question}</p>
      <div class="options">${options.map(button)}</div>
      <${Problem} error=${error} />
    </section>
  `;
}
