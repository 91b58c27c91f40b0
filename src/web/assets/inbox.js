/** @import { Child, Inbox, Item, Me, Route } from "./types.js" */
import { here } from "./address.js";
import { post, toast } from "./api.js";
import { POLL_MS, useData, useDraft } from "./data.js";
import { Button, Dialog, Opener, field } from "./forms.js";
import { Heading, Prose, avatar, badge, counted, empty, pager, pending, sessionLink, time } from "./parts.js";
import { h, useRef, useState } from "./view.js";

/** @type {(props: { me: Me, agent: string, item: Item }) => Child} */
function Card({ me, agent, item: { id, from, at, about, html, expired, isClosed, isFromViewer, sessionId } }) {
  const [draft, [isAcked, setAcked]] = [useDraft(`reply ${id}`), useState(false)];
  const [verb, closed] = id.startsWith("msg-") ? ["Mark read", "Read"] : ["Ack", "Acked"];
  const send = () => post("inboxes/reply", { agent, id, text: draft.values.text }).then(() => toast(`Sent to ${from}.`));
  const isOver = isClosed || isAcked;
  return h("article", { class: `message neutral ${isOver ? "closed" : ""}` },
    h("header", {}, avatar(from), h("b", {}, from), h("small", {}, about), expired && badge("expired", "warn"), time(at)),
    h(Prose, { html }),
    h("footer", {}, h("span", {}, sessionId && sessionLink(sessionId)), me.canWrite && h("div", { class: "buttons" },
      !isFromViewer && h(Opener, { label: "Reply", draw: (close) => h(Dialog, { title: `Reply to ${from}`, close, draft, send, verb: "Send" }, field(draft, "text", "Your reply", { rows: 4, required: true })) }),
      h(Button, { whyNot: isOver && "It is closed, and stays under History.", act: () => post("inboxes/ack", { agent, id }).then(() => setAcked(true)) }, isOver ? closed : verb))));
}

/**
 * Nothing moves under the pointer: what is closed keeps its place, and what is new waits to be asked for.
 * @type {(props: { me: Me, agent: string, items: Item[], isWhole: boolean }) => Child}
 */
function Items({ me, agent, items, isWhole }) {
  const [shown, [, redraw]] = [useRef(items), useState({})];
  if (shown.current.length === 0) shown.current = items;
  const added = items.filter(({ id }) => shown.current.every((old) => old.id !== id));
  const current = shown.current.map((old) => items.find(({ id }) => id === old.id) ?? { ...old, isClosed: isWhole || old.isClosed });
  if (current.length === 0) return empty("Nothing is waiting", "Signals and mail stay here until they are acked or read.");
  return [
    h("p", { class: "news" }, added.length > 0 && h(Button, { act: () => redraw((shown.current = items)) }, `Show ${counted(added.length, "more item")}`)),
    current.map((item) => h(Card, { key: item.id, me, agent, item })),
  ];
}

/** @type {(route: Route) => Child} */
export function Inboxes({ me, query }) {
  const [agent, from, history] = [query.get("agent") ?? me.agent, Number(query.get("from")), query.has("history")];
  const path = `inboxes?${new URLSearchParams({ agent, from: String(from), history: String(history) })}`;
  const { data, error, isCurrent } = /** @type {ReturnType<typeof useData<Inbox[]>>} */ (useData(path, POLL_MS));
  if (!data) return pending(error);
  const { items = [], total = 0, pageSize = 1 } = data.find((inbox) => inbox.agent === agent) ?? {};
  /** @type {(label: string, isOn: boolean, changes: Record<string, string>) => Child} */
  const tab = (label, isOn, changes) => h("a", { href: here({ from: "", ...changes }), "aria-current": isOn && "page" }, label);
  return h("div", { class: "narrow" },
    h(Heading, { title: "Inbox" }, h("div", { class: "tabs" },
      data.map((inbox) => tab(`${inbox.agent === me.agent ? "You" : inbox.agent}${history && inbox.agent === agent ? "" : ` · ${inbox.total}`}`, inbox.agent === agent && !history, { agent: inbox.agent, history: "" })),
      tab("History", history, { history: "all" }))),
    isCurrent && [h(Items, { key: path, me, agent, items, isWhole: total <= pageSize && from === 0 }), (total > pageSize || from > 0) && pager(from, pageSize, total, "item")]);
}
