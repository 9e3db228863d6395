/** Something that views draw again when it changes, at most once a frame. */
export class Observable {
  /** @type {Set<() => void>} */
  #listeners = new Set();
  #isDue = false;

  /** @param {() => void} listener @returns {() => void} What ends the subscription. */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  changed() {
    if (this.#isDue) return;
    this.#isDue = true;
    // A hidden tab has no frames, and its title still counts the requests.
    (document.hidden ? setTimeout : requestAnimationFrame)(() => {
      this.#isDue = false;
      this.#listeners.forEach((listener) => listener());
    });
  }
}
