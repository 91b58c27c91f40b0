/** @import { Child, Choices, Draft, Me, Route, WholeTicket } from "./types.js" */
import { go } from "./address.js";
import { post } from "./api.js";
import { POLL_MS, useData, useDraft } from "./data.js";
import { Button, Dialog, Form, Opener, choice, field, options } from "./forms.js";
import { Heading, Prose, avatar, badge, facts, pending, sessionLink, time } from "./parts.js";
import { h } from "./view.js";

export const STATUSES = [["todo", "To do"], ["in_progress", "In progress"], ["review", "Review"], ["done", "Done"]];

/**
 * It sends only what was changed, so that it undoes nobody else's edit.
 * @type {(props: { ticket?: WholeTicket, close: () => void }) => Child}
 */
export function TicketForm({ ticket, close }) {
  const { title = "", description = "", assignee = "", reviewer = "", team = "" } = ticket ?? {};
  const draft = useDraft(`ticket ${ticket?.ticket_id}`, { title, description, assignee, reviewer, team });
  const { data: choices } = /** @type {ReturnType<typeof useData<Choices>>} */ (useData("choices"));
  const teams = choices?.tables.filter(({ format }) => format === "team").map(({ name }) => [name]) ?? [];
  const send = () => post(ticket ? `backlog/${ticket.ticket_id}` : "backlog", { action: "update", ...draft.changes });
  return h(Dialog, { title: ticket ? "Edit the ticket" : "New ticket", close, draft, send, verb: "Save" },
    field(draft, "title", "Title", { required: true }), field(draft, "description", "Description", { rows: 5 }),
    h("datalist", { id: "people" }, options(["owner", ...(choices?.personas ?? [])].map((name) => [name]))),
    h("div", { class: "fields" },
      field(draft, "assignee", "Assignee", { list: "people", autocapitalize: "off" }), field(draft, "reviewer", "Reviewer", { list: "people", autocapitalize: "off" }),
      teams.length > 0 && choice(draft, "team", "Team", [["", "None"], ...teams])));
}

/** @type {(mockup: { title: string, file: string }) => Child} */
function mockup({ title, file }) {
  const src = `/api/mockups/${encodeURIComponent(file)}`;
  return h("figure", { class: "mockup", key: file + title },
    file.endsWith(".html") ? h("iframe", { sandbox: "allow-scripts", src, title }) : h("img", { src, alt: title }), h("figcaption", {}, title));
}

/** @type {(props: { me: Me, ticket: WholeTicket }) => Child} */
function Actions({ me, ticket }) {
  const { ticket_id: id, status, reviewer, team } = ticket;
  const [approval, objection, move] = [useDraft(`approve ${id}`), useDraft(`object ${id}`), useDraft(`move ${id}`, { status })];
  const whyNot = !!reviewer && ![me.agent, `${me.user}/${me.agent}`].includes(reviewer) && `Its reviewer is ${reviewer}. To review it yourself, edit that.`;
  /** @type {(body: object) => Promise<void>} */
  const change = (body) => post(`backlog/${id}`, body);
  /** @type {(label: string, approved: boolean, verdict: Draft) => Child} */
  const review = (label, approved, verdict) => h(Opener, { label, whyNot, kind: approved ? "primary" : "", draw: (close) =>
    h(Dialog, { title: label, close, draft: verdict, verb: "Send the review", send: () => change({ action: "review", approved, note: verdict.values.note ?? "" }) },
      field(verdict, "note", approved ? "A note (optional)" : "What must change", { rows: 3, required: !approved })) });
  const startTeam = async () => go(`session/${(await post("sessions", { table: team, fields: { ticket: [id] } })).sessionId}`);
  return h("div", { class: "controls" },
    status === "review" && [review("Approve", true, approval), review("Request changes", false, objection)],
    status === "in_progress" && reviewer && h(Button, { act: () => change({ action: "submit" }) }, "Hand in for review"),
    status === "todo" && team && h(Button, { act: startTeam }, `Start ${team}`),
    h(Opener, { label: "Edit", draw: (close) => h(TicketForm, { ticket, close }) }),
    h(Opener, { label: "Move", draw: (close) =>
      h(Dialog, { title: "Move the ticket", close, draft: move, verb: "Move it", send: () => change({ action: "update", status: move.values.status }) }, choice(move, "status", "To", STATUSES)) }),
    h(Opener, { label: "Delete", draw: (close) =>
      h(Dialog, { title: "Delete this ticket?", close, verb: "Delete it", send: () => change({ action: "delete" }).then(() => go("board")) }, h("p", {}, "Finished work is moved to Done instead.")) }));
}

/** @type {(route: Route) => Child} */
export function TicketPage({ me, path: [id] }) {
  const { data: ticket, error } = /** @type {ReturnType<typeof useData<WholeTicket>>} */ (useData(`backlog/${id}`, POLL_MS));
  const draft = useDraft(`comment ${id}`);
  if (!ticket || error?.status === 400) return pending(error);
  const { title, status, assignee, reviewer, creator, blocked_by, session_id, comments, mockups = [] } = ticket;
  const send = () => post(`backlog/${id}`, { action: "comment", text: draft.values.text }).then(draft.clear);
  return h("div", { class: "narrow stack" },
    h(Heading, { title }, facts(badge(STATUSES.find(([key]) => key === status)?.[1], status === "review" ? "warn" : ""),
      assignee && `assignee: ${assignee}`, reviewer && `reviewer: ${reviewer}`, `by ${creator}`, time(ticket.created_at), session_id && sessionLink(session_id),
      ...blocked_by.map((other) => h("a", { href: `#/board/${other}` }, `waits for …${other.slice(-6)}`)))),
    me.canWrite && h(Actions, { me, ticket }),
    me.canWrite && me.role && status === "todo" && ticket.team && facts("The team's result will go to this ticket, which everyone sees, even if its run is personal."),
    ticket.description && h("div", { class: "card" }, h(Prose, { html: ticket.description_html })),
    mockups.map(mockup),
    comments.map(({ by, at, html }) => h("article", { class: "message neutral" }, h("header", {}, avatar(by), h("b", {}, by), time(at)), h(Prose, { html }))),
    me.canWrite && h(Form, { draft, send, verb: "Comment" }, field(draft, "text", "A comment", { rows: 2, required: true })));
}
