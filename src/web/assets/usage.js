/** @import { Cell, Child, Grouping, Route, Spend } from "./types.js" */
import { POLL_MS, useData } from "./data.js";
import { filter } from "./forms.js";
import { Heading, colour, counted, dollars, empty, facts, figure, pending, sheet } from "./parts.js";
import { h } from "./view.js";

const DAY_MS = 86_400_000;
const SPANS = [["7d", "Last 7 days"], ["30d", "Last 30 days"], ["90d", "Last 90 days"], ["365d", "Last year"]];
const GROUPS = /** @type {const} */ ({ day: "byDay", month: "byMonth", user: "byUser", model: "byModel", persona: "byPersona" });

/** @type {(count: number) => string} */
const compact = (count) => count.toLocaleString("en", { notation: "compact" });
/** @type {(spend: Spend) => string} */
const cost = ({ costUsd, unknownCostCalls }) => (costUsd === undefined ? "unknown" : dollars(costUsd) + (unknownCostCalls ? " + unknown" : ""));
/** @type {(spend: Spend) => string} */
const cached = ({ cacheHitRate }) => (cacheHitRate === undefined ? "-" : `${Math.round(cacheHitRate * 100)}%`);

/** @type {(cells: Cell[], days: string[], models: string[], measure: "usd" | "tokens") => Child} */
function chart(cells, days, models, measure) {
  const format = measure === "usd" ? dollars : compact;
  const byDay = Map.groupBy(cells, ({ day }) => day);
  const stacks = days.map((day) => byDay.get(day) ?? []);
  const sums = stacks.map((stack) => stack.reduce((sum, cell) => sum + cell[measure], 0));
  const unknown = stacks.map((stack) => measure === "usd" && stack.some((cell) => cell.unknownCostCalls > 0));
  const top = Math.max(...sums) || 1;
  /** @type {(cell: Cell) => Child} */
  const block = (cell) => cell[measure] > 0 &&
    h("div", { class: colour(models.indexOf(cell.model)), title: `${cell.day}, ${cell.model}: ${format(cell[measure])}`, style: { height: `${(cell[measure] / top) * 100}%` } });
  const described = days.flatMap((day, index) => (stacks[index].length > 0 ? `${day}: ${[sums[index] > 0 && format(sums[index]), unknown[index] && "unknown"].filter(Boolean).join(" + ") || format(0)}` : []));
  return h("figure", { class: "card chart" },
    h("div", { class: "scale", "aria-hidden": "true" }, [top, top / 2, 0].map((mark) => h("span", {}, format(mark)))),
    h("div", { class: "bars", role: "img", "aria-label": `By day. ${described.join(", ")}` }, stacks.map((stack, index) => h("div", { class: unknown[index] ? "unknown" : "" }, stack.map(block)))),
    h("div", { class: "axis" }, h("span", {}, days[0]), h("span", {}, days.at(-1))),
    h("figcaption", {}, models.map((model, index) => h("span", { class: colour(index) }, model)), unknown.includes(true) && h("span", { class: "unknown" }, "some cost is unknown")));
}

/** @type {(route: Route) => Child} */
export function Usage({ query }) {
  const since = SPANS.find(([span]) => span === query.get("since"))?.[0] ?? "30d";
  const { data, error } = /** @type {ReturnType<typeof useData<import("./types.js").Usage>>} */ (useData(`usage?since=${since}`, 4 * POLL_MS));
  if (!data) return pending(error);
  const { total, byModel, cells, isWhole } = data;
  // With only free models a chart of cost would be blank.
  const measure = query.get("measure") ?? (total.costUsd ? "usd" : "tokens");
  const by = /** @type {Grouping} */ (Object.keys(GROUPS).find((key) => key === query.get("by")) ?? "day");
  const days = Array.from({ length: parseInt(since) + 1 }, (_, index) => new Date(Date.now() - index * DAY_MS).toISOString().slice(0, 10)).reverse();
  return [
    h(Heading, { title: "Usage" }, facts("Days are in UTC.", !isWhole && "Other people's personal sessions are not counted.",
      !!total.unknownCostCalls && `The cost of ${counted(total.unknownCostCalls, "call")} is unknown.`)),
    h("div", { class: "filters" }, filter(query, "since", "Period", SPANS, since), filter(query, "measure", "Measure", [["usd", "Cost"], ["tokens", "Tokens"]], measure),
      filter(query, "by", "Table", Object.keys(GROUPS).map((key) => [key, `By ${key}`]), by)),
    total.calls === 0 ? empty("Nothing was spent in this time", "Every model call is counted here, once.") : [
      h("dl", { class: "card figures" },
        figure("Cost", cost(total)), figure("Calls", compact(total.calls)),
        figure("Tokens", compact(total.inputTokens + total.outputTokens)), figure("Cache hits", cached(total))),
      chart(cells, days, byModel.map(({ model }) => model ?? ""), measure === "usd" ? "usd" : "tokens"),
      sheet(`By ${by}`, [by, "calls", "tokens in", "out", "cached", "cost"],
        data[GROUPS[by]].map((row) => [row[by], row.calls, compact(row.inputTokens), compact(row.outputTokens), cached(row), cost(row)])),
    ],
  ];
}
