// What has been typed and not yet taken by the server. It outlives a reload.

/** @import { Content, Part } from "./types.js" */
import { freshId } from "./api.js";

/** @typedef {{ id: string, text: string, files: Part[] }} Draft The id changes with the rest. */

/** The server's limit on a request is 32 MiB, and base64 takes a third more. */
const MAX_ATTACHED = 20 << 20;
export const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const UNSTARTED = "bothy.unstarted";

/** @returns {Draft} */
export function emptyDraft() {
  return { id: freshId(), text: "", files: [] };
}

/** @param {string} thread @returns {Draft} */
export function loadDraft(thread) {
  return JSON.parse(localStorage.getItem(`bothy.draft.${thread}`) ?? "null") ?? emptyDraft();
}

/** @param {string} thread @param {Draft} draft @param {boolean} isNew The conversation has yet to begin. */
export function saveDraft(thread, draft, isNew) {
  if (isEmpty(draft)) return localStorage.removeItem(`bothy.draft.${thread}`);
  keep(`bothy.draft.${thread}`, draft);
  if (isNew) localStorage.setItem(UNSTARTED, thread);
}

/** The id for a new conversation. No list has one that is only a draft, so that comes up again. */
export function newThread() {
  const thread = localStorage.getItem(UNSTARTED);
  return thread && !isEmpty(loadDraft(thread)) ? thread : freshId();
}

/** Keeps a message that is on its way. @param {string} thread @param {Draft} draft @returns {() => void} What forgets it. */
export function keepInFlight(thread, draft) {
  const key = `bothy.sent.${thread} ${draft.id}`;
  keep(key, draft);
  if (localStorage.getItem(UNSTARTED) === thread) localStorage.removeItem(UNSTARTED);
  return () => localStorage.removeItem(key);
}

/** Those that were on their way when a page was closed, oldest first. @param {string} thread @returns {Draft[]} */
export function takeInFlight(thread) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(`bothy.sent.${thread} `));
  const drafts = keys.sort().map((key) => JSON.parse(localStorage.getItem(key) ?? "null"));
  keys.forEach((key) => localStorage.removeItem(key));
  return drafts;
}

/** A message that was not taken, in front of what has been written since. @param {Draft} unsent @param {Draft} draft @returns {Draft} */
export function joined(unsent, draft) {
  return isEmpty(draft)
    ? unsent
    : {
        id: freshId(),
        text: `${unsent.text}\n${draft.text}`,
        files: [...unsent.files, ...draft.files],
      };
}

/** A browser keeps about 5 MB. The text matters most. @param {string} key @param {Draft} draft */
function keep(key, draft) {
  for (const kept of [draft, { ...draft, files: [] }]) {
    try {
      return localStorage.setItem(key, JSON.stringify(kept));
    } catch {
      continue;
    }
  }
}

/** @param {Draft} draft */
export function isEmpty({ text, files }) {
  return text.trim() === "" && files.length === 0;
}

/** @param {Draft} draft @returns {Content} */
export function contentOf({ text, files }) {
  return files.length === 0 ? text : [...(text.trim() ? [{ type: "text", text }] : []), ...files];
}

/** @param {File[]} added @param {Part[]} before @returns {Promise<Part[]>} */
export async function attachments(added, before) {
  const size = before.reduce((sum, part) => sum + (part.source?.value.length ?? 0) * 0.75, 0);
  if (added.reduce((sum, file) => sum + file.size, size) > MAX_ATTACHED) {
    throw new Error("Attachments may take 20 MiB in all.");
  }
  return Promise.all(added.map(attachment));
}

/** @param {File} file @returns {Promise<Part>} */
async function attachment(file) {
  const isImage = IMAGES.includes(file.type);
  const mimeType = isImage || file.type === "application/pdf" ? file.type : "text/plain";
  if (mimeType === "text/plain" && !isText(await file.arrayBuffer())) {
    throw new Error(
      `The file ${file.name} is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image.`,
    );
  }
  const reader = new FileReader();
  await new Promise((resolve, reject) =>
    Object.assign(reader, { onload: resolve, onerror: reject }).readAsDataURL(file),
  );
  const source = { type: "data", value: String(reader.result).replace(/^[^,]*,?/, ""), mimeType };
  return { type: isImage ? "image" : "document", source, metadata: { filename: file.name } };
}

/** @param {ArrayBuffer} bytes */
function isText(bytes) {
  try {
    return !new TextDecoder("utf-8", { fatal: true }).decode(bytes).includes("\0");
  } catch {
    return false;
  }
}
