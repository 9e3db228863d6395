// Listings that keep themselves up to date. They ask again and again, because a browser has only six
// connections to a server for all its tabs, and a stream for each listing would use them up.

import { get } from "./api.js";
import { Observable } from "./observable.js";

/** How many times slower a hidden tab asks. */
const WHEN_HIDDEN = 10;

/** @type {Set<Polled<any>>} */
const active = new Set();

/** @template T */
export class Polled extends Observable {
  /** @type {T | undefined} */
  value;
  /** @type {string | undefined} */
  error;
  /** Called after each answer, changed or not. @type {((value: T) => void) | undefined} */
  onAnswer;
  #asked = 0;
  #text = "";
  #timer = 0;

  /** @param {string} route @param {number} every In milliseconds. */
  constructor(route, every) {
    super();
    this.route = route;
    this.every = every;
  }

  /** @returns {() => void} What stops it. */
  start() {
    active.add(this);
    this.refresh();
    return () => {
      active.delete(this);
      clearTimeout(this.#timer);
    };
  }

  async refresh() {
    clearTimeout(this.#timer);
    const number = ++this.#asked;
    const [value, error] = await get(this.route).then(
      (value) => [value, undefined],
      // That the server is down is said once, for the whole page.
      (error) => [this.value, error.status ? error.message : ""],
    );
    if (number !== this.#asked || !active.has(this)) return;
    const text = JSON.stringify([value, error]);
    if (text !== this.#text) {
      [this.value, this.error, this.#text] = [value, error, text];
      this.changed();
    }
    this.#timer = setTimeout(
      () => this.refresh(),
      this.every * (document.hidden ? WHEN_HIDDEN : 1),
    );
    if (error === undefined) this.onAnswer?.(value);
  }
}

/** For after the person has changed something. */
export async function refreshAll() {
  await Promise.all([...active].map((polled) => polled.refresh()));
}

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());
addEventListener("online", refreshAll);
