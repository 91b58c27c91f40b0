/** @import { Route, Ticket } from "./types.js" */
import { get, poll } from "./api.js";
import { dialog, empty, fill, h, heading, prose, refill } from "./dom.js";

const COLUMNS = [["todo", "To do"], ["in_progress", "In progress"], ["review", "Review"], ["done", "Done"]];
const MOST_CARDS = 100;

/** @type {(mockup: { title: string, file: string }) => HTMLElement} */
function figure({ title, file }) {
  const src = `/api/mockups/${encodeURIComponent(file)}`;
  const shown = file.endsWith(".html") ? h("iframe", { src, title, sandbox: "allow-scripts" }) : h("img", { src, alt: title });
  return h("figure", { class: "mockup" }, shown, h("figcaption", {}, title));
}

/** @type {(ticket: Ticket) => HTMLElement} */
function card({ ticket_id, title, blocked, assignee, reviewer, session_id, mockups = [] }) {
  const open = async () => dialog("Ticket", [prose((await get(`backlog/${ticket_id}`)).html), mockups.map(figure)]);
  return h("li", { class: "card" },
    h("button", { class: "ticket", onclick: open }, title),
    h("p", { class: "facts" },
      blocked && h("span", { class: "badge warn" }, "blocked"),
      mockups.length > 0 && h("span", { class: "badge" }, "mockup"),
      assignee && h("span", {}, assignee),
      reviewer && h("span", {}, `reviewer: ${reviewer}`),
      session_id && h("a", { href: `#/session/${session_id}` }, "Its meeting")));
}

/** @type {(route: Route) => Promise<void>} */
export async function board({ main, signal }) {
  const body = h("div");
  await poll(signal, async () => {
    /** @type {Ticket[]} */
    const tickets = await get("backlog", signal);
    refill(body, tickets, () => tickets.length === 0
      ? empty("No tickets yet", "Add one, or end a session with --create-tickets.", 'roundtable backlog create "Fix the login"')
      : h("div", { class: "columns board" }, COLUMNS.map(([status, label]) => {
        const own = tickets.filter((ticket) => ticket.status === status);
        return h("section", { "aria-label": label },
          h("h2", { class: "section" }, `${label} · ${own.length}`),
          h("ul", { class: "rows" }, own.slice(0, MOST_CARDS).map(card)),
          own.length > MOST_CARDS && h("p", { class: "note" }, `${own.length - MOST_CARDS} more are in backlog.md.`));
      })));
  });
  fill(main, heading("Board"), body);
}
