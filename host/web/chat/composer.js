// Where the person writes. A message that the server does not take comes back here.

/** @import { Conversation } from "../data/conversation.js" */
/** @import { Draft } from "../data/draft.js" */
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { freshId } from "../data/api.js";
import {
  attachments,
  contentOf,
  emptyDraft,
  isEmpty,
  joined,
  keepInFlight,
  loadDraft,
  saveDraft,
  takeInFlight,
} from "../data/draft.js";
import { link } from "../data/link.js";
import { Attachment } from "../parts/content.js";
import { Action, Problem } from "../parts/controls.js";

import { html } from "../parts/html.js";
import { Icon } from "../parts/icon.js";

/** With no keyboard, Enter has to make a new line, and focus would cover half of the screen. */
const HAS_KEYBOARD = matchMedia("(pointer: fine)").matches;

/** @param {{ conversation: Conversation, onSent: () => void }} props */
export function Composer({ conversation, onSent }) {
  const [draft, setDraft] = useState(() => loadDraft(conversation.id));
  const [inFlight, setInFlight] = useState(0);
  const [refusal, setRefusal] = useState("");
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const { id, isLoaded, turn } = conversation;
  useLayoutEffect(() => {
    const save = () => saveDraft(id, draft, isLoaded && !turn);
    save();
    // Another tab on this conversation may have replaced it since.
    const again = () => isEmpty(draft) || !link.token || save();
    addEventListener("pagehide", again);
    return () => removeEventListener("pagehide", again);
  }, [draft, isLoaded]);
  useLayoutEffect(() => {
    if (!isLoaded || inFlight > 0) return;
    const taken = new Set(conversation.transcript.messages(id).map((message) => message.id));
    const lost = takeInFlight(id).filter((sent) => !taken.has(sent.id));
    if (lost.length > 0)
      setDraft((draft) => lost.reduceRight((draft, sent) => joined(sent, draft), draft));
  }, [isLoaded]);
  useLayoutEffect(() => void (HAS_KEYBOARD && field.current?.focus()), []);
  useLayoutEffect(() => void (field.current && fit(field.current)), [draft.text]);

  /** @param {(draft: Draft) => Partial<Draft>} change */
  const edit = (change) => setDraft((draft) => ({ ...draft, ...change(draft), id: freshId() }));
  /** @param {Iterable<File> | null | undefined} chosen */
  const attach = (chosen) => {
    const files = [...(chosen ?? [])];
    if (files.length > 0) {
      setRefusal("");
      attachments(files, draft.files).then(
        (parts) => edit(({ files }) => ({ files: [...files, ...parts] })),
        (error) => setRefusal(error.message),
      );
    }
    return files.length > 0;
  };
  /** @param {Event} event */
  const send = async (event) => {
    event.preventDefault();
    if (isEmpty(draft)) return;
    const forget = keepInFlight(id, draft);
    setDraft(emptyDraft());
    setRefusal("");
    setInFlight((count) => count + 1);
    onSent();
    await conversation.send(draft.id, contentOf(draft)).then(forget, (error) => {
      // With the composer gone, it stays kept until the conversation is opened again.
      if (!field.current) return;
      setDraft((now) => joined(draft, now));
      setRefusal(`Not sent: ${error.message}. Your message is kept here.`);
      forget();
    });
    setInFlight((count) => count - 1);
  };
  /** @param {KeyboardEvent} event */
  const onKey = (event) => {
    if (
      event.key === "Enter" &&
      !event.shiftKey &&
      !event.isComposing &&
      (HAS_KEYBOARD || event.ctrlKey || event.metaKey)
    )
      send(event);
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
      onSubmit=${send}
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
          ${inFlight > 0 ? html`<span class="spinner" />` : html`<${Icon} name="send" />`}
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
