/** @import { Listed, Route } from "./types.js" */
import { get, poll } from "./api.js";
import { avatar, counted, empty, fill, h, heading, originLink, refill, select, time } from "./dom.js";

const KINDS = [["collab", "Collaboration"], ["forum", "Moderated"], ["panel", "Panel"], ["review", "Review"], ["meeting", "Meeting"], ["local", "Local meeting"]];
const STATUSES = ["active", "waiting", "paused", "interrupted", "completed", "ended"];
const SPANS = [["24h", "Last day"], ["7d", "Last week"], ["30d", "Last month"]];

/** @type {(session: Listed) => HTMLElement} */
export function badge(session) {
  const { status, busy, damaged, interrupted, lastError, waitingFor } = session;
  const [kind, text] =
    damaged ? ["bad", "damaged"]
    : busy ? ["live", "live"]
    : interrupted ? ["warn", "interrupted"]
    : status === "waiting" ? ["warn", `waiting for ${waitingFor}`]
    : status === "running" ? (lastError ? ["bad", "failed"] : ["", "idle"])
    : [status === "paused" ? "warn" : "", status];
  return h("span", { class: `badge ${kind}` }, text);
}

/** @type {(session: Listed) => HTMLElement} */
function row(session) {
  const { sessionId, title, topic, agents, snippet, summary } = session;
  const kind = session.format?.replace(/^./, (first) => first.toUpperCase()) ?? KINDS.find(([key]) => key === session.kind)?.[1];
  const excerpt = snippet?.map(([text, isMatch]) => (isMatch ? h("mark", {}, text) : text)) ?? summary?.replace(/[#*`]/g, "");
  const tags = [kind, agents.join(", "), session.parent && "fork", session.scope === "personal" && "personal"];
  return h("li", { class: "card row" },
    h("div", { class: "faces" }, agents.slice(0, 3).map((name, seat) => avatar(name, seat))),
    h("div", {},
      h("a", { class: "title", href: `#/session/${sessionId}` }, title ?? topic),
      h("p", { class: "facts" }, tags.map((tag) => tag && h("span", {}, tag)), time(session.startedAt), originLink(session.origin)),
      excerpt && h("p", { class: "excerpt" }, excerpt)),
    h("div", { class: "aside" }, badge(session), h("span", { class: "cost", title: "Cost" }, session.cost)));
}

/**
 * A paged list that keeps itself current. `reload` starts again with what `filters` then holds.
 * @param {URLSearchParams} filters
 * @param {AbortSignal} signal
 * @param {() => HTMLElement} whenEmpty
 */
export async function sessionList(filters, signal, whenEmpty) {
  const element = h("div");
  let [from, latest] = [0, 0];
  const load = async () => {
    const ticket = ++latest;
    /** @type {{ sessions: Listed[], total: number, pageSize: number }} */
    const { sessions, total, pageSize } = await get(`sessions?${filters}&from=${from}`, signal);
    if (ticket !== latest) return;
    /** @type {(label: string, to: number) => HTMLElement} */
    const step = (label, to) => h("button", { disabled: to < 0 || to >= total, onclick: () => reload(to) }, label);
    refill(element, [sessions, total], () => total === 0 ? whenEmpty() : [
      h("ul", { class: "rows" }, sessions.map(row)),
      h("div", { class: "pager" },
        total > pageSize && step("Previous", from - pageSize),
        h("span", {}, total > pageSize && `${from + 1}–${from + sessions.length} of `, counted(total, "session")),
        total > pageSize && step("Next", from + pageSize)),
    ]);
  };
  const reload = (to = 0) => {
    from = to;
    return load();
  };
  await poll(signal, load);
  return { element, reload };
}

/** @type {(route: Route) => Promise<void>} */
export async function sessions({ main, query, signal }) {
  const list = await sessionList(query, signal, () => query.size > 0
    ? empty("No session matches", "Every word must occur. Try fewer, or clear a filter.")
    : empty("No sessions yet", "Start one from your agent or a terminal, and it will appear here as it happens.",
      'roundtable discuss "Should we raise now?" --agents cfo,skeptic'));
  /** @type {(name: string) => (value: string) => void} */
  const set = (name) => (value) => {
    if (value) query.set(name, value);
    else query.delete(name);
    history.replaceState(null, "", `#/?${query}`);
    list.reload();
  };
  /** @type {(name: string, label: string) => HTMLElement} */
  const field = (name, label) => {
    const input = h("input", { type: "search", name, placeholder: label, "aria-label": label, value: query.get(name) ?? "" });
    let timer = 0;
    input.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(() => set(name)(input.value.trim()), 200);
    });
    return input;
  };
  /** @type {(name: string, any: string, options: string[][]) => HTMLElement} */
  const choice = (name, any, options) => select(name, [["", any], ...options], query.get(name) ?? "", set(name));
  fill(main, heading("Sessions"),
    h("div", { class: "filters", role: "search" },
      field("query", "Search what was said"), field("agent", "Participant"),
      choice("kind", "Any kind", KINDS),
      choice("status", "Any status", STATUSES.map((status) => [status, status])),
      choice("since", "Any time", SPANS)),
    list.element);
}
