// Requests, in the conversation and on the dashboard.

import { expect } from "@playwright/test";

import { button, calls, enter, region, say, test } from "./world.mjs";

test("a grandchild's request outlives a reload, and is answered on the dashboard while other tabs see it settle", async ({
  page,
  context,
  world,
}) => {
  const steps = {
    go: ["ask_auditor", { task: "Audit" }],
    Audit: ["ask_clerk", { task: "Pay" }],
    Pay: ["crm_pay", { key: "Acme" }],
  };
  world.model = ({ prompt, results }) =>
    results.length ? `${prompt} is done.` : calls(steps[prompt]);
  await enter(page, world);
  await say(page, "go");
  const request = (tab) => region(tab, "Request to use crm_pay");
  await expect(request(page)).toContainText("helper › auditor › clerk (clerk-1)");
  await page.reload();
  await expect(request(page)).toBeVisible();
  await expect(region(region(page, "Job auditor-1"), "Job clerk-1")).toContainText(
    /Waiting.*crm_pay/,
  );
  await expect(page).toHaveTitle("(1) Bothy");

  const [answering, watching] = [await context.newPage(), await context.newPage()];
  for (const tab of [answering, watching]) {
    await tab.goto(`${world.url}/#/approvals`);
    await expect(request(tab)).toBeVisible();
  }
  await button(request(answering), "Allow").click();
  await expect(watching.getByText("Nothing is waiting for you")).toBeVisible();
  await expect(page.getByText("go is done.")).toBeVisible();
  await expect(request(page)).toHaveCount(0);
  expect(world.made).toEqual(["pay Acme"]);

  await watching.getByRole("link", { name: "Runs" }).click();
  await expect(region(watching, "go").getByRole("listitem")).toHaveText([
    /helper.*840 tokensDone/,
    /auditor-1 Audit.*Done/,
    /clerk-1 Pay.*Done/,
  ]);
});

test("a denial by keyboard alone gives the Bot its reason", async ({ page, world }) => {
  world.model = ({ results }) => results[0] ?? calls(["crm_pay", { key: "Acme" }]);
  await enter(page, world);
  await page.keyboard.type("go");
  await page.keyboard.press("Enter");
  await expect(button(page, "Deny…")).toBeVisible();
  do await page.keyboard.press("Shift+Tab");
  while (!(await button(page, "Deny…").evaluate((element) => element.matches(":focus"))));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("textbox", { name: "Reason" })).toBeFocused();
  await page.keyboard.type("wrong account");
  await page.keyboard.press("Enter");
  await expect(page.locator(".markdown")).toHaveText("The person denied this: wrong account");
  await expect(page.locator(".step")).toContainText("denied");
  expect(world.made).toEqual([]);
});

test("always stops the asking until it is revoked, beside what the Bot can reach", async ({
  page,
  world,
}) => {
  world.model = ({ prompt, results }) =>
    results.length ? `Paid ${prompt}.` : calls(["crm_pay", { key: prompt }]);
  await enter(page, world);
  await say(page, "a");
  await button(page, "Always allow").click();
  await expect(page.getByText("Paid a.")).toBeVisible();
  await say(page, "b");
  await expect(page.getByText("Paid b.")).toBeVisible();

  await page.getByRole("link", { name: "Bots" }).click();
  await expect(region(page, "helper")).toContainText(
    /not sandboxed.*crm_lookupread.*Runscrm_paywrite.*Asks/,
  );
  await button(page, "Revoke crm_pay for helper").click();
  await expect(region(page, "Always allowed")).toHaveCount(0);
  await page.goBack();
  await say(page, "c");
  await expect(region(page, "Request to use crm_pay")).toBeVisible();
  expect(world.made).toEqual(["pay a", "pay b"]);
});

test("a request shows an edit as a diff, every digit of a number and each hidden character", async ({
  page,
  world,
}) => {
  const edit = ["computer_edit", { path: "a.txt", old: "one\ntwo\nthree", new: "one\n2\nthree" }];
  world.model = () =>
    calls(edit, ["crm_pay", '{"key": "a\\u202eb\\u200b", "amount": 9007199254740993}']);
  await enter(page, world);
  await say(page, "go");
  await expect(region(page, "Request to use computer_edit").locator(".diff > *")).toHaveText([
    "one",
    "two",
    "2",
    "three",
  ]);
  await expect(page.locator(".diff del")).toHaveText("two");
  await expect(region(page, "Request to use crm_pay").locator("dd pre")).toHaveText([
    String.raw`"a\u{202e}b\u{200b}"`,
    "9007199254740993",
  ]);
});

test("a check-in is run by hand, and its suggestion becomes a task that asks", async ({
  page,
  world,
}) => {
  const suggest = ["suggest_task", { title: "Settle Acme", prompt: "Pay Acme" }];
  world.model = ({ prompt, results }) =>
    results.length ? "Looked." : calls(prompt === "Look" ? suggest : ["crm_pay", { key: "Acme" }]);
  await enter(
    page,
    world,
    '[routines.morning]\nbot = "helper"\ncron = "0 0 1 1 *"\nprompt = "Look"\ncheck_in = true',
  );
  await page.getByRole("link", { name: "Routines" }).click();
  await button(region(page, "morning"), "Run now").click();
  await expect(page.getByText("Looked.")).toBeVisible();
  await page.goBack();
  await button(region(page, "Settle Acme"), "Start task").click();
  await expect(region(page, "Request to use crm_pay")).toBeVisible();
});

test("a double click allows one request, and an answer that comes too late is said so", async ({
  page,
  world,
}) => {
  world.model = ({ results }) =>
    results.length ? "Over." : calls(...[..."abcd"].map((key) => ["crm_pay", { key }]));
  await enter(page, world);
  await say(page, "go");
  const requests = region(page, "Request to use crm_pay");
  await expect(button(requests.nth(3), "Allow")).toBeEnabled();
  // The next card slides under the pointer, and in that very frame it must be off.
  const slid = page.waitForFunction(() => {
    const buttons = [...document.querySelectorAll(".approval .primary")];
    return buttons.length === 3 && buttons.map((button) => button.ariaDisabled);
  });
  await button(requests.nth(3), "Allow").dblclick();
  expect(await (await slid).jsonValue()).toEqual(["true", "true", "true"]);
  await expect(requests).toHaveText([/"a"/, /"b"/, /"c"/]);

  await button(requests.first(), "Deny…").click();
  await page.route("**/api/approvals/*", async (route) => {
    await world.api("POST", `approvals/${route.request().url().split("/").pop()}`, {
      decision: "allow",
    });
    await route.continue();
  });
  await page.keyboard.press("Enter");
  await expect(requests).toHaveText([/"b"/, /"c"/]);
  await expect(page.getByRole("alert")).toContainText(/did not count.*it was allowed/);
  await expect(requests.first()).toBeFocused();
});
