// What has been typed and not yet taken by the server. It outlives a reload.

/** @import { Content, Part } from "./types.js" */
import { freshId } from "./api.js";

/** @typedef {{ id: string, text: string, files: Part[] }} Draft The id changes with the rest. */

/** The server's limit on a request is 32 MiB, and base64 takes a third more. */
const MAX_ATTACHED = 20 << 20;
export const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {string} thread @returns {Draft} */
export function loadDraft(thread) {
  return JSON.parse(localStorage.getItem(`bothy.draft.${thread}`) ?? "null") ?? emptyDraft();
}

/** @returns {Draft} */
function emptyDraft() {
  return { id: freshId(), text: "", files: [] };
}

/** @param {string} thread @param {Draft} draft */
export function saveDraft(thread, draft) {
  const key = `bothy.draft.${thread}`;
  if (isEmpty(draft)) return localStorage.removeItem(key);
  // A browser keeps about 5 MB. The text matters most.
  for (const kept of [draft, { ...draft, id: freshId(), files: [] }]) {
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
