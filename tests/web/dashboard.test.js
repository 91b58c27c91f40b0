// Watching, steering and looking back, in the dashboard.
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { button, inspect, link, open } from "./browser.js";
import { sandbox } from "./sandbox.js";

const HOSTILE = `<script>window.hacked = 1</script> <img src=x onerror="window.hacked = 1">

[click](javascript:window.hacked=1) ![pixel](https://tracker.invalid/p.png) **bold**

\`\`\`js
ship();
\`\`\``;

test("watches another process, nudges, reconnects, replays and forks", async (t) => {
  const gate = new EventTarget();
  const requests = [];
  const box = await sandbox(t, async function* (request) {
    if (requests.push(request) > 1) return yield `We should ${request.messages.at(-1).content.includes("flat") ? "wait" : "raise"} this year.`;
    yield "First words ";
    await once(gate, "open");
    yield HOSTILE;
  });
  const ui = await box.listen("ui");
  const page = await open(t, ui.url);
  await page.getByText("Start your first session").waitFor();
  assert.ok(!page.url().includes("token"));
  await inspect(page, "empty");

  const call = await box.stdio();
  await call("start_collaboration", { agents: ["cfo", "skeptic"], topic: "Raise <b>now</b>?", auto_run_rounds: 1, background: true });
  await link(page, "Raise <b>now</b>?").click();
  await page.locator(".partial", { hasText: "First words" }).waitFor();
  assert.equal(await page.locator(".speaking .name").textContent(), "cfo");
  await page.getByRole("textbox").fill("Mind the runway.");
  await page.keyboard.press("Control+Enter");
  await page.getByRole("log").getByText("Mind the runway.").waitFor();
  await inspect(page, "live");

  gate.dispatchEvent(new Event("open"));
  await page.getByText("We should raise").waitFor();
  assert.match(requests[1].messages.at(-1).content, /Mind the runway/);
  const hostile = page.locator(".message", { hasText: "<script>window.hacked = 1</script>" });
  assert.deepEqual(await Promise.all(["script, img, a:not([href^=https])", "strong", "pre"].map((tag) => hostile.locator(tag).count())), [0, 1, 1]);
  assert.equal(await page.evaluate(() => window.hacked), undefined);
  await button(page, "Continue").click();
  await page.getByText("Round 2").waitFor();
  await page.getByText("idle").first().waitFor();

  await link(page, "Replay").click();
  await page.getByRole("slider").fill("2");
  await page.getByText("Event 2 of").waitFor();
  assert.equal(await page.locator(".message").count(), 0);
  await page.getByRole("slider").fill("6");
  await button(page, "What it was sent").click();
  await page.getByRole("dialog").getByText("You speak first").waitFor();
  await inspect(page, "prompt");
  await page.keyboard.press("Escape");
  await inspect(page, "replay");
  await button(page, "Fork from here").click();
  await page.getByLabel("A nudge").fill("Assume a flat valuation.");
  await button(page, "Fork").click();
  await button(page, "Continue").click();
  await page.getByText("We should wait").waitFor();
  await link(page, "Beside its parent").click();
  await page.locator("ins", { hasText: "wait" }).waitFor();
  await inspect(page, "compare");
});

test("a person logs in to a hub, speaks, and catches up after a restart", async (t) => {
  const box = await sandbox(t, function* ({ messages }) {
    yield messages[0].content.includes("You are skeptic") ? "I have nothing to add.\nNEXT: leave" : "## Cost\nIt costs little.";
  });
  const token = await box.run("token", "create", "--user", "pat", "--agent", "owner");
  await box.run("meet", "Ship on Friday?", "--participants", "cfo,skeptic,engineer");
  const hub = await box.listen("serve", "--http", "0");
  const page = await open(t, hub.url);
  await inspect(page, "login");
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await link(page, "Ship on Friday?").click();
  await page.getByLabel("You have the floor").fill("What would it cost?");
  await button(page, "Speak").click();
  await page.locator(".left", { hasText: "skeptic" }).waitFor();
  await page.getByText("waiting for owner").first().waitFor();
  await inspect(page, "floor");

  hub.child.kill("SIGKILL");
  await page.getByText("The connection was lost").waitFor();
  await box.run("nudge", "last", "Said while it was down.");
  await box.listen("serve", "--http", hub.url.port);
  await page.getByText("Said while it was down.").waitFor();
  assert.equal(await page.getByText("What would it cost?").count(), 1);
  await button(page, "End").click();
  await button(page, "End session").click();
  await page.locator(".summary").waitFor();
});

test("panels, history, personas, the board and usage", async (t) => {
  const box = await sandbox(t, function* ({ messages }) {
    yield messages.at(-1).content.includes("RANKING") ? "RANKING: A > B" : "The lock is sound, but it is held across a slow call.";
  });
  await box.run("ask", "Is this lock safe?", "--agents", "engineer,skeptic,cfo@openai:gpt-6-luna", "--rank", "--synthesize");
  await box.run("discuss", "Hire two more?", "--agents", "cfo,skeptic", "--origin", "https://example.com/task/1");
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Origin").waitFor();
  await inspect(page, "history");
  await page.getByLabel("Search what was said").fill("safe");
  await page.getByText("1 session").waitFor();
  await link(page, "Is this lock safe?").click();
  await page.getByText("Standings").waitFor();
  assert.equal(await page.locator(".columns").first().locator(".message").count(), 3);
  await inspect(page, "panel");

  await link(page, "Personas").click();
  await page.getByText("Each is a Markdown file").waitFor();
  await inspect(page, "personas");
  await link(page, "cfo").click();
  await page.getByText("2 sessions").waitFor();
  await inspect(page, "persona");
  await box.run("backlog", "create", "Fix the login", "--assignee", "backend", "--description", "It **fails** at night.");
  await link(page, "Board").click();
  await page.getByRole("region", { name: "To do" }).getByText("backend").waitFor();
  await inspect(page, "board");
  await link(page, "Fix the login").click();
  await page.getByText("at night").waitFor();
  await link(page, "Usage").click();
  await page.getByRole("img", { name: /By day.*\$/ }).waitFor();
  await inspect(page, "usage");
});

test("a mockup runs its own script, and cannot act as the dashboard", async (t) => {
  const box = await sandbox(t, function* () {});
  writeFileSync(join(box.cwd, "login.html"), `<html lang="en"><title>Login</title><main><h1>Log in</h1><p></p></main><script>
    const tries = [() => parent.document.title, () => document.cookie, () => localStorage.length, () => fetch("/api/me")];
    Promise.allSettled(tries.map(async (it) => it())).then((all) => document.querySelector("p").append(all.map((it) => it.status).join()));
  </script>`);
  const call = await box.stdio();
  const { ticket_id } = await call("backlog_create", { title: "A new login" });
  const { mockups } = await call("backlog_publish_mockup", { ticket_id, path: "login.html" });
  const { url } = await box.listen("ui", "--port", "0");
  const page = await open(t, url);
  await link(page, "Board").click();
  await link(page, "A new login").click();
  await page.frameLocator("iframe").getByText("rejected,rejected,rejected,rejected").waitFor();
  await inspect(page, "mockup");
  // Opened by itself it is its own parent.
  await page.goto(new URL(`/api/mockups/${mockups[0].file}`, url).href);
  await page.getByText("fulfilled,rejected,rejected,rejected").waitFor();
});
