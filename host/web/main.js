// The page. `data` talks to the public API, `parts` are shared pieces of the interface, `tools` are
// what a Bot can have drawn, and `chat` and `board` are the two views. Imports point only that way.

import { render } from "preact";

import { App } from "./app.js";
import { takeTokenFromLink } from "./data/link.js";
import { html } from "./parts/html.js";

takeTokenFromLink();
addEventListener("hashchange", takeTokenFromLink);
render(html`<${App} />`, document.body);
