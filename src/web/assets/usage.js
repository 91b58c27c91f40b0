/** @import { Cell, Route, Spend, Usage } from "./types.js" */
import { get } from "./api.js";
import { colour, empty, fill, h, heading, select } from "./dom.js";
import { figure } from "./table.js";

const DAY_MS = 86_400_000;
const SPANS = [["7", "Last 7 days"], ["30", "Last 30 days"], ["90", "Last 90 days"]];

/** @type {(usd: number) => string} */
const dollars = (usd) => `$${usd >= 1 || usd === 0 ? usd.toFixed(2) : Number(usd.toPrecision(3))}`;
/** @type {(count: number) => string} */
const compact = (count) => count.toLocaleString("en", { notation: "compact" });
/** @type {(spend: Spend) => string} */
const cost = ({ costUsd, unknownCostCalls }) => (costUsd === undefined ? "unknown" : dollars(costUsd) + (unknownCostCalls ? " + unknown" : ""));
/** @type {(spend: Spend) => string} */
const cached = ({ cacheHitRate }) => (cacheHitRate === undefined ? "-" : `${Math.round(cacheHitRate * 100)}%`);

/** @type {(cells: Cell[], days: string[], models: string[], measure: "usd" | "tokens") => HTMLElement} */
function chart(cells, days, models, measure) {
  const format = measure === "usd" ? dollars : compact;
  const stacks = days.map((day) => cells.filter((cell) => cell.day === day));
  const sums = stacks.map((stack) => stack.reduce((sum, cell) => sum + cell[measure], 0));
  const top = Math.max(...sums) || 1;
  /** @type {(cell: Cell) => HTMLElement} */
  const block = (cell) => {
    const element = h("div", { class: colour(models.indexOf(cell.model)), title: `${cell.day}, ${cell.model}: ${format(cell[measure])}` });
    element.style.height = `${(cell[measure] / top) * 100}%`;
    return element;
  };
  const described = days.flatMap((day, index) => (sums[index] > 0 ? `${day}: ${format(sums[index])}` : [])).join(", ");
  return h("figure", { class: "card chart" },
    h("div", { class: "scale", "aria-hidden": "true" }, [top, top / 2, 0].map((mark) => h("span", {}, format(mark)))),
    h("div", { class: "bars", role: "img", "aria-label": `By day. ${described}` }, stacks.map((stack) => h("div", {}, stack.map(block)))),
    h("div", { class: "axis" }, h("span", {}, days[0]), h("span", {}, days.at(-1))),
    h("figcaption", {}, models.map((model, index) => h("span", { class: colour(index) }, model))));
}

/** @type {(key: "model" | "persona", rows: Spend[]) => HTMLElement} */
const sheet = (key, rows) => h("div", { class: "card sheet", tabindex: 0, role: "region", "aria-label": `By ${key}` }, h("table", {},
  h("thead", {}, h("tr", {}, [key, "calls", "tokens in", "out", "cached", "cost"].map((title) => h("th", {}, title)))),
  h("tbody", {}, rows.map((row) =>
    h("tr", {}, [row[key], String(row.calls), compact(row.inputTokens), compact(row.outputTokens), cached(row), cost(row)].map((text) => h("td", {}, text)))))));

/** @type {(route: Route) => Promise<void>} */
export async function usage({ main, signal }) {
  const body = h("div");
  const chosen = { span: "30", measure: "" };

  async function load() {
    const length = Number(chosen.span);
    const days = Array.from({ length }, (_, index) => new Date(Date.now() - (length - 1 - index) * DAY_MS).toISOString().slice(0, 10));
    /** @type {Usage} */
    const { total, byModel, byPersona, cells } = await get(`usage?since=${days[0]}`, signal);
    // With only free models a chart of cost would be blank.
    chosen.measure ||= total.costUsd ? "usd" : "tokens";
    fill(body, total.calls === 0 ? empty("Nothing was spent in this time", "Every model call is counted here, once.") : [
      h("dl", { class: "card figures" },
        figure("Cost", cost(total)), figure("Calls", compact(total.calls)),
        figure("Tokens", compact(total.inputTokens + total.outputTokens)), figure("Cache hits", cached(total))),
      chart(cells, days, byModel.map(({ model }) => model ?? ""), chosen.measure === "usd" ? "usd" : "tokens"),
      sheet("model", byModel), sheet("persona", byPersona),
    ]);
  }

  /** @type {(key: "span" | "measure", label: string, options: string[][]) => HTMLElement} */
  const choice = (key, label, options) => select(label, options, chosen[key], (value) => {
    chosen[key] = value;
    load();
  });
  await load();
  fill(main, heading("Usage"),
    h("div", { class: "filters" }, choice("span", "Period", SPANS), choice("measure", "Measure", [["usd", "Cost"], ["tokens", "Tokens"]])), body);
}
