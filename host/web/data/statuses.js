// How runs stand. Events tell that sooner than a listing does, and a listing also when no stream is open.

/** @import { Json, Run, Status } from "./types.js" */

/** @typedef {Pick<Run, "id" | "status" | "error" | "job">} Known */

/** @param {Status} status */
export function hasEnded(status) {
  return ["done", "failed", "stopped", "handed-back"].includes(status);
}

export class Announced {
  /** The newest run on each child's thread. @type {Map<string, Known>} */
  #runs = new Map();

  /** @param {Json} event */
  apply({ type, subagentRunId: id, metadata, code, message, outcome, result }) {
    if (type === "SUBAGENT_STARTED")
      this.#runs.set(metadata.threadId, { id, status: "running", job: metadata.job });
    const run =
      type.startsWith("SUBAGENT_") && [...this.#runs.values()].find((each) => each.id === id);
    if (run && type === "SUBAGENT_ERROR") Object.assign(run, { status: code, error: message });
    if (run && outcome?.type === "success")
      run.status = result?.handedBack ? "handed-back" : "done";
  }

  /** The newest run on `thread`, by whichever knows more. @param {string} thread @param {Run[]} listing @returns {Known | undefined} */
  runOn(thread, listing) {
    const [listed, told] = [listing.find((run) => run.threadId === thread), this.#runs.get(thread)];
    if (!listed || !told) return listed ?? told;
    if (told.id === listed.id)
      return hasEnded(told.status) && !hasEnded(listed.status) ? told : listed;
    return listing.some((run) => run.id === told.id) ? listed : told;
  }
}
