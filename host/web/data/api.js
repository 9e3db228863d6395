// Requests to the public API, and its streams of events.

/** @import { Json } from "./types.js" */
import { parseExactly } from "./json.js";
import { link } from "./link.js";

/** A listing that takes longer than this is taken for a server that is down. */
const PATIENCE = 10_000;

/** The server writes to every stream each 15 s, so one that is silent for this long has been cut. */
const SILENCE = 40_000;

/** What the server said to a request that it did not take. The status is 0 if it said nothing. */
class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** A path whose variable parts are escaped. @param {TemplateStringsArray} fixed @param {string[]} parts */
export function path(fixed, ...parts) {
  return String.raw({ raw: fixed }, ...parts.map(encodeURIComponent));
}

/** @param {string} method @param {string} route @param {Json} [body] @param {AbortSignal} [signal] */
export async function request(method, route, body, signal) {
  const token = link.token;
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const options = { method, headers, body: JSON.stringify(body), signal };
  const response = await fetch(`api/${route}`, { ...options, cache: "no-store" }).catch((error) => {
    if (error.name === "AbortError") throw error;
  });
  const refusal = response?.ok ? undefined : await response?.json().catch(() => undefined);
  // A proxy in front answers for a server that is down, but not in the server's way.
  const isDown = !response || (response.status >= 500 && !refusal?.error);
  link.report(isDown);
  if (!response || isDown) throw new Refusal(0, "the server cannot be reached");
  if (response.status === 401 && token === link.token) link.refuse();
  if (!response.ok) throw new Refusal(response.status, refusal?.error ?? `HTTP ${response.status}`);
  return response;
}

/** @param {string} route @returns {Promise<Json>} */
export async function get(route) {
  const response = await request("GET", route, undefined, AbortSignal.timeout(PATIENCE));
  return parseExactly(await response.text());
}

/** @param {string} route @param {Json} [body] @returns {Promise<Json>} */
export async function post(route, body = {}) {
  return (await request("POST", route, body)).json();
}

/** The AG-UI events of a response. @param {Response} response @returns {AsyncGenerator<Json>} */
export async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE);
    const piece = await reader.read().finally(() => clearTimeout(watchdog));
    if (piece.done) return;
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** An id for a new thread or message. */
export function freshId() {
  const random = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  return `w${Date.now().toString(36)}${random}`;
}
