// How fast a long thread opens, and how smoothly a reply streams into it.

import { setTimeout as sleep } from "node:timers/promises";

import { expect } from "@playwright/test";

import { say, test } from "./world.mjs";

const PARAGRAPH =
  "The **ledger** for `Acme` shows a balance, and [a note](https://example.com/) on it.\n\n- one\n- two\n\n";

for (const size of [200, 2000, 10_000]) {
  test(`a thread of ${size} messages`, async ({ browser, world }) => {
    test.setTimeout(600_000);
    world.model = () => PARAGRAPH.repeat(4);
    await world.start();
    for (let turn = 0; turn < size / 2; turn++)
      await world.say("helper", "long", `Question ${turn}`);

    const times = [];
    let page;
    for (let round = 0; round < 5; round++) {
      await page?.context().close();
      page = await browser.newPage();
      await page.goto(`${world.url}/healthz`);
      await page.evaluate(
        (token) => localStorage.setItem("bothy.token", token),
        world.link.split("=").pop(),
      );
      await page.goto(`${world.url}/#/chat/helper/long`, { waitUntil: "commit" });
      const shown = await page.waitForFunction(
        () => document.querySelector(".markdown") && performance.now(),
      );
      times.push(await shown.jsonValue());
    }

    world.model = async function* () {
      for (const piece of PARAGRAPH.repeat(200).match(/.{1,20}/gs)) yield await sleep(5, piece);
      yield "The end.";
    };
    await page.evaluate(() => {
      window.frameTimes = [];
      const tick = (time) => window.frameTimes.push(time) && requestAnimationFrame(tick);
      requestAnimationFrame(tick);
    });
    await say(page, "More");
    await page.waitForFunction(
      () => [...document.querySelectorAll(".markdown")].pop().lastChild?.textContent === "The end.",
      null,
      { polling: 500 },
    );
    await expect(page.getByText("The end.")).toBeInViewport();
    const gaps = await page.evaluate(() =>
      window.frameTimes.slice(1).map((time, at) => time - window.frameTimes[at]),
    );
    const at = (all, share) =>
      all.toSorted((a, b) => a - b)[Math.floor((all.length - 1) * share)].toFixed(0);
    console.log(
      `${size} messages open in ${at(times, 0.5)} ms. While 20 KB stream in, frames take ${at(gaps, 0.5)} ms, ${at(gaps, 0.99)} at the 99th percentile and ${at(gaps, 1)} at worst.`,
    );
    if (size <= 2000) expect(Number(at(times, 0.5))).toBeLessThan(1000);
  });
}
