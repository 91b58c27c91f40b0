/** @import { Child, Comparison, Route, Side } from "./types.js" */
import { POLL_MS, useData } from "./data.js";
import { Heading, Prose, avatar, colour, counted, empty, facts, pager, pending, sessionLink } from "./parts.js";
import { h } from "./view.js";

/** @type {(side: Side | null) => Child} */
const cell = (side) => !side ? h("div", {}) : h("article", { class: `message ${colour(side.seat)}` },
  h("header", {}, avatar(side.speaker, side.seat), h("b", {}, side.speaker), h("small", {}, side.model)), h(Prose, { html: side.html }));

/** @type {(route: Route) => Child} */
export function Compare({ path: [parent, fork], query }) {
  const from = Number(query.get("from"));
  const { data, error } = /** @type {ReturnType<typeof useData<Comparison>>} */ (useData(`sessions/${parent}/compare/${fork}?from=${from}`, 2 * POLL_MS));
  if (!data) return pending(error);
  return [
    h(Heading, { title: data.topic }, facts(`They share ${counted(data.sharedMessages, "message")}. Marked words are on one side only.`)),
    h("div", { class: "pair" }, [sessionLink(parent, "Parent"), sessionLink(fork, "Fork")].map((link) => h("h2", { class: "section" }, link))),
    data.total === 0 && empty("They have not parted yet", "Continue the fork, and its turns will appear beside its parent's."),
    data.rows.map((row) => h("div", { class: "pair" }, row.map(cell))),
    data.total > data.pageSize && pager(from, data.pageSize, data.total, "pair"),
  ];
}
