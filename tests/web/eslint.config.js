import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["src/web/assets/vendor/"] },
  js.configs.recommended,
  { files: ["src/web/**"], languageOptions: { globals: globals.browser } },
  { files: ["src/**/*.cjs"], languageOptions: { globals: globals.node } },
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
