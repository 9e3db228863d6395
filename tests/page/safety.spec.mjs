// Text from a model, a tool or a person stays text.

import { once } from "node:events";
import { createServer } from "node:http";

import { expect } from "@playwright/test";

import { button, calls, enter, region, say, subtask, test } from "./world.mjs";

test("script, HTML, links to script and remote images do nothing and load nothing", async ({
  page,
  context,
  world,
}) => {
  const reached = [];
  const elsewhere = createServer((request, response) =>
    response.end(String(reached.push(request.url))),
  ).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const far = `http://127.0.0.1:${elsewhere.address().port}`;
  const text = [
    `<script>window.ran = 1</script><img src="${far}/tag" onerror="window.ran = 1">`,
    `<iframe src="${far}/frame"></iframe><style>body { background: url(${far}/css) }</style><svg onload="window.ran = 1">`,
    `![pixel](${far}/image) ![inline](data:image/svg+xml,x) <a href="javascript:window.ran = 1">raw</a>`,
    "[one](javascript:window.ran=1) [two](JaVa&#x53;cript:window.ran=1) [three](data:text/html,x) [four](#token=x) [five][ref]",
    "[ref]: vbscript:x",
    `[fine](${far}/page)`,
  ].join("\n\n");
  const all = calls(
    subtask(text),
    ["crm_lookup", { key: text, [text]: 1 }],
    ["show_table", { title: text, columns: [text], rows: [[text]] }],
    [
      "show_chart",
      { kind: "line", title: text, labels: [text], series: [{ name: text, values: [1] }] },
    ],
  );
  world.tool = () => text;
  world.model = ({ prompt, results }) =>
    !prompt.startsWith("go")
      ? text
      : results.length
        ? calls(["crm_pay", { key: text }])
        : { ...all, text };
  const requested = [];
  context.on("request", (request) => requested.push(request.url()));
  await enter(page, world);
  await say(page, `go ${text}`);
  await expect(region(page, "Request to use crm_pay")).toContainText(
    "<script>window.ran = 1</script>",
  );
  await page.locator(".step summary").first().click();
  await expect(page.locator(".result")).toContainText("<iframe src=");
  await expect(page.locator(".markdown").first()).toContainText(
    /<script>.*<style>.*\[image: pixel\].*one two three four five/s,
  );
  const links = await page
    .locator(".log a")
    .evaluateAll((links) => links.map((link) => `${link.href} ${link.rel}`));
  expect(
    links.filter((link) => !link.startsWith(far) || !link.endsWith("noopener noreferrer")),
  ).toEqual([]);
  expect(links).toContain(`${far}/page noopener noreferrer`);

  for (const view of ["Runs", "Approvals"]) {
    await expect(
      page.locator("main :is(script, iframe, style, img, [onload], [onerror])"),
    ).toHaveCount(0);
    await page.getByRole("link", { name: new RegExp(`^${view}`) }).click();
    await expect(page.locator(".board .card")).toContainText("<script>");
  }
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
  expect([reached, requested.filter((url) => !url.startsWith(world.url))]).toEqual([[], []]);
  elsewhere.close();
});

test("the policy would stop it even if the page let it through", async ({ browser, world }) => {
  await world.start();
  const page = await browser.newPage();
  const response = await page.goto(world.link);
  expect(response.headers()["content-security-policy"]).toMatch(
    /^default-src 'none';(?!.*(unsafe|\*|http)).*frame-ancestors 'none'/,
  );
  await expect(page.evaluate(() => (document.body.innerHTML = "<b>"))).rejects.toThrow(
    "TrustedHTML",
  );
  const blocked = await page.evaluate(
    (port) =>
      new Promise((resolve) => {
        document.addEventListener(
          "securitypolicyviolation",
          (event) => event.effectiveDirective === "img-src" && resolve(event.blockedURI),
        );
        new Image().src = `http://127.0.0.1:${port}/pixel`;
      }),
    world.backstage.address().port,
  );
  expect(blocked).toContain("/pixel");
  await page.close();
});

test("no reply can keep a request off the screen, or turn its numbers round", async ({
  page,
  world,
}) => {
  const replies = [
    ">".repeat(1000) + " x",
    `${"|a".repeat(1000)}\n${"|-".repeat(1000)}\n${"x\n".repeat(1000)}`,
  ];
  world.model = ({ results }) => ({
    ...calls(["crm_pay", { key: "א 100 900" }]),
    text: replies[results.length] ?? "Over.",
  });
  await enter(page, world);
  await say(page, "go");
  const request = region(page, "Request to use crm_pay");
  await button(request, "Allow").click();
  await expect(page.locator(".markdown > .plain")).toHaveCount(2);
  const [first, second] = await request.locator("dd pre").evaluate(({ firstChild: text }) =>
    ["100", "900"].map((number) => {
      const range = new Range();
      range.setStart(text, text.data.indexOf(number));
      range.setEnd(text, text.data.indexOf(number) + 3);
      return range.getBoundingClientRect().x;
    }),
  );
  expect(first).toBeLessThan(second);
});
