// The page's link to its server: the token, and whether the server can be reached.

import { Observable } from "./observable.js";

const KEY = "bothy.token";

class Link extends Observable {
  token = localStorage.getItem(KEY);
  /** The server has turned the last token down. */
  isRefused = false;
  isDown = false;

  /** @param {string} token */
  signIn(token) {
    localStorage.setItem(KEY, token);
    this.#use(token);
  }

  /** Forgets all that the page has kept, drafts included. */
  signOut() {
    localStorage.clear();
    this.#use(null);
  }

  /** Takes up what another tab has done. */
  reload() {
    if (localStorage.getItem(KEY) !== this.token) this.#use(localStorage.getItem(KEY));
  }

  refuse() {
    this.isRefused = true;
    this.changed();
  }

  /** @param {boolean} isDown */
  report(isDown) {
    if (isDown !== this.isDown) this.changed();
    this.isDown = isDown;
  }

  /** @param {string | null} token */
  #use(token) {
    [this.token, this.isRefused] = [token, false];
    this.changed();
  }
}

export const link = new Link();
addEventListener("storage", () => link.reload());

/** Signs in by `#token=`, and takes that out of the address bar and the history. */
export async function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return;
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  location.replace("#/");
  // A stale link must not put an end to a token that works.
  const isTaken = () =>
    fetch("api/bots?limit=1", { headers: { authorization: `Bearer ${token}` } }).then(
      ({ ok }) => ok,
      () => false,
    );
  if (!link.token || (await isTaken())) link.signIn(token);
}
