/** @import { Json } from "./types.js" */

/** @type {((source: string) => object) | undefined} */
const raw = Reflect.get(JSON, "rawJSON");

/**
 * Like `JSON.parse`, but a number that JavaScript would round keeps its digits, since a person must
 * be shown the very amount that they approve.
 * @param {string} text @returns {Json}
 */
export function parseExactly(text) {
  if (!raw || !/\d{16}|\d[eE]/.test(text.replaceAll(".", ""))) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const keep = (_, value, { source } = {}) =>
    typeof value === "number" && source && String(value) !== source ? raw(source) : value;
  return JSON.parse(text, keep);
}

/** The JSON object in `text`, if that is what it is. @param {string} text @returns {Json} */
export function objectIn(text) {
  try {
    const value = parseExactly(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** @param {unknown} value @returns {value is Record<string, Json>} */
export function isObject(value) {
  return value instanceof Object && !Array.isArray(value);
}
