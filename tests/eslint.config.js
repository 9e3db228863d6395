// ESLint is run from the repository's root, since it looks at nothing above where it is run.

import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/.venv", "host/web/vendor"] },
  { files: ["**/*.js", "**/*.mjs", "tests/bench/bothy"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["tests/**/*.{js,mjs}", "tests/bench/bothy"], languageOptions: { globals: globals.node } },
  { files: ["host/web/**/*.js", "tests/page/*.mjs"], languageOptions: { globals: globals.browser } },
];
