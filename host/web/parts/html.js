import htm from "htm";
import { h } from "preact";

/** A line break beside words. htm would drop it, and with it the space between them. */
const IN_PROSE = /(?<=[^>\s])\s*\n\s*|\s*\n\s*(?=[^<\s])/g;

const build = htm.bind(h);
/** @type {WeakMap<TemplateStringsArray, any>} */
const spaced = new WeakMap();

/**
 * Builds elements. What is put into it stays text: the page never parses HTML.
 * @param {TemplateStringsArray} fixed @param {unknown[]} values
 */
export function html(fixed, ...values) {
  if (!spaced.has(fixed))
    spaced.set(
      fixed,
      fixed.map((part) => part.replace(IN_PROSE, " ")),
    );
  return build(spaced.get(fixed), ...values);
}
