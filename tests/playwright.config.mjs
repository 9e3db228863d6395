import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The system's Chromium, or else Playwright's own. */
const executablePath = process.env.PATH.split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
  .find(existsSync);

export default {
  testDir: "page",
  outputDir: "../target/playwright",
  fullyParallel: true,
  workers: 2,
  reporter: "list",
  // Only a test that has failed waits this long.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { locale: "en-GB", launchOptions: { executablePath } },
  projects: [
    { name: "tests", testMatch: "*.spec.mjs" },
    { name: "speed", testMatch: "speed.bench.mjs", workers: 1 },
    { name: "pictures", testMatch: "pictures.bench.mjs" },
  ],
};
