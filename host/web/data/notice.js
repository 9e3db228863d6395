import { Observable } from "./observable.js";

/** What the person has to be told, whichever view they are in, until they dismiss it. */
class Notice extends Observable {
  text = "";

  /** @param {string} text */
  show(text) {
    this.text = text;
    this.changed();
  }
}

export const notice = new Notice();
