/** @import { Inbox, Item, Route } from "./types.js" */
import { get, poll, post } from "./api.js";
import { avatar, empty, fill, h, heading, prose, refill, time } from "./dom.js";

/** @type {(route: Route) => Promise<void>} */
export async function inbox({ main, me, signal }) {
  const list = h("div");
  /** @type {(agent: string, item: Item) => HTMLElement} */
  const card = (agent, { id, from, at, about, html, expired }) =>
    h("article", { class: "message neutral" },
      h("header", {}, avatar(from), h("b", {}, from), h("small", {}, about), expired && h("span", { class: "badge warn" }, "expired"), time(at)),
      prose(html),
      h("footer", {}, h("span", {}, id),
        me.canWrite && h("button", { onclick: () => post("inboxes/ack", { agent, id }).then(load) }, id.startsWith("msg-") ? "Mark read" : "Ack")));

  async function load() {
    /** @type {Inbox[]} */
    const inboxes = await get("inboxes", signal);
    const filled = inboxes.filter(({ total }) => total > 0);
    refill(list, filled, () => filled.length === 0
      ? empty("Nothing is waiting", "Signals and mail stay here until they are acked or read.", 'roundtable signal send qa "The login fix is ready to test"')
      : filled.map(({ agent, total, items }) => [
        h("h2", { class: "section" }, `${agent === me.agent ? "You" : agent} · ${total}`),
        items.map((item) => card(agent, item)),
      ]));
  }

  await poll(signal, load);
  fill(main, heading("Inboxes"), list);
}
