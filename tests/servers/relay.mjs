// A real MCP server whose tools live in a test: it posts each call to the test's handler and
// returns the answer. `e2e/support/relay.rs` is the other half.
//
//   node relay.mjs HANDLER_URL [--http] [--revision both|old|new|expiring] [--page SIZE]
//
// `old` is 2025-11-25 alone and `new` is 2026-07-28 alone. With `--http` it prints its address.
// `expiring` is `old` on HTTP, but reports each call and then answers that the session is gone.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { parseArgs } from "node:util";

import { Server, createMcpHandler } from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    http: { type: "boolean" },
    revision: { type: "string", default: "both" },
    page: { type: "string", default: "1000" },
  },
});
const legacy = options.revision === "new" ? "reject" : undefined;
const inputSchema = {
  type: "object",
  properties: { key: { type: "string" }, amount: { type: "number" } },
};

let announce = (server) => server.sendToolListChanged();

// Not `fetch`, which takes longer to load than most tests take to run.
async function post(path, body) {
  const sent = request(new URL(path, positionals[0]), { method: "POST" });
  sent.end(JSON.stringify({ pid: process.pid, ...body }));
  const [response] = await once(sent, "response");
  return json(response);
}

function makeServer() {
  const capabilities = { tools: { listChanged: true } };
  const server = new Server({ name: "relay", version: "1.0.0" }, { capabilities });

  server.setRequestHandler("tools/list", async ({ params }) => {
    const names = await post("/list");
    const start = Number(params?.cursor ?? 0);
    const end = start + Number(options.page);
    const tools = names.slice(start, end).map((name) => ({
      name,
      description: `The ${name} tool.`,
      inputSchema,
    }));
    return { tools, nextCursor: end < names.length ? String(end) : undefined };
  });

  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const key = (params._meta ?? context.mcpReq._meta)?.["bothy/idempotencyKey"];
    const call = { tool: params.name, args: params.arguments ?? {}, key };
    const report = () => post("/cancelled", call).catch(() => {});
    context.mcpReq.signal.addEventListener("abort", report);
    const { die, listChanged, ...result } = await post("/call", call);
    context.mcpReq.signal.removeEventListener("abort", report);
    if (die) process.exit(1);
    if (listChanged) await announce(server);
    return result;
  });

  return server;
}

async function httpHandler() {
  const node = await import("@modelcontextprotocol/node");
  if (options.revision === "both" || options.revision === "new") {
    const handler = createMcpHandler(makeServer, { legacy });
    announce = () => handler.notify.toolsChanged();
    return node.toNodeHandler(handler);
  }
  const sessions = new Map();
  let forgotten = 404;
  return async (request, response) => {
    // What a restart of the server does to its clients. Servers differ in the status they give.
    if (request.url.startsWith("/mcp/forget/")) {
      sessions.clear();
      forgotten = Number(request.url.split("/").pop());
      return response.end();
    }
    const body = request.method === "POST" ? await json(request) : undefined;
    if (options.revision === "expiring" && body?.method === "tools/call") {
      await post("/call", { tool: body.params.name, args: body.params.arguments });
      return response.writeHead(404).end();
    }
    const id = request.headers["mcp-session-id"];
    if (sessions.has(id)) return sessions.get(id).handleRequest(request, response, body);
    if (id) {
      const error = { jsonrpc: "2.0", id: null, error: { code: -32000, message: "No session" } };
      response.writeHead(forgotten, { "content-type": "application/json" });
      return response.end(JSON.stringify(error));
    }
    const transport = new node.NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await makeServer().connect(transport);
    return transport.handleRequest(request, response, body);
  };
}

if (options.http) {
  await import("./loopback.mjs");
  createServer(await httpHandler()).listen();
} else {
  // A held call would keep the process alive after the client has gone.
  process.stdin.on("end", () => process.exit());
  if (options.revision === "old") await makeServer().connect(new StdioServerTransport());
  else serveStdio(makeServer, { legacy });
}
