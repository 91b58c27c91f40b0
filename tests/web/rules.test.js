// What holds on every page of the dashboard.
import assert from "node:assert/strict";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { button, field, inspect, link, open, refuses, sees } from "./browser.js";
import { sandbox } from "./sandbox.js";

const visit = (page, where) => page.goto(new URL(`/#/${where}`, page.url()).href);
const says = (text) => function* () {
  yield text;
};
const never = () => new Promise(() => {});

async function isInView(page, locator) {
  const box = await locator.boundingBox();
  return box.y >= 0 && box.y + box.height <= page.viewportSize().height;
}

test("what a person typed or chose is never lost", async (t) => {
  let isDown = false;
  const box = await sandbox(t, function* () {
    if (isDown) throw new Error("Bad request");
    yield "Noted.";
  });
  const call = await box.stdio();
  await box.run("chat", "cfo", "Hello");
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Hello").click();
  isDown = true;
  await page.getByLabel("Your message").fill("A long thought.");
  await button(page, "Send").click();
  await button(page, "Send again").waitFor();
  await page.locator(".message", { hasText: "A long thought." }).waitFor();
  await page.getByLabel("Your message").fill("Another.");
  await button(page, "Keep both").click();
  assert.equal(await page.getByLabel("Your message").inputValue(), "A long thought.\n\nAnother.");
  await page.getByLabel("Your message").fill("");
  isDown = false;
  await button(page, "Send again").click();
  await page.getByText("Noted.").nth(1).waitFor();
  assert.equal(await page.getByRole("alert").count(), 0);

  await link(page, "Replay").click();
  await button(page, "Fork from here").click();
  await page.getByLabel("Seats to move").fill("nobody=openai");
  await page.getByLabel("A nudge").fill("Assume less.");
  await button(page, "Fork").click();
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await page.reload();
  await button(page, "Fork from here").click();
  assert.equal(await page.getByLabel("A nudge").inputValue(), "Assume less.");

  await page.keyboard.press("Escape");
  await call("start_moderated_meeting", { topic: "Timed", participants: ["owner@live", "cfo"] });
  box.env.ROUNDTABLE_FLOOR_TIMEOUT_MS = "4000";
  await visit(page, "");
  await link(page, "Timed").click();
  await (await box.stdio())("speak", { session_id: "last", message: "Your view?", next: "owner" });
  await page.getByLabel("You have the floor").fill("Half a sentence");
  await sees(page, "The floor passes on at");
  await sees(page, "You no longer have the floor");
  assert.equal(await page.getByRole("textbox").inputValue(), "Half a sentence");
});

test("an action hits what was meant, once, and a control says why it does nothing", async (t) => {
  let [calls, isHeld] = [0, false];
  const box = await sandbox(t, async function* () {
    yield `Turn ${++calls}.`;
    if (isHeld) await never();
  });
  await box.run("discuss", "Rounds", "--agents", "cfo,skeptic", "--rounds", "1");
  const { ticket_id } = await box.json("backlog", "create", "Decide");
  await box.run("meet", "Mine", "--participants", "cfo", "--scope", "personal", "--ticket", ticket_id);
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Rounds").click();
  await page.getByRole("textbox").fill("Too late.");
  await button(page, "One more round").dblclick();
  await sees(page, "Turn 4.");
  await button(page, "One more round").waitFor();
  assert.deepEqual([calls, await page.locator("#toast").textContent()], [4, ""]);
  await button(page, "End").click();
  await page.goBack();
  await link(page, "Mine").waitFor();
  assert.equal(await page.getByRole("dialog").count(), 0);

  // A click in the very frame that draws the form.
  await page.evaluate(() => new MutationObserver((_, observer) => {
    const nudge = document.querySelector(".composer .primary");
    if (!nudge) return;
    observer.disconnect();
    nudge.click();
  }).observe(document.body, { childList: true, subtree: true }));
  await link(page, "Rounds").click();
  isHeld = true;
  await button(page, "Nudge").waitFor();
  await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
  await sees(page, "no seat would hear this");
  await button(page, "One more round").click();
  await sees(page, "Turn 5.");
  await page.getByText("no seat would hear this").waitFor({ state: "hidden" });
  await refuses(page, "End", "Stop it first");
  await button(page, "Pause").click();
  await page.locator("button[aria-disabled=true]", { hasText: "Pause" }).waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "Pause");

  await visit(page, "");
  await link(page, "Mine").click();
  await button(page, "Pause").click();
  await page.locator(".dock .badge", { hasText: "paused" }).waitFor();
  await button(page, "Continue").click();
  await sees(page, "waiting for owner");
  await refuses(page, "Continue", "It waits for you");
  await page.getByLabel("You have the floor").fill("Thanks, bye");
  await field(page, "Who is next").selectOption("end");
  await box.run("nudge", page.url().split("/").at(-1), "Meanwhile.");
  await sees(page, "Meanwhile.");
  await button(page, "Speak").click();
  await sees(page, "last words are the meeting's summary");
  await page.getByRole("dialog").getByText("will go to the board").waitFor();
  await inspect(page, "closing");
  await button(page, "Close the meeting").click();
  await page.locator(".summary", { hasText: "Thanks, bye" }).waitFor();
});

test("the address holds the place, and filters find it", async (t) => {
  const box = await sandbox(t, says("Yes."));
  box.write(".claude/agents/lawyer.md", "You are a lawyer.");
  const { sessionId: long } = await box.json("discuss", "Long", "--agents", "lawyer,lawyer", "--rounds", "40");
  renameSync(join(box.cwd, ".claude/agents/lawyer.md"), join(box.cwd, ".claude/agents/counsel.md"));
  await box.run("discuss", "Argued", "--agents", "cfo,skeptic", "--format", "debate");
  const call = await box.stdio();
  for (let number = 0; number < 62; number++) await call("start_collaboration", { agents: ["cfo", "engineer"], topic: `Topic ${number}` });
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Next").click();
  await sees(page, "31–60");
  await link(page, "Topic 3").click();
  await link(page, "Replay").waitFor();
  await page.goBack();
  await sees(page, "31–60");
  assert.ok(await isInView(page, link(page, "Topic 3")));

  for (const [where, found] of [["participant=ske", "Argued"], ["kind=debate", "Argued"], [`query=${long.slice(-8)}`, "Long"]]) {
    await visit(page, `?${where}`);
    await page.getByText("1 session", { exact: true }).waitFor();
    await link(page, found).waitFor();
  }
  await visit(page, "?status=open");
  await sees(page, "62 sessions");
  await page.getByLabel("Search what was said").fill("Topic");
  await link(page, "Topic 61").click();
  await sees(page, "Turns left");
  assert.match(page.url(), /#\/session\/[^?]*$/);
  await visit(page, "personas/counsel");
  await link(page, "Long").click();

  await button(page, "Show earlier").click();
  await page.getByText("Round 1", { exact: true }).waitFor();
  for (const hidden of [true, false]) await page.evaluate((value) => document.dispatchEvent(new Event("visibilitychange"), Object.defineProperty(document, "hidden", { value, configurable: true })), hidden);
  await box.run("title", long, "Renamed");
  await sees(page, "Renamed");
  assert.equal(await page.locator(".message").count(), 80);
  await page.reload();
  await page.getByText("Round 1", { exact: true }).waitFor();
  await link(page, "Replay").click();
  await page.getByRole("slider").fill("7");
  await page.reload();
  await sees(page, "Event 7 of");
  await link(page, "Usage").click();
  await field(page, "Period").selectOption("7d");
  await field(page, "Table").selectOption("user");
  await page.reload();
  await page.getByRole("cell", { name: "pat" }).waitFor();
  assert.equal(await field(page, "Period").inputValue(), "7d");
});

test("state is true, and where the eye is", async (t) => {
  let calls = 0;
  const box = await sandbox(t, async function* () {
    yield `Turn ${++calls}.\n\n${"More.\n\n".repeat(30)}`;
    if (calls === 4) await never();
  });
  const running = box.start("discuss", "Crashing", "--agents", "cfo,skeptic", "--model", "unpriced");
  const ui = await box.listen("ui");
  const page = await open(t, ui.url);
  await page.setViewportSize({ width: 375, height: 700 });
  await visit(page, "?status=live");
  await link(page, "Crashing").click();
  await sees(page, "Turn 4.");
  for (const name of ["Pause", "Stop"]) assert.ok(await isInView(page, button(page, name)), name);
  running.kill("SIGKILL");
  await sees(page, "Its process was cut off");
  assert.ok(await isInView(page, page.getByText("Its process was cut off")));
  await inspect(page, "crashed");

  await box.run("end", "last", "--summary");
  const { sessionId: fork } = await box.json("fork", "last");
  await visit(page, "");
  await page.locator(".row", { hasText: "fork" }).waitFor();
  assert.deepEqual(await page.locator(".row").evaluateAll((rows) => rows.map((row) => !!row.querySelector(".excerpt"))), [false, true]);
  await visit(page, "usage?measure=usd");
  await page.getByRole("img", { name: /: unknown$/ }).waitFor();
  await visit(page, `session/${fork}`);
  await sees(page, "Turn 1.");
  await box.run("rm", fork, "--yes");
  await sees(page, "This session is gone");
  await link(page, "Board").click();
  ui.child.kill("SIGKILL");
  await sees(page, "may be out of date");
});

test("nothing is hidden, and text is shown as written", async (t) => {
  let word = "应";
  const box = await sandbox(t, function* () {
    yield `**我们${word}该融资。**\n\n| Part | mW |\n|---|--:|\n| Radio | 5 |`;
  });
  box.write("plan.md", "Spend less.");
  await box.run("discuss", `${"A long topic. ".repeat(50)}Its last words.`, "--agents", "cfo,skeptic", "--context", "We have six months.", "--files", "plan.md", "--rounds", "1", "--max-rounds", "2");
  const call = await box.stdio();
  for (let number = 0; number < 105; number++) await call("backlog_create", { title: `Ticket ${number}` });
  const page = await open(t, (await box.listen("ui")).url);
  await page.getByRole("link", { name: "A long topic" }).click();
  await page.getByText("Topic, context and files").click();
  await page.getByText("plan.md").first().click();
  for (const text of ["Its last words.", "We have six months.", "Spend less."]) await sees(page, text);
  const style = await page.getByRole("columnheader", { name: "mW" }).first().evaluate((cell) => [cell.innerText, getComputedStyle(cell).textAlign]);
  assert.deepEqual(style, ["mW", "right"]);
  await page.getByRole("textbox").fill("Be brief.");
  await button(page, "Nudge").click();
  await page.locator(".message", { hasText: "Be brief." }).getByText("You", { exact: true }).waitFor();

  word = "不";
  const { sessionId } = await box.json("fork", "last", "--at", "1");
  await box.run("continue", sessionId);
  await visit(page, `session/${sessionId}`);
  await link(page, "Beside its parent").click();
  assert.equal(await page.locator("strong > ins").first().textContent(), "不");
  await link(page, "Board").click();
  await link(page, "Show all 105").click();
  await link(page, "Ticket 104").waitFor();
});

test("a link from elsewhere finds its page, and signing out ends the login", async (t) => {
  const box = await sandbox(t, says("Yes."));
  const { sessionId } = await box.json("discuss", "Raise?", "--agents", "cfo,skeptic");
  const token = await box.run("token", "create", "--user", "vic", "--agent", "owner", "--role", "viewer");
  const { url } = await box.listen("serve", "--http", "0");
  const deep = new URL(`/#/session/${sessionId}`, url);
  const page = await open(t, deep);
  for (const tried of ["rt_wrong", token]) {
    await page.getByLabel("Token").fill(tried);
    await Promise.all([page.waitForEvent("load"), button(page, "Sign in").click()]);
  }
  await page.getByRole("heading", { name: "Raise?" }).waitFor();
  assert.deepEqual(await page.getByRole("region", { name: "Controls" }).getByRole("button").count(), 0);
  const [cookie] = await page.context().cookies();
  assert.ok(cookie.value !== token && cookie.expires > Date.now() / 1000);

  const other = createServer((_, response) => response.writeHead(200, { "content-type": "text/html" }).end(`<a href="${deep}">Go</a>`));
  await once(other.listen(0, "127.0.0.1"), "listening");
  t.after(() => other.close().closeAllConnections());
  const tab = await page.context().newPage();
  await tab.goto(`http://localhost:${other.address().port}`);
  await link(tab, "Go").click();
  await tab.getByRole("heading", { name: "Raise?" }).waitFor();
  await link(tab, "Usage").click();
  await sees(tab, "personal sessions are not counted");
  await button(tab, "Sign out").click();
  await tab.getByLabel("Token").waitFor();
  assert.equal((await fetch(new URL("/api/me", url), { headers: { cookie: `${cookie.name}=${cookie.value}` } })).status, 401);
  await tab.goto(new URL("/login", url).href);
  await tab.getByLabel("Token").waitFor();
});
