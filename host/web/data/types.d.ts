// What the API gives, as far as the page reads it. /api/openapi.json has the rest.

export type Json = any;

export interface Part {
  type: string;
  text?: string;
  source?: { type: string; value: string; mimeType?: string };
  metadata?: { filename?: string };
}

export type Content = string | Part[];

export interface Call {
  id: string;
  function: { name: string; arguments: string };
}

export interface Message {
  id: string;
  role: "user" | "assistant" | "reasoning" | "tool";
  content?: Content;
  toolCalls?: Call[];
  toolCallId?: string;
  subagentRunId?: string;
  error?: string;
  metadata?: { status?: string };
}

export type Status =
  "running" | "waiting" | "queued" | "interrupted" | "done" | "failed" | "stopped" | "handed-back";

export interface Run {
  id: string;
  threadId: string;
  bot: string;
  depth: number;
  status: Status;
  job?: string;
  task?: string;
  routine?: string;
  start: number;
  steps: number;
  usage: { inputTokens: number; outputTokens: number };
  error?: string;
  createdAt: string;
  endedAt?: string;
}

export interface Approval {
  id: string;
  tool: string;
  args: Json;
  rule: string;
  bot: string;
  ancestry: string[];
  job?: string;
  threadId: string;
  rootSession?: string;
  supervisorThread?: string;
  alwaysOffered: boolean;
  expiresAt: string;
}

export interface State {
  runs: Run[];
  approvals: Approval[];
  next?: string;
}

export interface Thread {
  id: string;
  bot: string;
  title: string;
  initiator: string;
  updatedAt: string;
}

export interface Bot {
  name: string;
  description?: string;
  model?: string;
  remote: boolean;
}

export interface Reach {
  facts: { label: string; text: string }[];
  tools: { name: string; kind: string; then: "allow" | "ask" | "deny"; basis: string }[];
  problems: string[];
}

export interface Allowance {
  id: string;
  bot: string;
  tool: string;
  createdAt: string;
}

export interface Routine {
  name: string;
  bot: string;
  prompt: string;
  cron: string;
  timeZone: string;
  checkIn: boolean;
  enabled: boolean;
  nextDue?: string;
  lastThreadId?: string;
  lastError?: string;
}

export interface Suggestion {
  id: string;
  bot: string;
  title: string;
  prompt: string;
  createdAt: string;
  taskThreadId?: string;
}

/** Something that the page draws for a Bot. */
export interface PageTool {
  name: string;
  description: string;
  parameters: Json;
  /** The result that the Bot gets at once. Without one, the person gives it. */
  result?: string;
  View: (props: ToolProps) => unknown;
}

export interface ToolProps {
  args: Json;
  result?: string;
  /** It is there while the Bot waits for the person. */
  answer?: (result: string) => Promise<void>;
}
