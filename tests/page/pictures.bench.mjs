// Pictures of every view, wide and narrow, light and dark, in `target/pictures`.

import { expect } from "@playwright/test";

import { button, calls, enter, region, say, subtask, test } from "./world.mjs";

const OWED = {
  Acme: "Acme owes **€1,240**, due on 12 March.",
  Birch: "Birch has paid in full.",
  Cedar: "Cedar owes **€310**, 9 days late.",
};
const ROUTINE =
  '[routines.morning]\nbot = "helper"\ncron = "0 8 * * 1-5"\ntime_zone = "Europe/Oslo"\nprompt = "Which accounts are overdue?"\ncheck_in = true';

function script({ prompt, results }) {
  const [verb, name] = prompt.replace(/[:?].*/, "").split(/ (?:up )?/);
  const refund = ["crm_pay", { key: "Dune", amount: 85, memo: "Refund of a double payment" }];
  const replies = {
    Review: [
      {
        text: "I will look at the four accounts side by side.",
        ...calls(
          ...["Acme", "Birch", "Cedar", "Dune"].map((name) =>
            subtask(`Look up ${name}: what is owed?`),
          ),
        ),
      },
      ...Array(4).fill({
        text: "Two accounts owe **€1,550** in all. Dune paid twice, so I would like to refund it.",
        ...calls(refund),
      }),
    ],
    Look: [calls(["crm_lookup", { key: name }]), OWED[name] ?? calls(refund)],
    Show: [
      calls(
        [
          "show_table",
          {
            title: "Open balances",
            columns: ["Account", "Due", "Owed (€)"],
            rows: [
              ["Acme", "12 March", 1240],
              ["Cedar", "1 March", 310],
            ],
          },
        ],
        [
          "show_chart",
          {
            title: "This quarter",
            kind: "bar",
            labels: ["January", "February", "March"],
            series: [
              { name: "Invoiced", values: [4200, 5100, 3900] },
              { name: "Paid", values: [4200, 4700, 2750] },
            ],
          },
        ],
      ),
      null,
      calls([
        "show_choice",
        { question: "Whom should I remind first?", options: ["Acme", "Cedar", "Both"] },
      ]),
    ],
    Audit: [calls(["ask_auditor", { task: "Check the notes against the ledger." }])],
    Check: [
      calls(
        ["crm_lookup", { key: "ledger" }],
        ["ask_clerk", { task: "Correct the terms in notes.md." }],
      ),
    ],
    Correct: [
      calls([
        "computer_edit",
        {
          path: "notes.md",
          old: "## Acme\nTerms: 60 days\nContact: accounts",
          new: "## Acme\nTerms: 30 days\nContact: accounts",
        },
      ]),
    ],
    Which: [
      calls([
        "suggest_task",
        { title: "Remind Cedar", prompt: "Send Cedar a reminder about invoice 118." },
      ]),
      "Cedar is overdue.",
    ],
  };
  return replies[verb][results.length];
}

for (const [name, viewport, colorScheme] of [
  ["wide", { width: 1240, height: 970 }, "light"],
  ["dark", { width: 1240, height: 970 }, "dark"],
  ["narrow", { width: 390, height: 800 }, "light"],
]) {
  test(`pictures, ${name}`, async ({ page, world }) => {
    const picture = async (view, sign) => {
      await expect(sign).toBeVisible();
      await expect(page.locator("[aria-disabled=true]")).toHaveCount(0);
      await page.screenshot({
        path: `../target/pictures/${view}-${name}.png`,
        animations: "disabled",
      });
    };
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    world.model = script;
    await enter(page, world, ROUTINE);
    await picture("new", page.getByText("Checks the books."));
    await world.api("POST", "routines/morning/start");
    for (const [view, prompt, sign] of [
      ["tools", "Show me this quarter", region(page, "Choice")],
      ["jobs", "Audit our notes", region(page, "Request to use computer_edit")],
      ["chat", "Review Acme, Birch, Cedar and Dune", region(page, "Request to use crm_pay")],
    ]) {
      await page.goto(`${world.url}/#/chat/helper/${view}`);
      await expect(page.getByText("What should helper do?")).toBeVisible();
      await say(page, prompt);
      await picture(view, sign);
    }
    for (const [view, sign] of [
      ["approvals", "Allow crm_pay?"],
      ["runs", "clerk-1"],
      ["routines", "Start task"],
      ["bots", "ask_auditor"],
    ]) {
      await page.goto(`${world.url}/#/${view}`);
      await picture(view, page.getByText(sign));
    }
    if (name === "narrow") await button(page, "Menu").click();
    await picture("menu", button(page, "Sign out"));
    await button(page, "Sign out").click();
    await picture("sign-in", page.getByLabel("Token"));
  });
}
