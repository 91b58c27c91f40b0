// Each thing that a person can do in the dashboard.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { button, field, inspect, link, open, refuses, sees } from "./browser.js";
import { sandbox } from "./sandbox.js";

const pick = (page, label, value) => field(page, label).selectOption(value);

test("an empty store says what is missing, and starts each format", async (t) => {
  const requests = [];
  const box = await sandbox(t, function* (request) {
    yield `Answer ${requests.push(request)}.`;
  });
  const { OPENAI_API_KEY, OPENAI_BASE_URL } = box.env;
  Object.assign(box.env, { OPENAI_API_KEY: "", OPENAI_BASE_URL: `${box.env.OLLAMA_URL}/absent` });
  const bare = await open(t, (await box.listen("ui")).url);
  await sees(bare, "No model can be used yet");
  await button(bare, "Start").click();
  await bare.locator("form").getByRole("alert").waitFor();
  assert.match(await bare.getByRole("textbox", { name: "Topic" }).inputValue(), /raise money/);
  await inspect(bare, "start");

  Object.assign(box.env, { OPENAI_API_KEY, OPENAI_BASE_URL });
  box.write("plan.md", "Spend less.");
  const page = await open(t, (await box.listen("ui")).url);
  await page.locator("#models option", { hasText: "openai:gpt-6-luna" }).first().waitFor({ state: "attached" });
  await field(page, "Model of seat 2").fill("openai:other");
  await page.getByLabel("Files of the project").fill("plan.md");
  await page.getByLabel("Seats may read").check();
  await page.getByLabel("Rounds").first().fill("1");
  await page.getByLabel("Budget").fill("3");
  await button(page, "Start").dblclick();
  await sees(page, "Answer 2.");
  await sees(page, "budget $3.00");
  assert.ok(requests[1].model === "other" && requests[1].tools.length > 0 && JSON.stringify(requests[1]).includes("Spend less."));
  assert.equal((await box.json("list")).length, 1);

  for (const [format, shown] of [["debate", "Participant A is cfo."], ["panel", "Panel"], ["chat", "Chat"], ["moderated", "waiting for owner"], ["table:premortem", "Answer"]]) {
    await page.goto(new URL("/#/start", page.url()).href);
    await pick(page, "Format", format);
    await page.getByRole("textbox", { name: "Topic" }).fill(`About ${format}`);
    await button(page, "Start").click();
    await page.getByRole("heading", { name: `About ${format}` }).waitFor();
    await sees(page, shown);
  }
});

test("a panel is retried, moved, given more budget and asked again", async (t) => {
  let isDown = true;
  const box = await sandbox(t, function* ({ model, messages }) {
    if (isDown || model === "retired") throw new Error("No such model");
    yield messages.at(-1).content.includes("Why") ? "Because." : `Safe, says ${model}.`;
  });
  await box.run("ask", "Is it safe?", "--agents", "engineer@openai:gpt-6-luna,skeptic@openai:retired", "--budget", "0.0000001").catch(() => {});
  const page = await open(t, (await box.listen("ui")).url);
  await pick(page, "Status", "failed");
  await page.locator(".row", { hasText: "failed" }).getByRole("link").click();
  await sees(page, "No answer from engineer, skeptic.");
  await inspect(page, "failed");
  isDown = false;
  await button(page, "Retry").click();
  await sees(page, "Safe, says gpt-6-luna.");
  await sees(page, "No answer from skeptic.");
  await button(page, "Budget").click();
  await page.getByLabel("New budget").fill("2");
  await button(page, "Set and continue").click();
  await sees(page, "budget $2.00");
  await sees(page, "No answer from skeptic.");
  await button(page, "Move a seat").click();
  await page.getByLabel("To the model").fill("openai:newer");
  await inspect(page, "move");
  await button(page, "Move and continue").click();
  await sees(page, "Safe, says newer.");
  await page.getByLabel("A follow-up question").fill("Why?");
  await button(page, "Ask").click();
  await page.getByText("Because.").nth(1).waitFor();
});

test("a review's finding stands beside its line, and is made a ticket or dismissed", async (t) => {
  const finding = { path: "stats.py", line: 2, severity: "high", title: "Off by one", quote: "return xs[1]", why: "It skips the first.", fix: "Use 0." };
  const box = await sandbox(t, function* (request) {
    yield JSON.stringify(request.messages.at(-1).content.includes('"verdict"') ? { verdict: "confirmed", why: "Lists start at 0." } : { findings: request.messages[0].content.includes("skeptic") ? [] : [finding] });
  });
  await box.git("init");
  box.write("stats.py", "def first(xs):\n    return xs[0]\n");
  await box.git("add", ".");
  await box.git("commit", "-m", "Start");
  box.write("stats.py", "def first(xs):\n    return xs[1]\n");
  const page = await open(t, (await box.listen("ui")).url);
  await pick(page, "Format", "review");
  for (const [index, seat] of ["engineer", "skeptic"].entries()) {
    await button(page, "Add a seat").click();
    await field(page, `Persona of seat ${index + 1}`).fill(seat);
  }
  await button(page, "Start").click();
  await sees(page, "Raised by engineer; confirmed by skeptic.");
  assert.match(await page.locator(".hunk", { hasText: "Off by one" }).locator(".meant").textContent(), /2\+ +return xs\[1\]/);
  await inspect(page, "review");
  await button(page, "Make a ticket").click();
  await link(page, "Its ticket").waitFor();
  await button(page, "Dismiss").click();
  await page.getByLabel("Why").fill("It is meant.");
  await button(page, "Dismiss it").click();
  await sees(page, "0 findings");
  await button(page, "Restore").click();
  await sees(page, "It skips the first.");
});

test("a ticket goes through its team and its review, and a trigger is fired", async (t) => {
  const box = await sandbox(t, function* () {
    yield "A plan.";
  });
  box.write("../team.yaml", `format: team
nodes: [{id: plan, seat: engineer}, {id: build, seat: owner@live}]
edges: [{from: plan, to: build}, {from: build, to: end, when: {works: true}}, {from: build, to: plan}]`);
  await box.run("teams", "save", "feature", "../team.yaml");
  await box.run("trigger", "save", "weekly", "--table", "premortem", "--topic", "The plan", "--every", "7d");
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Board").click();
  await button(page, "New ticket").click();
  await field(page, "Title").fill("Fix the login");
  await field(page, "Reviewer").fill("qa");
  await pick(page, "Team", "feature");
  await inspect(page, "new-ticket");
  await button(page, "Save").click();
  await link(page, "Fix the login").click();
  await button(page, "Start feature").click();
  await page.locator("[aria-current=step]", { hasText: "build" }).waitFor();
  await page.getByLabel("Your result for the step build").fill("Built.");
  await pick(page, "works", "true");
  await inspect(page, "team");
  await button(page, "Hand in").click();
  await page.locator("[aria-current=step]", { hasText: /^end$/ }).waitFor();
  await link(page, "Board").click();
  await link(page, "Fix the login").click();
  await refuses(page, "Approve", "Its reviewer is qa");

  const { ticket_id } = await box.json("backlog", "create", "Add search", "--assignee", "backend", "--reviewer", "owner");
  const backend = await box.stdio("backend");
  await backend("backlog_start_next", {});
  await backend("backlog_submit_for_review", { ticket_id });
  await link(page, "Board").click();
  await page.getByRole("region", { name: "Review" }).getByRole("link", { name: "Add search" }).click();
  await page.getByLabel("A comment").fill("Looks **close**.");
  await button(page, "Comment").click();
  await page.locator("strong", { hasText: "close" }).waitFor();
  await inspect(page, "ticket");
  await button(page, "Request changes").click();
  await page.getByLabel("What must change").fill("Add a test.");
  await button(page, "Send the review").click();
  await page.locator(".badge", { hasText: "In progress" }).waitFor();
  await backend("backlog_submit_for_review", { ticket_id });
  await button(page, "Approve").click();
  assert.equal(await page.getByLabel("A note").inputValue(), "");
  await button(page, "Send the review").click();
  await page.locator(".badge", { hasText: "Done" }).waitFor();
  await button(page, "Edit").click();
  await field(page, "Assignee").fill("frontend");
  await backend("backlog_update", { ticket_id, description: "Written meanwhile." });
  await button(page, "Save").click();
  await sees(page, "assignee: frontend");
  await sees(page, "Written meanwhile.");
  await button(page, "Move").click();
  await pick(page, "To", "todo");
  await button(page, "Move it").click();
  await page.locator(".badge", { hasText: "To do" }).waitFor();

  await link(page, "Triggers").click();
  await sees(page, "Next:");
  await button(page, "Run now").click();
  await page.getByRole("cell", { name: "completed" }).waitFor();
  await inspect(page, "triggers");
  await button(page, "Pause").click();
  await button(page, "Resume").waitFor();
  await refuses(page, "Run now", "Resume it first");
});

test("mail is counted, answered and kept, and an ack hits only what was meant", async (t) => {
  const box = await sandbox(t, function* () {
    yield "Raise.";
  });
  const qa = await box.stdio("qa");
  const { sessionId } = await box.json("discuss", "Raise?", "--agents", "cfo,skeptic");
  await qa("memory_add", { content: `See ${sessionId}.`, signal: "owner" });
  await qa("memory_add", { content: `${"Long. ".repeat(4000)}The very end.`, signal: "owner" });
  await qa("agents_send", { to: "owner", subject: "Urgent", body: "May I ship?" });
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Inbox 3").click();
  await sees(page, "The very end.");
  assert.equal(await link(page, "Its session").getAttribute("href"), `#/session/${sessionId}`);
  for (const [index, text] of ["Ship it.", "Thanks."].entries()) {
    await button(page, "Reply").nth(index).click();
    await page.getByLabel("Your reply").fill(text);
    await button(page, "Send").click();
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  }
  assert.match(await box.run("inbox", "--agent", "qa"), /Thanks\.[^]*Ship it\./);
  await button(page, "Ack").first().dblclick();
  await button(page, "Acked").waitFor();
  assert.deepEqual([await button(page, "Ack").count(), (await box.json("inbox")).signals.length], [1, 1]);
  for (let number = 0; number < 110; number++) await qa("memory_add", { content: `Note ${number}.`, signal: "owner" });
  await page.getByRole("button", { name: "Show 100 more items" }).click();
  await sees(page, "Note 109.");
  await link(page, "History").click();
  await sees(page, "of 113 items");
  await link(page, "Next").click();
  await sees(page, "May I ship?");
  await inspect(page, "inbox");
});

test("a persona is found, and edited with a diff and never over a newer text", async (t) => {
  const box = await sandbox(t, function* () {});
  box.write(".claude/agents/lawyer.md", "You are a lawyer.\n");
  box.write(".claude/agents/broken.md", Buffer.from([0, 0, 0xff]));
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Personas").click();
  await page.getByRole("alert").getByText("broken.md").waitFor();
  await page.getByLabel("Search names").fill("law");
  await link(page, "cfo").waitFor({ state: "hidden" });
  await link(page, "lawyer").click();
  await link(page, "Edit").click();
  await page.getByLabel("Its file").fill("You are a careful lawyer.");
  await button(page, "Show the changes").click();
  await page.locator(".added", { hasText: "careful" }).waitFor();
  await inspect(page, "editor");
  box.write(".claude/agents/lawyer.md", "You are a tax lawyer.\n");
  await button(page, "Save").click();
  await sees(page, "has a newer text");
  await button(page, "Compare with the newer text").click();
  await page.locator(".removed", { hasText: "tax" }).waitFor();
  await button(page, "Save").click();
  await link(page, "Edit").waitFor();
  assert.equal(readFileSync(join(box.cwd, ".claude/agents/lawyer.md"), "utf8"), "You are a careful lawyer.\n");
  await link(page, "Personas").click();
  await link(page, "New persona").click();
  await field(page, "Name").fill("lawyer");
  await page.getByLabel("Its file").fill("You are another.");
  await button(page, "Show the changes").click();
  await sees(page, "lawyer exists already");
});

test("an evaluation is plotted, and opens the cases that a table lost", async (t) => {
  const box = await sandbox(t, function* ({ model, messages }) {
    const number = Number(JSON.stringify(messages).match(/Repeat (\d+)/)[1]);
    yield `ANSWER: ${number % (model === "gpt-6-luna" ? 7 : 3) === 0 ? -1 : number}`;
  });
  box.write("cases.csv", `input,target\n${Array.from({ length: 12 }, (_, number) => `Repeat ${number},${number}`).join("\n")}`);
  await box.run("eval", "cases.csv", "--agents", "openai:gpt-6-luna,openai:b,openai:c", "--formats", "vote,panel");
  const page = await open(t, (await box.listen("ui")).url);
  await link(page, "Evaluations").click();
  await link(page, "cases.csv").click();
  await page.getByText("3 cases that vote lost").click();
  await sees(page, "cannot tell");
  assert.equal(await page.locator(".point").count(), 5);
  await inspect(page, "eval");
  await link(page, "Answer 2").first().click();
  await sees(page, "ANSWER: -1");
});
