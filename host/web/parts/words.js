// Times, counts and foreign text, as the page writes them.

/** @type {[number, string][]} */
const UNITS = [
  [86_400_000, "d"],
  [3_600_000, "h"],
  [60_000, "min"],
  [1000, "s"],
];
/** What would hide or reorder the text around it. Tabs and line feeds are plain enough. */
const INVISIBLE = /(?![\t\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Such as `23 h 59 min`. @param {number} span In milliseconds. */
export function duration(span) {
  const at = UNITS.findIndex(([size]) => span >= size);
  if (at < 0) return `${Math.max(Math.round(span), 0)} ms`;
  const [[size, name], smaller] = [UNITS[at], UNITS[at + 1]];
  const rest = smaller ? Math.floor((span % size) / smaller[0]) : 0;
  return `${Math.floor(span / size)} ${name}${rest ? ` ${rest} ${smaller[1]}` : ""}`;
}

/** @param {string} time */
export function date(time) {
  return dates.format(new Date(time));
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** `text` with each invisible character as an escape. @param {string} text */
export function exact(text) {
  return text.replace(INVISIBLE, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** An error of the API's as a sentence. @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
}
