// A real Chromium. With SCREENSHOTS set to a folder, each page that is inspected is saved there.
import assert from "node:assert/strict";
import axe from "axe-core";
import { chromium } from "playwright-core";

export async function open(t, url) {
  const args = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium", args });
  t.after(() => browser.close());
  const page = await (await browser.newContext({ reducedMotion: "reduce", ignoreHTTPSErrors: true })).newPage();
  page.setDefaultTimeout(Number(process.env.PATIENCE_MS ?? 60_000));
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && !message.location().url.includes("mockups") && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url.origin) || faults.push(request.url()));
  t.after(() => assert.deepEqual(faults, []));
  await page.goto(url.href);
  return page;
}

export async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of [["dark", 375], ["light", 375], ["dark", 1280], ["light", 1280]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 860 });
    const { violations } = await page.evaluate(() => window.axe.run());
    assert.deepEqual(violations.map(({ id, nodes }) => `${name}, ${colorScheme}: ${id}: ${nodes[0].html}`), []);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} overflows at ${width}`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}-${width}.png` });
  }
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });

export const field = (page, label) => page.getByLabel(label, { exact: true });
export const sees = (page, text) => page.getByText(text).first().waitFor();
/** Clicks a control that only says why it does nothing. */
export const refuses = async (page, name, why) => {
  await button(page, name).and(page.locator("[aria-disabled=true]")).dispatchEvent("click");
  await sees(page, why);
};
