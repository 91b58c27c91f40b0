// The official checkers: the conformance suite's scenarios that need no fixtures, and the inspector.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { BINARY, sandbox } from "./sandbox.js";

const SCENARIOS = [
  "server-initialize", "ping", "tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams",
  "dns-rebinding-protection", "caching", "http-header-validation", "sep-2164-resource-not-found",
];

test("conformance", async (t) => {
  const box = await sandbox(t, function* () {});
  const token = await box.run("token", "create", "--user", "pat", "--agent", "suite");
  const { url } = await box.listen("serve", "--http", "0");
  // The suite cannot send a token, so this adds one and changes nothing else.
  const proxy = createServer((incoming, outgoing) => {
    const headers = [...incoming.rawHeaders, "authorization", `Bearer ${token}`];
    const forwarded = request(new URL(incoming.url, url), { method: incoming.method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    incoming.pipe(forwarded).on("error", () => outgoing.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());

  for (const scenario of SCENARIOS) {
    await t.test(scenario, async () => {
      const suite = join(import.meta.dirname, "node_modules/.bin/conformance");
      const args = [suite, "server", "--url", `http://127.0.0.1:${proxy.address().port}/mcp`, "--scenario", scenario];
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: box.cwd, env: box.env }).catch((failed) => failed);
      assert.match(stdout, /Passed: ([1-9]\d*)\/\1, 0 failed/);
    });
  }
});

test("the inspector finds every tool's schema portable", async (t) => {
  const box = await sandbox(t, function* () {});
  const inspector = join(import.meta.dirname, "node_modules/.bin/mcp-inspector");
  const variables = Object.entries(box.env).flatMap(([name, value]) => (value ? ["-e", `${name}=${value}`] : []));
  const args = [inspector, "--cli", BINARY, ...variables, "--method", "tools/list", "--strict"];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: box.cwd, env: box.env });
  assert.ok(JSON.parse(stdout).tools.some(({ name }) => name === "backlog_list"));
});
