import { useRef } from "preact/hooks";

import { link } from "./data/link.js";
import { Problem } from "./parts/controls.js";
import { html } from "./parts/html.js";

export function SignIn() {
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    // The whole link will do too.
    link.signIn(field.current?.value.split("#token=").pop()?.trim() ?? "");
  };
  return html`
    <main class="sign-in">
      <form class="card" onSubmit=${submit}>
        <h1 class="brand"><img src="icon.svg" alt="" />Sign in to Bothy</h1>
        <p class="quiet">
          Open the link that <code>bothy serve</code> printed, or enter its
          <code>BOTHY_TOKEN</code>.
        </p>
        <${Problem}
          error=${link.isRefused && "The server did not take that token. One that it prints lasts until it restarts"}
        />
        <input
          ref=${field}
          type="password"
          aria-label="Token"
          placeholder="Token"
          autocomplete="current-password"
          pattern="[ -~]+"
          required
          autofocus
        />
        <button class="primary">Sign in</button>
      </form>
    </main>
  `;
}
