// Signing in, talking, and losing the page or the server on the way.

import { expect } from "@playwright/test";

import { button, calls, composer, enter, region, say, test } from "./world.mjs";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("the printed link signs in and leaves the address bar, and a stale token asks for another", async ({
  page,
  world,
}) => {
  await world.start();
  await world.kill();
  await world.boot({});
  await page.goto(world.url);
  await expect(page.getByText("Sign in to Bothy")).toBeVisible();
  await page.goto(world.link);
  await composer(page).fill("half a thought");
  expect(page.url()).not.toContain("token");

  await world.kill();
  await world.boot({});
  await expect(page.getByText("did not take that token")).toBeVisible();
  await page.getByLabel("Token").fill(world.link);
  await page.keyboard.press("Enter");
  await expect(composer(page)).toHaveValue("half a thought");
  await button(page, "Sign out").click();
  await expect(page.getByText("Sign in to Bothy")).toBeVisible();
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("Markdown streams, and a reload in the middle of it loses and repeats nothing", async ({
  page,
  world,
}) => {
  world.model = async function* () {
    yield "# Plan\n\n1. **Call** `Acme` & Co\n";
    await world.gate("rest");
    yield "2. Wait\n\n| a | b |\n|---|--:|\n| 1 | 2 |";
  };
  await enter(page, world);
  await say(page, "go");
  await expect(page.locator(".markdown li")).toHaveText(["Call Acme & Co"]);
  await composer(page).fill("not sent yet");
  await page.reload();
  await expect(page.locator(".markdown li")).toHaveText(["Call Acme & Co"]);
  await expect(composer(page)).toHaveValue("not sent yet");
  world.open("rest");
  await expect(page.locator(".markdown :is(h2, li, td)")).toHaveText([
    "Plan",
    "Call Acme & Co",
    "Wait",
    "1",
    "2",
  ]);
  await expect(page.locator(".person")).toHaveText(["go"]);
});

test("a message during a turn joins it, and Stop ends the turn", async ({ page, world }) => {
  world.tool = (_, { key }) => world.gate(key).then(() => "found");
  world.model = ({ prompt }) => calls(["crm_lookup", { key: prompt }]);
  await enter(page, world);
  await say(page, "first");
  await expect(page.locator(".step")).toHaveText([/first/]);
  await say(page, "second");
  world.open("first");
  await expect(page.locator(".step")).toHaveText([/first/, /second/]);
  await button(page, "Stop").click();
  await expect(page.getByRole("status")).toHaveText("Stopped");
  await expect(page.locator(".person")).toHaveText(["first", "second"]);
});

test("a server that is down is said so, typed text is kept, and its turn goes on afterwards", async ({
  page,
  world,
}) => {
  world.tool = () => world.gate("back").then(() => "found");
  world.model = ({ prompt, results }) =>
    prompt === "go" ? (results[0] ?? calls(["crm_lookup", { key: "x" }])) : `Got ${prompt}.`;
  await enter(page, world);
  await say(page, "go");
  await expect(page.locator(".step")).toBeVisible();
  await world.kill();
  await expect(page.getByText("The server cannot be reached")).toBeVisible();
  await composer(page).fill("this");
  await composer(page).press("Enter");
  await expect(page.getByText("Not sent")).toBeVisible();

  world.open("back");
  await world.boot();
  await expect(page.locator(".markdown")).toHaveText(["found"]);
  await expect(page.getByText("The server cannot be reached. Trying")).toBeHidden();
  await composer(page).press("Enter");
  await expect(page.locator(".markdown")).toHaveText(["found", "Got this."]);
});

test("pasted files reach the model, and one that it could not read is named", async ({
  page,
  world,
}) => {
  world.model = ({ messages }) =>
    JSON.stringify(messages.at(-1).content)
      .match(/data:image\/png|blåbær/g)
      .join(" ");
  await enter(page, world);
  const paste = (name, type, base64) =>
    composer(page).evaluate(
      (field, [name, type, base64]) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(
          new File([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))], name, { type }),
        );
        field.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
      },
      [name, type, base64],
    );
  await paste("a.zip", "application/zip", "UEsDBP//");
  await expect(page.getByRole("alert")).toContainText(/a.zip is not UTF-8 text/i);
  await paste("dot.png", "image/png", PIXEL);
  await expect(page.getByAltText("dot.png")).toBeVisible();
  await paste("notes.csv", "text/csv", Buffer.from("\ufeffblåbær\r\n").toString("base64"));
  await expect(page.getByText("notes.csv")).toBeVisible();
  await page.reload();
  await say(page, "look");
  await expect(page.locator(".markdown")).toHaveText("data:image/png blåbær");
  await expect(page.locator(".person img")).toHaveJSProperty("naturalWidth", 1);
});

test("the page draws a table and a chart, and the person answers a choice after a reload", async ({
  page,
  world,
}) => {
  const drawn = calls(
    [
      "show_table",
      {
        columns: ["Account", "Owes"],
        rows: [
          ["Acme", 120],
          ["Birch", 9],
        ],
      },
    ],
    [
      "show_chart",
      { kind: "bar", labels: ["May", "June"], series: [{ name: "Paid", values: [3, -1] }] },
    ],
    ["show_table", { columns: "none" }],
    ["show_choice", { question: "Whom first?", options: ["Acme", "Birch"] }],
  );
  world.model = ({ results }) =>
    results.length ? `You chose ${results[3]}. ${results[0]}` : drawn;
  await enter(page, world);
  await say(page, "go");
  await button(page, "Owes").click();
  await expect(page.locator(".drawn td")).toHaveText(["Birch", "9", "Acme", "120"]);
  await expect(page.getByRole("img", { name: "Paid: May 3, June -1" }).locator("rect")).toHaveCount(
    2,
  );
  await page.reload();
  await button(region(page, "Choice"), "Birch").click();
  await expect(page.locator(".markdown")).toHaveText("You chose Birch. The person sees the table.");
  await expect(button(region(page, "Choice"), "Birch")).toHaveAttribute("aria-pressed", "true");
  await expect(page.locator(".step")).toHaveText([/show_table.*failed/]);
});

test("on a phone another Bot is chosen, and a conversation is found again and erased", async ({
  page,
  world,
}) => {
  await page.setViewportSize({ width: 360, height: 700 });
  world.model = () => `${"long".repeat(100)}\n\n\`\`\`\n${"wide ".repeat(100)}\n\`\`\``;
  await enter(page, world);
  await page.getByRole("link", { name: /^clerk/ }).click();
  await expect(page.getByText("What should clerk do?")).toBeVisible();
  await say(page, "hello");
  await expect(page.locator(".markdown pre")).toBeVisible();
  expect(await page.locator(".log").evaluate((log) => log.scrollWidth)).toBeLessThanOrEqual(360);

  await button(page, "Menu").click();
  await button(page, "New conversation").click();
  await expect(page.getByText("What should clerk do?")).toBeVisible();
  await button(page, "Menu").click();
  await page.getByRole("link", { name: "hello" }).click();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Erase conversation").click();
  await expect(page.getByText("What should clerk do?")).toBeVisible();
  expect(await world.api("GET", "threads")).toBe('{"threads":[]}');
});

test("Stop works however many tabs in the background have the conversation", async ({
  page,
  context,
  world,
}) => {
  world.tool = () => world.gate("never");
  world.model = () => calls(["crm_lookup", { key: "x" }]);
  await enter(page, world);
  await say(page, "go");
  for (let count = 0; count < 6; count++) {
    const tab = await context.newPage();
    await tab.goto(page.url());
    await expect(tab.locator(".step")).toBeVisible();
    // A browser with no windows shows every tab.
    await tab.evaluate(() =>
      Object.defineProperty(document, "hidden", { value: true }).dispatchEvent(
        new Event("visibilitychange"),
      ),
    );
  }
  await button(page, "Stop").click();
  await expect(page.getByRole("status")).toHaveText("Stopped");
});

test("a stale link, Back and an erasure elsewhere each leave a page that works", async ({
  page,
  world,
}) => {
  await enter(page, world);
  await Promise.all([
    page.waitForResponse((response) => response.status() === 401),
    page.goto(`${world.url}/#token=stale`),
  ]);
  await page.getByRole("link", { name: /^clerk/ }).click();
  await expect(page.getByText("What should clerk do?")).toBeVisible();
  await say(page, "one");
  await page.goBack();
  await expect(page.getByText("Hello.")).toBeVisible();
  await expect(page.locator(".bar .chip")).toHaveText("clerk");
  await world.api("DELETE", `threads/${page.url().split("/").pop()}`);
  await expect(page.getByText("What should clerk do?")).toBeVisible();
});

test("messages in quick succession all arrive in order, and a new conversation's draft is found again", async ({
  page,
  world,
}) => {
  await enter(page, world);
  await composer(page).fill("one");
  await page.goto(world.url);
  await expect(composer(page)).toHaveValue("one");
  await page.route("**/agui", (route) => world.gate("network").then(() => route.continue()));
  await composer(page).press("Enter");
  await expect(composer(page)).toHaveValue("");
  await page.keyboard.type("two");
  await page.keyboard.press("Enter");
  await page.keyboard.type("three");
  world.open("network");
  await expect(page.locator(".person")).toHaveText(["one", "two"]);
  await expect(composer(page)).toHaveValue("three");
});

test("a turn that failed, and a choice that was passed over, stay in the conversation as such", async ({
  page,
  world,
}) => {
  const replies = {
    fail: new Error("no credit"),
    ask: calls(["show_choice", { question: "Which?", options: ["A", "B"] }]),
  };
  world.model = ({ prompt }) => replies[prompt] ?? "Fine.";
  await enter(page, world);
  await say(page, "fail");
  await expect(page.getByRole("status")).toContainText("no credit");
  await say(page, "ask");
  await expect(button(page, "A")).toBeEnabled();
  await say(page, "neither");
  await expect(page.getByText("Fine.")).toBeVisible();
  await page.reload();
  await expect(page.locator(".log .column > *")).toHaveText([
    "fail",
    /The turn failed.*no credit/,
    "ask",
    /Which\?/,
    "neither",
    "Fine.",
    "",
  ]);
  await expect(button(page, "A")).toBeDisabled();
});
