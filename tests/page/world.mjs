// What the page's tests run against: the real server, a real MCP server whose tools are here, and a
// scripted model.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

import { test as base, expect } from "@playwright/test";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const BOTHY = process.env.BOTHY ?? path("../../target/debug/bothy");

const TOKEN = "the-owners-token";

/** A model's reply that makes these calls, each `[name, arguments]`. */
export const calls = (...calls) => ({ calls });
export const subtask = (task) => ["run_subagent", { task, answer: "one line" }];

class World {
  /** Gets `{prompt, results, messages}`. It gives text, `calls(…)`, or pieces of text one by one. */
  model = () => "Hello.";
  /** Each call that reached the MCP server, as `tool key`. */
  made = [];
  /** What a tool says. It may wait. */
  tool = (tool, { key }) => `${tool} ${key}`;
  #gates = new Map();

  /** A promise that the test resolves with `open(name)`. */
  gate(name) {
    if (!this.#gates.has(name)) {
      let open;
      this.#gates.set(name, Object.assign(new Promise((resolve) => (open = resolve)), { open }));
    }
    return this.#gates.get(name);
  }

  open(...names) {
    names.forEach((name) => this.gate(name).open());
  }

  /** `more` is added to a configuration with the Bots `helper`, `auditor` and `clerk`. */
  async start(more = "") {
    this.folder = await mkdtemp(join(tmpdir(), "bothy-page"));
    this.backstage = createServer((...exchange) => this.#serve(...exchange)).listen(0, "127.0.0.1");
    await once(this.backstage, "listening");
    const url = `http://127.0.0.1:${this.backstage.address().port}`;
    const bot = (name, description, delegates) =>
      `[bots.${name}]\nmodel = "main"\ndescription = "${description}"\ntools = ["crm_*", "computer_*"]\ndelegates = [${delegates}]`;
    const config = [
      `[models.main]\napi = "openai-chat"\nname = "scripted"\nurl = "${url}/v1"`,
      `[tools.crm]\ncommand = ${JSON.stringify(["node", path("../servers/relay.mjs"), url])}\nread = ["lookup"]`,
      bot("helper", "Looks after customer accounts.", '"auditor"'),
      bot("auditor", "Checks the books.", '"clerk"'),
      bot("clerk", "Pays what is due.", ""),
      more,
    ];
    await writeFile(join(this.folder, "bothy.toml"), config.join("\n"));
    await this.boot();
  }

  /** Starts the server, on the same port as before. */
  async boot(env = { BOTHY_TOKEN: TOKEN }) {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    this.server = spawn(BOTHY, ["serve", "--listen", listen], {
      cwd: this.folder,
      env: { PATH: process.env.PATH, BOTHY_CACHE: path("../../target/tmp/cache"), ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const lines = createInterface(this.server.stdout)[Symbol.asyncIterator]();
    this.url = (await lines.next()).value.split(" ").pop();
    this.link = env.BOTHY_TOKEN
      ? `${this.url}/#token=${TOKEN}`
      : (await lines.next()).value.split(" ").pop();
  }

  async kill() {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
  }

  async api(method, route, body) {
    const request = {
      method,
      headers: { authorization: `Bearer ${TOKEN}` },
      body: JSON.stringify(body),
    };
    return (await fetch(`${this.url}/api/${route}`, request)).text();
  }

  /** Runs a turn as another client would. */
  say(bot, threadId, content) {
    const messages = [{ id: crypto.randomUUID(), role: "user", content }];
    return this.api("POST", `bots/${bot}/agui`, { threadId, runId: "r", messages });
  }

  async end() {
    await this.kill();
    this.backstage?.close().closeAllConnections();
    if (this.folder) await rm(this.folder, { recursive: true });
  }

  async #serve(request, response) {
    const body = await json(request);
    if (request.url.startsWith("/v1")) return this.#complete(body, response);
    let answer = ["lookup", "pay"];
    if (request.url === "/call") {
      this.made.push(`${body.tool} ${body.args.key}`);
      answer = { content: [{ type: "text", text: await this.tool(body.tool, body.args) }] };
    }
    response.end(JSON.stringify(answer));
  }

  async #complete({ messages }, response) {
    const text = ({ content }) =>
      typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
    const last = messages.findLastIndex(({ role }) => role === "user");
    const results = messages
      .slice(last)
      .filter(({ role }) => role === "tool")
      .map(text);
    const reply = await this.model({
      prompt: text(messages[last]).split("\n")[0],
      results,
      messages,
    });
    if (reply instanceof Error)
      return response.writeHead(400).end(JSON.stringify({ error: { message: reply.message } }));

    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta, finish_reason, usage) =>
      response.write(
        `data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`,
      );
    const call = ([name, args], index) => ({
      index,
      id: `call_${messages.length}_${index}`,
      function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
    });
    if (reply.calls) send({ content: reply.text, tool_calls: reply.calls.map(call) });
    else for await (const content of typeof reply === "string" ? [reply] : reply) send({ content });
    send({}, "stop", { prompt_tokens: 400, completion_tokens: 20 });
    response.end("data: [DONE]\n\n");
  }
}

/** Each test has a world of its own, and fails if a page throws or breaks its security policy. */
export const test = base.extend({
  world: async ({ context }, use) => {
    const [world, faults] = [new World(), []];
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on(
      "console",
      (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()),
    );
    await use(world);
    await world.end();
    expect(faults).toEqual([]);
  },
});

/** Signs in by the link, and waits for the composer. */
export async function enter(page, world, more) {
  await world.start(more);
  await page.goto(world.link);
  await expect(composer(page)).toBeVisible();
}

export const composer = (page) => page.getByRole("textbox", { name: "Message" });
export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const region = (within, name) => within.getByRole("region", { name, exact: true });

export async function say(page, text) {
  await composer(page).fill(text);
  await Promise.all([page.waitForResponse(/agui$/), button(page, "Send").click()]);
  await expect(composer(page)).toHaveValue("");
}
