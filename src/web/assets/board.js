/** @import { Child, Route, Ticket } from "./types.js" */
import { here } from "./address.js";
import { POLL_MS, useData } from "./data.js";
import { Opener, search } from "./forms.js";
import { Heading, badge, empty, facts, pending, sessionLink } from "./parts.js";
import { STATUSES, TicketForm, TicketPage } from "./ticket.js";
import { h } from "./view.js";

const FIRST_CARDS = 50;

/** @type {(ticket: Ticket) => Child} */
const card = ({ ticket_id, title, blocked, assignee, reviewer, session_id, mockups }) =>
  h("li", { class: "card row", key: ticket_id }, h("div", {},
    h("a", { class: "title", href: `#/board/${ticket_id}` }, title),
    facts(blocked && badge("blocked", "warn"), mockups && badge("mockup"), assignee, reviewer && `reviewer: ${reviewer}`, session_id && sessionLink(session_id))));

/** @type {(route: Route) => Child} */
function Columns({ me, query }) {
  const { data, error } = /** @type {ReturnType<typeof useData<Ticket[]>>} */ (useData("backlog", POLL_MS));
  if (!data) return pending(error);
  const words = (query.get("query") ?? "").toLowerCase().split(" ");
  const found = data.filter(({ ticket_id, title, assignee, reviewer }) => words.every((word) => [ticket_id, title, assignee, reviewer].join(" ").toLowerCase().includes(word)));
  return [
    h(Heading, { title: "Board", action: me.canWrite && h(Opener, { label: "New ticket", kind: "primary", draw: (close) => h(TicketForm, { close }) }) }),
    data.length === 0 ? empty("No tickets yet", "A ticket is work that outlasts a session.") : [
      h("div", { class: "filters", role: "search" }, search(query, "query", "Search titles and people")),
      h("div", { class: "columns board" }, STATUSES.map(([status, label]) => {
        const own = found.filter((ticket) => ticket.status === status);
        const shown = query.has(status) ? own : own.slice(0, FIRST_CARDS);
        return h("section", { "aria-label": label }, h("h2", { class: "section" }, `${label} · ${own.length}`), h("ul", { class: "rows" }, shown.map(card)),
          shown.length < own.length && h("p", { class: "note" }, h("a", { href: here({ [status]: "all" }) }, `Show all ${own.length}`)));
      })),
    ],
  ];
}

/** @type {(route: Route) => Child} */
export const Board = (route) => h(route.path[0] ? TicketPage : Columns, route);
