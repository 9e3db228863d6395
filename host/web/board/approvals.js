/** @import { Approval } from "../data/types.js" */
import { ApprovalCard } from "../parts/approval.js";
import { More } from "../parts/controls.js";
import { useListing } from "../parts/hooks.js";
import { html } from "../parts/html.js";
import { Empty, Page } from "./page.js";

/** Every pending request, at any depth. @param {{ menu: unknown }} props */
export function Approvals({ menu }) {
  const listing = useListing("approvals", 30);
  /** @type {Approval[] | undefined} */
  const requests = listing.value?.approvals;
  return html`
    <${Page} title="Approvals" menu=${menu} error=${listing.error}>
      ${requests?.length === 0 && html`<${Empty} title="Nothing is waiting for you">When a Bot or one of its jobs needs a yes, it asks here.<//>`}
      ${requests?.map((request) => html`<${ApprovalCard} key=${request.id} request=${request} among=${requests} withLink />`)}
      <${More} listing=${listing} />
    <//>
  `;
}
