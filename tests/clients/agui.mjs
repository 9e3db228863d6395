// The official AG-UI client, driven by a test. `e2e/support/client.rs` is the other half.
//
// Each line of stdin is a command: `{"abort": true}`, or `{url, token, add, state, ...parameters}`,
// which adds those messages to the conversation and runs the agent. Each line of stdout is
// `{"event": ...}`, or at the end of a run `{messages, state, problems}`.

import { createInterface } from "node:readline";
import { format } from "node:util";

import { HttpAgent } from "@ag-ui/client";

const agent = new HttpAgent({ url: "", threadId: process.argv[2] });
const print = (value) => process.stdout.write(`${JSON.stringify(value)}\n`);

// The client only warns about fields that it had to strip, and a test should fail on those too.
const problems = [];
console.warn = console.error = (...args) => problems.push(format(...args));

async function run({ url, token, add = [], state, ...parameters }) {
  Object.assign(agent, { url, headers: { authorization: `Bearer ${token}` } });
  agent.addMessages(add);
  if (state) agent.setState(state);
  await agent
    .runAgent(parameters, { onEvent: ({ event }) => void print({ event }) })
    .catch((error) => problems.push(String(error)));
  print({ messages: agent.messages, state: agent.state, problems: problems.splice(0) });
}

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  if (command.abort) agent.abortRun();
  else run(command);
}
process.exit();
