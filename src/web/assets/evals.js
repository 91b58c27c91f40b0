/** @import { Arm, Child, Report, Route } from "./types.js" */
import { POLL_MS, useData } from "./data.js";
import { Folded, Heading, badge, colour, counted, dollars, empty, facts, pending, sessionLink, sheet, time } from "./parts.js";
import { h } from "./view.js";

/** @type {(share: number) => string} */
const percent = (share) => `${Math.round(100 * share)}%`;
/** @type {(arm: Arm) => number} */
const accuracy = ({ correct, total }) => correct / (total || 1);

/**
 * Accuracy against what a case costs, or against its calls if any price is unknown or all are free.
 * @type {(all: Arm[]) => Child}
 */
function plot(all) {
  const arms = all.filter(({ total }) => total > 0);
  const isPriced = arms.every(({ unknown_cost_calls }) => unknown_cost_calls === 0) && arms.some(({ cost_usd }) => cost_usd);
  const costs = arms.map((arm) => (isPriced ? arm.cost_usd ?? 0 : arm.calls) / arm.total);
  const [most, format] = [Math.max(...costs), isPriced ? dollars : (/** @type {number} */ calls) => calls.toFixed(1)];
  /** @type {(arm: Arm, index: number) => Child} */
  const point = (arm, index) => {
    // Arms that cost about the same stand side by side.
    const beside = costs.slice(0, index).filter((cost) => Math.abs(cost - costs[index]) < most / 40).length;
    const [low, high] = arm.interval;
    const style = { left: `calc(${(90 * costs[index]) / most}% + ${beside * 0.6}rem)`, bottom: `${100 * low}%`, height: `${100 * (high - low)}%` };
    return h("div", { class: `point ${colour(all.indexOf(arm))}`, style, title: `${arm.name}: ${percent(accuracy(arm))} for ${format(costs[index])}` },
      h("span", { style: { bottom: `${(100 * (accuracy(arm) - low)) / (high - low)}%` } }));
  };
  return arms.length > 0 && h("figure", { class: "card chart" },
    h("div", { class: "scale", "aria-hidden": "true" }, [1, 0.5, 0].map((mark) => h("span", {}, percent(mark)))),
    h("div", { class: "plot", role: "img", "aria-label": `Accuracy against ${isPriced ? "cost" : "calls"}. The table below has the figures.` }, arms.map(point)),
    h("div", { class: "axis" }, h("span", {}, format(0)), h("span", {}, `${isPriced ? "Cost" : "Calls"} for each case`), h("span", {}, format(most / 0.9))),
    h("figcaption", {}, all.map(({ name }, index) => h("span", { class: colour(index) }, name))));
}

/** @type {(arm: Arm) => Child[]} */
const row = (arm) => arm.total === 0 ? [arm.name, "0/0", "no results"] : [
  arm.name, `${arm.correct}/${arm.total}`, `${percent(accuracy(arm))} (${arm.interval.map(percent).join("–")})`,
  ...(arm.review ? [`${arm.review.bugs_found}/${arm.review.bugs}`, arm.review.false_alarms] : []),
  arm.unreadable, arm.cost_usd === null ? "unknown" : dollars(arm.cost_usd) + (arm.unknown_cost_calls ? " + unknown" : ""), `${arm.seconds.toFixed(1)} s`,
  arm.against_best ? `+${arm.against_best.wins} −${arm.against_best.losses}, p ${arm.against_best.p < 0.001 ? "< 0.001" : `= ${arm.against_best.p.toFixed(3)}`}` : "the best seat",
];

/** @type {(arm: Arm) => Child} */
const losses = ({ name, single, against_best }) => !single && !!against_best?.losses && h(Folded, {
  label: `${counted(against_best.losses, "case")} that ${name} lost`,
  draw: () => sheet(`What ${name} lost`, ["case", "target", "its answer", "read"], against_best.lost.map(({ id, target, answer, sessions, best_seat_session }) =>
    [id, target || "no bug", answer === null ? "unreadable" : answer || "no finding",
      [sessions.map((session, index) => [sessionLink(session, sessions.length > 1 ? `Answer ${index + 1}` : "Its session"), ", "]), sessionLink(best_seat_session, "The best seat")]])),
});

/** @type {(route: Route) => Child} */
function One({ path: [id] }) {
  const { data, error } = /** @type {ReturnType<typeof useData<Report>>} */ (useData(`evals/${id}`, 4 * POLL_MS));
  if (!data) return pending(error);
  const { source, cases, at, spent, complete, verdict, arms, notes } = data;
  return [
    h(Heading, { title: source }, facts(!complete && badge("incomplete", "warn"), counted(cases, "case"), time(at), `cost ${spent}`)),
    h("p", { class: "card" }, h("b", {}, verdict)),
    plot(arms),
    sheet("Arms", ["arm", "right", "accuracy (95%)", ...(arms[0].review ? ["bugs found", "false alarms"] : []), "unreadable", "cost", "per case", "against the best seat"], arms.map(row)),
    notes.map((note) => facts(note)), arms.map(losses),
  ];
}

/** @type {(route: Route) => Child} */
function All() {
  const { data, error } = /** @type {ReturnType<typeof useData<Report[]>>} */ (useData("evals", 2 * POLL_MS));
  if (!data) return pending(error);
  return [
    h(Heading, { title: "Evaluations" }),
    data.length === 0 && empty("No evaluations yet", ["One finds out whether a table beats its best seat. Run it with ", h("code", {}, "roundtable eval"), "."]),
    h("ul", { class: "rows" }, data.map(({ id, source, cases, at, complete, verdict }) => h("li", { class: "card row", key: id }, h("div", {},
      h("a", { class: "title", href: `#/evals/${id}` }, source), facts(!complete && badge("incomplete", "warn"), counted(cases, "case"), time(at)), h("p", { class: "excerpt" }, verdict))))),
  ];
}

/** @type {(route: Route) => Child} */
export const Evals = (route) => h(route.path[0] ? One : All, route);
