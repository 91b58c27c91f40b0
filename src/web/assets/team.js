/** @import { Child, Flag, Graph, Team } from "./types.js" */
import { h } from "./view.js";

const END = "end";
/** In the units of the drawing beside the steps. */
const ROW = 56;
const GUTTER = 44;

/** @type {(when: Record<string, Flag> | undefined) => string} */
const condition = (when) => Object.entries(when ?? {}).map(([name, value]) => `${name} = ${value}`).join(" and ");

/** @type {(team: Graph & Partial<Team>) => Child} */
export function graph({ nodes, edges = [], step, steps = [], state }) {
  const ids = [...nodes.map(({ id }) => id), END];
  const ways = nodes.map(({ id }) => edges.filter(({ from }) => from === id)).map((own, index) => (own.length > 0 ? own : [{ from: ids[index], to: END }]));
  /** @type {(edge: { from: string, to: string }) => Child} */
  const arc = ({ from, to }) => {
    const [start, end] = [(ids.indexOf(from) + 0.7) * ROW, (ids.indexOf(to) + 0.35) * ROW];
    const reach = Math.max(-6, GUTTER - 14 - Math.abs(end - start) / 3);
    return h("path", { class: end < start ? "back" : "", d: `M${GUTTER} ${start}C${reach} ${start} ${reach} ${end} ${GUTTER} ${end}m-6 -4l6 4l-6 4` });
  };
  const isOver = state === "finished" || state === "cancelled";
  return h("div", { class: "graph" },
    h("svg", { width: GUTTER, height: ids.length * ROW, "aria-hidden": "true" }, ways.flat().map(arc)),
    h("ol", { "aria-label": "Steps" },
      nodes.map(({ id, seat, table, check_command }, index) => {
        const runs = steps.filter((taken) => taken === id).length;
        const next = ways[index].map(({ to, when }) => `→ ${to}${condition(when) && ` if ${condition(when)}`}`).join(", ");
        return h("li", { "aria-current": id === step && !isOver && "step", title: [check_command && `Then: ${check_command}`, next].filter(Boolean).join("\n") },
          h("div", {}, h("b", {}, id), ` ${seat ?? table}`, runs > 0 && h("small", {}, ` ×${runs}`)), h("small", {}, next));
      }),
      h("li", { "aria-current": state === "finished" && "step" }, h("b", {}, END))));
}

/**
 * The flags that choose the way from the open step, each with its values. A check sets its own.
 * @type {(team: Team) => [string, Flag[]][]}
 */
export function flagsOf({ nodes, edges = [], step, state }) {
  const own = nodes.find(({ id }) => id === step);
  const pairs = edges.filter(({ from }) => from === step && state === "waiting").flatMap(({ when }) => Object.entries(when ?? {}));
  const names = [...new Set(pairs.map(([name]) => name))].filter((name) => !own?.check_command || name !== (own.check_flag ?? "passed"));
  return names.map((name) => [name, [...new Set(pairs.filter(([other]) => other === name).flatMap(([, value]) => (typeof value === "boolean" ? [true, false] : /** @type {Flag[]} */ ([value]))))]]);
}
