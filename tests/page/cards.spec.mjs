// Subtasks and jobs as cards.

import { expect } from "@playwright/test";

import { button, calls, enter, region, say, subtask, test } from "./world.mjs";

const ACCOUNTS = ["Acme", "Birch", "Cedar", "Dune"];

test("four lookups are four cards side by side, each with live steps and then its answer", async ({
  page,
  world,
}) => {
  world.tool = (_, { key }) => world.gate(key).then(() => `${key} owes 10`);
  world.model = ({ prompt, results }) => {
    if (prompt === "go")
      return results.length ? "All four owe **10**." : calls(...ACCOUNTS.map(subtask));
    return results[0] ?? calls(["crm_lookup", { key: prompt }]);
  };
  await enter(page, world);
  await say(page, "go");
  const cards = region(page, "Subtask");
  await expect(cards).toHaveText(
    ACCOUNTS.map((name) => new RegExp(`Running.*${name}.*crm_lookup${name}`)),
  );

  world.open("Cedar");
  await expect(cards).toHaveText([/Running/, /Running/, /Answered.*Cedar owes 10/, /Running/]);
  world.open(...ACCOUNTS);
  await expect(cards).toHaveText(ACCOUNTS.map((name) => new RegExp(`Answered.*${name} owes 10`)));
  await expect(page.locator(".message.bot strong", { hasText: "10" })).toBeVisible();
  await expect(button(page, "Stop")).toBeHidden();
});

test("a subtask hands back, and the main Bot then asks in the conversation, once", async ({
  page,
  world,
}) => {
  const pay = ["crm_pay", { key: "Acme", amount: 120 }];
  world.model = ({ prompt, results }) =>
    prompt === "go"
      ? [calls(subtask("Settle Acme")), calls(pay), "Paid."][results.length]
      : calls(pay);
  await enter(page, world);
  await say(page, "go");
  await expect(region(page, "Subtask")).toContainText(
    /Handed back.*handed this back.*crm_pay.*Acme.*120/,
  );
  const request = region(page, "Request to use crm_pay");
  await expect(request).toHaveText(/23 h 59 min left.*"Acme".*120.*Asked byhelperRule.*default/);
  expect(world.made).toEqual([]);

  await button(request, "Allow").click();
  await expect(page.getByText("Paid.")).toBeVisible();
  await expect(request).toHaveCount(0);
  expect(world.made).toEqual(["pay Acme"]);
});

test("cards show every way that a subtask can stand, live and from the record alone", async ({
  page,
  world,
}) => {
  const tasks = ["answers", "fails", "is stopped", "hands back", "runs"];
  world.tool = (_, { key }) => (key === "answers" ? "fine" : world.gate(key).then(() => "late"));
  world.model = ({ prompt, results }) => {
    if (prompt === "go") return results.length ? "Over." : calls(...tasks.map(subtask));
    if (prompt === "fails") return new Error("the model is tired");
    if (prompt === "hands back") return calls(["crm_pay", { key: "x" }]);
    return prompt === "next"
      ? "Later."
      : results.length
        ? `It says ${results[0]}.`
        : calls(["crm_lookup", { key: prompt }]);
  };
  await enter(page, world);
  await say(page, "go");
  const cards = region(page, "Subtask");
  await expect(cards.nth(2)).toContainText("crm_lookup");
  await button(cards.nth(2), "Stop this subtask").click();
  const ended = [
    /Answered.*It says fine/,
    /Failed.*the model is tired/,
    /Stopped/,
    /Handed back.*crm_pay/,
  ];
  await expect(cards).toHaveText([...ended, /Running.*crm_lookup/]);
  await page.reload();
  await expect(cards).toHaveText([...ended, /Running.*crm_lookup/]);

  world.open("runs");
  await expect(page.getByText("Over.")).toBeVisible();
  await say(page, "next");
  await expect(page.getByText("Later.")).toBeVisible();
  await page.reload();
  await expect(cards).toHaveText([...ended, /Answered.*It says late/]);
  await expect(cards.first()).not.toContainText("crm_lookup");
  await cards.first().getByRole("button", { name: "Subtask" }).click();
  await cards.first().getByText("crm_lookup").click();
  await expect(cards.first().locator(".result")).toHaveText("fine");
});

test("a background job nests its own, outlives the turn, and wakes it", async ({ page, world }) => {
  world.tool = () => world.gate("books").then(() => "balanced");
  world.model = ({ prompt, results }) => {
    if (prompt === "go")
      return results.length ? "Started." : calls(["spawn_auditor", { task: "Audit" }]);
    if (prompt === "Audit")
      return results.length ? "The audit is clean." : calls(["ask_clerk", { task: "Count" }]);
    if (prompt === "Count") return results[0] ?? calls(["crm_lookup", { key: "books" }]);
    return "The job has reported.";
  };
  await enter(page, world);
  await say(page, "go");
  await expect(page.getByText("Started.")).toBeVisible();
  const job = region(page, "Job auditor-1");
  await expect(region(job, "Job clerk-1")).toContainText(/Running.*Count.*crm_lookup/);
  world.open("books");
  await expect(page.getByText("The job has reported.")).toBeVisible();
  await expect(job).toContainText(/Answered.*The audit is clean/);

  await say(page, "more");
  await expect(page.getByText("The job has reported.")).toHaveCount(2);
  await page.reload();
  await expect(job).toContainText(/Answered.*The audit is clean/);
});

test("a job's steps keep coming while a request is pending, without the whole thread each time", async ({
  page,
  world,
}) => {
  world.tool = (_, { key }) => world.gate(key).then(() => "found");
  world.model = ({ prompt, results }) =>
    prompt === "go"
      ? calls(results.length ? ["crm_pay", { key: "x" }] : ["spawn_auditor", { task: "Audit" }])
      : calls(["crm_lookup", { key: `page ${results.length}` }]);
  await enter(page, world);
  await say(page, "go");
  await expect(button(page, "Allow")).toBeEnabled();
  let snapshots = 0;
  page.on("request", (request) => (snapshots += Number(request.url().endsWith("/events"))));
  for (const step of [0, 1, 2]) {
    world.open(`page ${step}`);
    await expect(region(page, "Job auditor-1")).toContainText(`page ${step + 1}`);
  }
  expect(snapshots).toBeLessThan(2);
});

test("a job that is continued shows its newest answer", async ({ page, world }) => {
  const steps = {
    go: ["ask_auditor", { task: "Audit" }],
    more: ["message_subagent", { job: "auditor-1", message: "Again" }],
  };
  world.model = ({ prompt, results }) =>
    steps[prompt] && !results.length ? calls(steps[prompt]) : `Answer to ${prompt.slice(0, 5)}`;
  await enter(page, world);
  await say(page, "go");
  await expect(page.getByText("Answer to go")).toBeVisible();
  await say(page, "more");
  const job = region(page, "Job auditor-1");
  await expect(job.locator(".answer")).toHaveText("Answer to Again");
  await job.getByRole("button", { name: "Job" }).click();
  await expect(job).toContainText(/Answer to Audit.*From its supervisor:Again.*Answer to Again/);
});
