// The hub behind a real Caddy that speaks TLS. `tests/web/run` installs it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { button, link, open, sees } from "./browser.js";
import { sandbox } from "./sandbox.js";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("behind a TLS proxy one signs in, sees a reply as it is written, and calls a tool", async (t) => {
  const gate = new EventTarget();
  const box = await sandbox(t, async function* () {
    yield "First words ";
    await once(gate, "open");
    yield "and the last.";
  });
  const token = await box.run("token", "create", "--user", "pat", "--agent", "owner");
  const [hub, port] = [await box.listen("serve", "--http", "0"), await freePort()];
  box.write("../Caddyfile", `{
    admin off
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
  }
  https://localhost:${port} {
    tls internal
    reverse_proxy ${hub.url.host}
  }`);
  const caddy = spawn(process.env.CADDY ?? "caddy", ["run"], { cwd: box.env.HOME, env: { HOME: box.env.HOME } });
  t.after(() => caddy.kill("SIGKILL"));
  for await (const line of createInterface(caddy.stderr)) if (line.includes("releasing lock")) break;
  caddy.stderr.resume();

  const page = await open(t, new URL(`https://localhost:${port}/#/start`));
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
  await page.getByLabel("Format").selectOption("chat");
  await page.getByRole("textbox", { name: "Topic" }).fill("Hello");
  await button(page, "Start").click();
  await page.locator(".partial", { hasText: "First words" }).waitFor();
  gate.dispatchEvent(new Event("open"));
  await sees(page, "and the last.");
  assert.deepEqual((await page.context().cookies()).map(({ secure, httpOnly }) => secure && httpOnly), [true]);

  const ca = readFileSync(join(box.env.HOME, ".local/share/caddy/pki/authorities/local/root.crt"));
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", accept: "application/json, text/event-stream" };
  const post = async (message, more) => {
    const sent = request({ host: "127.0.0.1", servername: "localhost", port, path: "/mcp", method: "POST", ca, headers: { host: `localhost:${port}`, ...headers, ...more } });
    const [response] = await once(sent.end(JSON.stringify({ jsonrpc: "2.0", ...message })), "response");
    return { session: response.headers["mcp-session-id"], body: await text(response) };
  };
  const { session } = await post({ id: 1, method: "initialize", params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "editor", version: "1" } } });
  const known = { "mcp-protocol-version": "2025-06-18", ...(session && { "mcp-session-id": session }) };
  await post({ method: "notifications/initialized" }, known);
  await post({ id: 2, method: "tools/call", params: { name: "backlog_create", arguments: { title: "Made over TLS" } } }, known);
  await link(page, "Board").click();
  await link(page, "Made over TLS").waitFor();
});
