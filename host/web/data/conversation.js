// One open conversation. A stream shows a turn as it happens, and a listing of its runs says when
// there is something to attach to: after a reload, a dropped connection, or another tab's doing.

/** @import { Content, Json, Message, PageTool, Run, State } from "./types.js" */
import { events, freshId, get, path, post, request } from "./api.js";
import { Observable } from "./observable.js";
import { Polled, refreshAll } from "./polled.js";
import { Announced, hasEnded } from "./statuses.js";
import { Transcript } from "./transcript.js";

const RETRY_TROUBLE = 10_000;

export class Conversation extends Observable {
  /** Its history has arrived, or it has none. */
  isLoaded = false;
  /** The calls that wait for the page. @type {string[]} */
  awaited = [];
  /** Why the turn, which has not ended, cannot go on. @type {string | undefined} */
  trouble;
  #announced = new Announced();
  /** @type {(AbortController & { isAnswered?: boolean }) | undefined} */
  #stream;
  /** How the runs stood when the last stream that came to its end was opened. */
  #followed = "";
  /** Until then, a turn that could not go on is not attached to again unless its runs change. */
  #retryAt = Infinity;
  /** The steps of each run in the last listing. @type {Map<string, number>} */
  #steps = new Map();
  /** Inputs go one at a time, in order. */
  #posting = Promise.resolve();
  #isOpen = true;

  /** @param {string} bot @param {string} id @param {PageTool[]} tools */
  constructor(bot, id, tools) {
    super();
    this.bot = bot;
    this.id = id;
    this.tools = tools;
    this.transcript = new Transcript(id);
    /** @type {Polled<State>} */
    this.state = new Polled(path`state?limit=200&thread=${id}`, 1000);
    this.state.onAnswer = (state) => this.#catchUp(state);
    this.state.subscribe(() => this.changed());
  }

  /** @returns {() => void} What closes it. That stops no run. */
  start() {
    const stop = this.state.start();
    // A browser has six connections to a server, and Stop must always find one free.
    const spare = () => document.hidden && this.#stream?.isAnswered && this.#stream.abort();
    document.addEventListener("visibilitychange", spare);
    return () => {
      stop();
      document.removeEventListener("visibilitychange", spare);
      this.#isOpen = false;
      if (this.#stream?.isAnswered) this.#stream.abort();
    };
  }

  get runs() {
    return this.state.value?.runs ?? [];
  }

  /** Its newest top run. */
  get turn() {
    return this.runs.find((run) => run.depth === 0);
  }

  /** Those that have reached the person. */
  get requests() {
    return this.state.value?.approvals.filter((request) => !request.supervisorThread) ?? [];
  }

  /** Whether Stop would stop anything. */
  get isUnfinished() {
    return this.runs.some((run) => !hasEnded(run.status));
  }

  /** The newest run on a child's thread. @param {string} thread */
  runOn(thread) {
    return this.#announced.runOn(thread, this.runs);
  }

  /** Resolves once the server has the message. Sending it twice is harmless. @param {string} id @param {Content} content */
  async send(id, content) {
    await this.#post([{ id, role: "user", content }]);
  }

  /** Gives a call of one of the page's tools its result. @param {string[]} calls @param {(call: string) => string} result */
  async answer(calls, result) {
    await this.#post(
      calls.map((call) => ({
        id: freshId(),
        role: "tool",
        toolCallId: call,
        content: result(call),
      })),
    );
  }

  /** By default, the turn and all that is left of earlier ones. @param {string} [run] */
  async stop(run) {
    run ??= (await get(path`state?limit=1000&thread=${this.id}`)).runs.find(
      (/** @type {Run} */ each) => each.depth === 0,
    )?.id;
    if (run) await post(path`runs/${run}/stop`);
    await refreshAll();
  }

  /** Fetches the steps of a child, which a snapshot has only for the last turn. @param {string} thread */
  async load(thread) {
    const { messages } = await get(path`threads/${thread}/messages?backwards=true`);
    for (const message of messages) this.transcript.put(thread, message);
    this.changed();
  }

  /** @param {Message[]} messages */
  #post(messages) {
    const posted = this.#posting.then(() => this.#postNow(messages));
    this.#posting = posted.catch(() => {});
    return posted;
  }

  /** @param {Message[]} messages */
  async #postNow(messages) {
    const tools = this.tools.map(({ name, description, parameters }) => ({
      name,
      description,
      parameters,
    }));
    const input = {
      threadId: this.id,
      runId: freshId(),
      messages,
      tools,
      forwardedProps: { detach: true },
    };
    const stream = this.#open();
    const response = await request("POST", path`bots/${this.bot}/agui`, input, stream.signal).catch(
      (error) => {
        this.#close(stream, "");
        throw error;
      },
    );
    messages.forEach((message) => this.transcript.put(this.id, message));
    this.awaited = [];
    this.changed();
    refreshAll();
    // Not as of any listing, so that one look at the stored history follows.
    this.#follow(response, stream, "");
  }

  /** @param {State} state */
  async #catchUp({ runs, approvals }) {
    const before = this.#steps;
    this.#steps = new Map(runs.map(({ id, steps }) => [id, steps]));
    if (runs.length === 0) return this.#beEmpty(before.size > 0);
    if (this.#stream || (document.hidden && runs.some(({ status }) => status === "running")))
      return;

    const standing = JSON.stringify([
      runs.map(({ id, status, depth, steps }) => [id, status, depth || steps]),
      approvals.map(({ id }) => id),
    ]);
    if (standing === this.#followed && Date.now() < this.#retryAt) {
      // While a request is pending every stream ends at once, although jobs may work on.
      const moved = runs.filter(({ id, steps }) => steps !== before.get(id));
      return void Promise.allSettled(moved.map(({ threadId }) => this.load(threadId)));
    }
    const stream = this.#open();
    await request("GET", path`threads/${this.id}/events`, undefined, stream.signal).then(
      (response) => this.#follow(response, stream, standing),
      () => this.#close(stream, ""),
    );
  }

  /** @param {boolean} wasErased */
  #beEmpty(wasErased) {
    if (wasErased) {
      [this.transcript, this.awaited, this.trouble] = [new Transcript(this.id), [], undefined];
      this.#announced = new Announced();
    }
    if (wasErased || !this.isLoaded) this.changed();
    this.isLoaded = true;
  }

  /** @param {Response} response @param {AbortController} stream @param {string} standing */
  async #follow(response, stream, standing) {
    Object.assign(stream, { isAnswered: true });
    if (!this.#isOpen || (document.hidden && !standing)) stream.abort();
    let end;
    try {
      for await (const event of events(response)) {
        if (stream.signal.aborted) break;
        this.#hear(event);
        if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") end = event;
      }
    } catch {
      // The connection has dropped. The next listing attaches again.
    }
    const isAtRest = end && (end.type === "RUN_FINISHED" || end.code === "failed");
    this.#retryAt = isAtRest ? Infinity : Date.now() + RETRY_TROUBLE;
    this.#close(stream, isAtRest || end?.code === "unavailable" ? standing : "");
    if (isAtRest && !stream.signal.aborted) await this.#answerAtOnce();
  }

  /** @param {Json} event */
  #hear(event) {
    this.transcript.apply(event);
    this.#announced.apply(event);
    const { type } = event;
    if (type === "MESSAGES_SNAPSHOT") this.isLoaded = true;
    if (type === "RUN_FINISHED" || type === "RUN_ERROR") {
      this.awaited = event.outcome?.pendingToolCallIds ?? [];
      this.trouble = event.code === "unavailable" ? event.message : undefined;
      if (!this.trouble) refreshAll();
    } else if (type.startsWith("TEXT_") || type.startsWith("TOOL_")) {
      this.trouble = undefined;
    }
    this.changed();
  }

  /** Answers the calls whose tools need nothing of the person. */
  async #answerAtOnce() {
    /** @param {string} call */
    const result = (call) =>
      this.tools.find(({ name }) => name === this.transcript.calls.get(call)?.function.name)
        ?.result ?? "";
    const calls = this.awaited.filter(result);
    if (calls.length > 0) await this.answer(calls, result).catch(() => {});
  }

  #open() {
    this.#stream?.abort();
    return (this.#stream = new AbortController());
  }

  /** @param {AbortController} stream @param {string} standing */
  #close(stream, standing) {
    if (this.#stream === stream) [this.#stream, this.#followed] = [undefined, standing];
  }
}
