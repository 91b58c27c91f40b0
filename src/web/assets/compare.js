/** @import { Comparison, Route, Side } from "./types.js" */
import { get } from "./api.js";
import { avatar, colour, counted, empty, fill, h, heading } from "./dom.js";

/** @type {(side: Side | null, index: number) => HTMLElement} */
function cell(side, index) {
  if (!side) return h("div");
  const { speaker, seat, model, runs } = side;
  return h("article", { class: `message ${colour(seat)}` },
    h("header", {}, avatar(speaker, seat), h("b", {}, speaker), h("small", {}, model)),
    h("p", { class: "plain", dir: "auto" }, runs.map(([text, isOwn]) => (isOwn ? h(index === 0 ? "del" : "ins", {}, text) : text))));
}

/** @type {(route: Route) => Promise<void>} */
export async function compare({ main, path: [parent, fork], signal }) {
  const [pairs, more] = [h("div"), h("button", { class: "earlier" }, "Show more")];
  const load = async () => {
    /** @type {Comparison} */
    const page = await get(`sessions/${parent}/compare/${fork}?from=${pairs.childElementCount}`, signal);
    pairs.append(...page.rows.map((row) => h("div", { class: "pair" }, row.map(cell))));
    more.hidden = pairs.childElementCount >= page.total;
    return page;
  };
  more.addEventListener("click", load);
  const { topic, sharedMessages, total } = await load();
  /** @type {(id: string, label: string) => HTMLElement} */
  const title = (id, label) => h("h2", { class: "section" }, h("a", { href: `#/session/${id}` }, label));
  fill(main,
    heading(topic, h("p", { class: "facts" }, `They share ${counted(sharedMessages, "message")}. Marked words are on one side only.`)),
    h("div", { class: "pair" }, title(parent, "Parent"), title(fork, "Fork")),
    total === 0 && empty("They have not parted yet", "Continue the fork, and its turns will appear beside its parent's."),
    pairs, more);
}
