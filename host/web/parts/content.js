/** @import { Content, Part } from "../data/types.js" */
import { useMemo } from "preact/hooks";

import { IMAGES } from "../data/draft.js";
import { html } from "./html.js";
import { Icon } from "./icon.js";

/** A person's message or a tool's result, as plain text and attachments. @param {{ content?: Content }} props */
export function Parts({ content = "" }) {
  /** @type {Part[]} */
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return parts.map((part) =>
    part.source
      ? html`<${Attachment} part=${part} />`
      : html`<p class="plain" dir="auto">${part.text}</p>`,
  );
}

/** @param {{ part: Part }} props */
export function Attachment({ part: { source, metadata } }) {
  const [type, name] = [source?.mimeType ?? "", metadata?.filename];
  return useMemo(
    () =>
      IMAGES.includes(type)
        ? html`<img
            class="attachment"
            alt=${name ?? "Attached image"}
            src="data:${type};base64,${source?.value}"
          />`
        : html`<span class="attachment"><${Icon} name="clip" />${name ?? type}</span>`,
    [source?.value, type, name],
  );
}
