// Where the person writes.

/** @import { Conversation } from "../data/conversation.js" */
import { useLayoutEffect, useRef } from "preact/hooks";

import { isEmpty } from "../data/draft.js";
import { Attachment } from "../parts/content.js";
import { Action, Problem } from "../parts/controls.js";
import { html } from "../parts/html.js";
import { Icon } from "../parts/icon.js";
import { useWriting } from "./writing.js";

/** With no keyboard, Enter has to make a new line, and focus would cover half of the screen. */
const HAS_KEYBOARD = matchMedia("(pointer: fine)").matches;

/** @param {{ conversation: Conversation, onSent: () => void }} props */
export function Composer({ conversation, onSent }) {
  const { draft, refusal, isSending, edit, attach, send } = useWriting(conversation);
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  useLayoutEffect(() => void (HAS_KEYBOARD && field.current?.focus()), []);
  useLayoutEffect(() => void (field.current && fit(field.current)), [draft.text]);

  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    send();
    onSent();
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (
      event.key === "Enter" &&
      !event.shiftKey &&
      !event.isComposing &&
      (HAS_KEYBOARD || event.ctrlKey || event.metaKey)
    )
      submit(event);
  };
  /** @param {ClipboardEvent} event */
  const onPaste = (event) => {
    // Text that is copied from a document comes with a picture of itself.
    if (!event.clipboardData?.types.includes("text/rtf") && attach(event.clipboardData?.files))
      event.preventDefault();
  };

  return html`
    <form
      class="composer"
      onSubmit=${submit}
      onDragOver=${(/** @type {DragEvent} */ event) => event.preventDefault()}
      onDrop=${(/** @type {DragEvent} */ event) => attach(event.dataTransfer?.files) && event.preventDefault()}
    >
      <${Problem} error=${refusal} />
      <div class="box">
        ${
          draft.files.length > 0 &&
          html`<ul class="files">
            ${draft.files.map(
              (part) =>
                html`<li>
                  <${Attachment} part=${part} />
                  <button
                    type="button"
                    class="bare"
                    aria-label="Remove ${part.metadata?.filename}"
                    onClick=${() => edit(({ files }) => ({ files: files.filter((other) => other !== part) }))}
                  >
                    <${Icon} name="close" />
                  </button>
                </li>`,
            )}
          </ul>`
        }
        <input
          ref=${picker}
          type="file"
          multiple
          hidden
          onChange=${() => picker.current && attach(picker.current.files) && (picker.current.value = "")}
        />
        <button
          type="button"
          class="bare"
          aria-label="Attach files"
          onClick=${() => picker.current?.click()}
        >
          <${Icon} name="clip" />
        </button>
        <textarea
          ref=${field}
          rows="1"
          dir="auto"
          aria-label="Message"
          placeholder="Message ${conversation.bot}"
          value=${draft.text}
          onInput=${() => edit(() => ({ text: field.current?.value }))}
          onKeyDown=${onKey}
          onPaste=${onPaste}
        />
        ${conversation.isUnfinished && html`<${Action} kind="stop" label="Stop" does=${() => conversation.stop()}><${Icon} name="stop" />Stop<//>`}
        <button class="primary round" aria-label="Send" disabled=${isEmpty(draft)}>
          ${isSending ? html`<span class="spinner" />` : html`<${Icon} name="send" />`}
        </button>
      </div>
    </form>
  `;
}

/** @param {HTMLTextAreaElement} field */
function fit(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}
