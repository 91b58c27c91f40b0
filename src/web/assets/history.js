/** @import { Child, Listed, Route } from "./types.js" */
import { POLL_MS, useData, useSettled } from "./data.js";
import { filter, search } from "./forms.js";
import { Heading, alert, avatar, badge, empty, facts, originLink, pager, time } from "./parts.js";
import { Start } from "./start.js";
import { h, useRef } from "./view.js";

const KINDS = [["collab", "Discussion"], ["forum", "Moderated"], ["panel", "Panel"], ["review", "Review"], ["team", "Team"], ["meeting", "Chat"], ["local", "Local chat"]];
const DEBATE = "debate";
const STATUSES = [["", "Any status"], ["open", "active"], ["live"], ["waiting"], ["paused"], ["interrupted"], ["failed"], ["completed"], ["ended"]];
const SPANS = [["", "Any time"], ["24h", "Last day"], ["7d", "Last week"], ["30d", "Last month"]];

/** @typedef {{ sessions: Listed[], total: number, pageSize: number }} Found */

/** @type {(session: Listed) => Child} */
export function standing({ status, busy, damaged, interrupted, failed, waitingFor }) {
  if (damaged) return badge("damaged", "bad");
  if (busy) return badge("live", "live");
  if (interrupted && status !== "paused") return badge("interrupted", "warn");
  if (status === "waiting") return badge(`waiting for ${waitingFor}`, "warn");
  if (failed && status !== "ended") return badge("failed", "bad");
  return badge(status === "running" ? "idle" : status, status === "paused" ? "warn" : "");
}

/** @type {(session: Listed) => string | undefined} */
export const kindOf = ({ format, kind }) => (format === DEBATE ? "Debate" : KINDS.find(([key]) => key === kind)?.[1]);

/** @type {(session: Listed) => Child} */
function row(session) {
  const { sessionId, title, topic, agents, snippet, summary } = session;
  const excerpt = snippet?.map(([text, isMatch]) => (isMatch ? h("mark", {}, text) : text)) ?? summary?.replace(/[#*`]/g, "");
  return h("li", { class: "card row", key: sessionId },
    h("div", { class: "faces" }, agents.slice(0, 3).map((name, seat) => avatar(name, seat))),
    h("div", {},
      h("a", { class: "title", href: `#/session/${sessionId}` }, title ?? topic),
      facts(kindOf(session), agents.join(", "), session.parent && "fork", session.scope === "personal" && "personal", time(session.startedAt), originLink(session.origin)),
      excerpt && h("p", { class: "excerpt" }, excerpt)),
    h("div", { class: "aside" }, standing(session), h("span", { class: "cost", title: "Cost" }, session.cost)));
}

/** @type {(filters: URLSearchParams) => ReturnType<typeof useData<Found>>} */
export const useSessions = (filters) => useData(useSettled(`sessions?${filters}`), POLL_MS);

/** @type {(found: Found, query: URLSearchParams) => Child} */
export const sessionList = ({ sessions, total, pageSize }, query) =>
  [h("ul", { class: "rows" }, sessions.map(row)), pager(Number(query.get("from")), pageSize, total, "session")];

/** @type {(route: Route) => Child} */
export function Sessions(route) {
  const { me, query } = route;
  const filters = new URLSearchParams(query);
  if (query.get("kind") === DEBATE) [filters.delete("kind"), filters.set("format", DEBATE)];
  const { data, error, isCurrent } = useSessions(filters);
  // A session that appears meanwhile must not take the form away.
  const isFirstVisit = useRef(/** @type {boolean | undefined} */ (undefined));
  if (data && isCurrent) isFirstVisit.current ??= data.total === 0 && query.size === 0 && me.canWrite;
  if (!data && !error) return null;
  if (data && isFirstVisit.current) return [h(Start, { ...route, isFirst: true }), data.total > 0 && [h("h2", { class: "section" }, "Sessions"), sessionList(data, query)]];
  return [
    h(Heading, { title: "Sessions", action: me.canWrite && h("a", { class: "button primary", href: "#/start" }, "New session") }),
    h("div", { class: "filters", role: "search" },
      search(query, "query", "Search what was said, or an id"), search(query, "participant", "Participant"),
      filter(query, "kind", "Kind", [["", "Any kind"], ...KINDS, [DEBATE, "Debate"]]), filter(query, "status", "Status", STATUSES), filter(query, "since", "Started", SPANS)),
    alert(!!error?.status && error.message),
    data && (data.total > 0 ? sessionList(data, query)
      : query.size > 0 ? empty("No session matches", "Every word must occur. Try fewer, or clear a filter.")
      : empty("No sessions yet", "Each appears here as it happens.")),
  ];
}
