// A hook after gemini's `glob` and `list_directory`, which heed no ignore file of ours.
const fs = require("node:fs");
const path = require("node:path");

const hidden = fs.readFileSync(path.join(__dirname, "hidden"), "utf8").split("\n").filter(Boolean);
/** @param {string} file */
const isHidden = (file) => hidden.some((it) => file === it || file.startsWith(`${it}/`));
/**
 * A hook can replace a result only by blocking it.
 * @param {string} reason
 */
const replace = (reason) => console.log(JSON.stringify({ decision: "deny", reason }));

const call = JSON.parse(fs.readFileSync(0, "utf8"));
if (call.tool_name === "glob") {
  const files = String(call.tool_response.llmContent).split("\n").slice(1);
  if (files.some(isHidden)) {
    const shown = files.filter((file) => !isHidden(file));
    replace([`some files are hidden from you. These ${shown.length} others match:`, ...shown].join("\n"));
  }
} else if (!call.tool_response.error) {
  const folder = fs.realpathSync.native(path.resolve(call.cwd, call.tool_input.dir_path));
  if (isHidden(folder)) replace("that folder is hidden from you.");
}
