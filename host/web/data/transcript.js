// The messages of a conversation and of its children, as AG-UI's events build them up.

/** @import { Call, Content, Json, Message } from "./types.js" */

/** The thread and the position in an id such as `m-THREAD-7`. @param {string} id */
function placeOf(id) {
  const end = id.lastIndexOf("-");
  return { thread: id.slice(2, end), position: Number(id.slice(end + 1)) };
}

/** The thread of the child that a call starts. @param {Call} call */
export function childThread(call) {
  const { thread, position } = placeOf(call.id);
  return `${thread}.${position}`;
}

/** A message with a client's id is taken to follow the one before and its results. @param {Message[]} messages */
export function positionsOf(messages) {
  let next = 0;
  return messages.map(({ id, toolCalls = [] }) => {
    const position = /^[mr]-.*-\d+$/.test(id) ? placeOf(id).position : next;
    next = position + 1 + toolCalls.length;
    return position;
  });
}

/** @param {Content | undefined} content */
export function textOf(content = "") {
  return typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
}

/** What a call gave, be it a result or an error. @param {Message} [result] */
export function saidBy(result) {
  return textOf(result?.content) || (result?.error ?? "");
}

export class Transcript {
  /** By thread, then by id. Results are not among them. @type {Map<string, Map<string, Message>>} */
  #threads = new Map();
  /** By the id of their call. @type {Map<string, Message>} */
  results = new Map();
  /** @type {Map<string, Call>} */
  calls = new Map();
  /**
   * The messages that the open stream has begun, with their runs. Another stream, or another try of
   * the model, sends a reply again from its start.
   * @type {Map<string, string | undefined>}
   */
  #begun = new Map();
  /** The ids of the conversation before the last snapshot, which leaves out a reply in progress. @type {string[]} */
  #lastOrder = [];

  /** @param {string} root */
  constructor(root) {
    this.root = root;
  }

  /** Oldest first. @param {string} thread @returns {Message[]} */
  messages(thread) {
    const messages = [...this.#of(thread).values()];
    // A child's messages come from several sources, and always have ids of the server's.
    if (thread !== this.root)
      messages.sort((a, b) => placeOf(a.id).position - placeOf(b.id).position);
    return messages;
  }

  /** @param {string} thread @param {Message} message */
  put(thread, message) {
    if (message.toolCallId) return void this.results.set(message.toolCallId, message);
    this.#of(thread).set(message.id, message);
    message.toolCalls?.forEach((call) => this.calls.set(call.id, call));
  }

  /** @param {Json} event */
  apply(event) {
    switch (event.type) {
      case "RUN_STARTED":
        return this.#begun.clear();
      case "MESSAGES_SNAPSHOT":
        for (const { toolCalls } of this.messages(this.root))
          toolCalls?.forEach(({ id }) => this.results.delete(id));
        this.#lastOrder = [...this.#of(this.root).keys()];
        this.#of(this.root).clear();
        for (const message of event.messages)
          this.put(this.#threadOf(message, message.id), message);
        return;
      case "TEXT_MESSAGE_START":
      case "REASONING_MESSAGE_START":
        if (!this.#begun.has(event.messageId)) this.#reply(event, event.messageId).content = "";
        return void this.#begun.set(event.messageId, event.subagentRunId);
      case "TEXT_MESSAGE_CONTENT":
      case "REASONING_MESSAGE_CONTENT":
        return void (this.#reply(event, event.messageId).content += event.delta);
      case "CUSTOM":
        if (event.name !== "bothy.retry") return;
        return this.#begun.forEach(
          (run, id) => run === event.subagentRunId && this.#begun.delete(id),
        );
      case "TOOL_CALL_START":
        return this.#call(event);
      case "TOOL_CALL_ARGS": {
        const call = this.calls.get(event.toolCallId);
        return void (call && (call.function.arguments += event.delta));
      }
      case "TOOL_CALL_RESULT":
        return this.put(this.root, { ...event, id: event.messageId, role: "tool" });
    }
  }

  /** @param {Json} event */
  #call(event) {
    const reply = this.#reply(event, event.parentMessageId);
    const call = { id: event.toolCallId, function: { name: event.toolCallName, arguments: "" } };
    const others = (reply.toolCalls ?? []).filter((other) => other.id !== call.id);
    reply.toolCalls = [...others, call].sort(
      (a, b) => placeOf(a.id).position - placeOf(b.id).position,
    );
    this.calls.set(call.id, call);
  }

  /** @param {Json} event @param {string} id @returns {Message} */
  #reply(event, id) {
    const messages = this.#of(this.#threadOf(event, id));
    const known = messages.get(id);
    if (known) return known;
    /** @type {Message} */
    const reply = { id, role: id.startsWith("r-") ? "reasoning" : "assistant", content: "" };
    messages.set(id, reply);
    // What the person wrote during it stays below it.
    const at = this.#lastOrder.indexOf(id);
    for (const later of at < 0 ? [] : this.#lastOrder.slice(at + 1)) {
      const message = messages.get(later);
      if (message && messages.delete(later)) messages.set(later, message);
    }
    return reply;
  }

  /** @param {{ subagentRunId?: string }} from @param {string} id */
  #threadOf(from, id) {
    return from.subagentRunId ? placeOf(id).thread : this.root;
  }

  /** @param {string} thread */
  #of(thread) {
    const messages = this.#threads.get(thread) ?? new Map();
    this.#threads.set(thread, messages);
    return /** @type {Map<string, Message>} */ (messages);
  }
}
