/** @import { Child, Entry, Page, State } from "./types.js" */
import { get } from "./api.js";
import { avatar, colour, dialog, fill, h, prose, refill, time } from "./dom.js";

/** @type {(id: string, entry: Entry) => Promise<void>} */
async function showPrompt(id, { seq, speaker }) {
  /** @type {{ role: string, content: string, toolCalls?: { name: string, arguments: string }[] }[]} */
  const messages = await get(`sessions/${id}/prompts/${seq}`);
  const parts = messages.map(({ role, content, toolCalls = [] }) =>
    [h("h3", {}, role), h("pre", {}, [content, ...toolCalls.map((call) => `${call.name} ${call.arguments}`)].join("\n").trim())]);
  await dialog(`What ${speaker} was sent`, h("div", { class: "sent", tabindex: 0, role: "region", "aria-label": "Messages" }, parts));
}

/** @type {(id: string, entry: Entry, isPartial?: boolean) => HTMLElement} */
function message(id, entry, isPartial = false) {
  const { speaker = "", seat, model, at, html, notes = [], steps = [], bill } = entry;
  const kind = isPartial ? "partial" : entry.isSummary ? "summary" : "";
  return h("article", { class: `message ${colour(seat)} ${kind}` },
    h("header", {}, avatar(speaker, seat), h("b", {}, speaker), h("small", {}, model), at && time(at)),
    steps.length > 0 && h("ol", { class: "steps", "aria-label": "What it looked at" }, steps.map((step) => h("li", {}, step))),
    (html || isPartial) && prose(html || "<p></p>"),
    notes.map((note) => h("p", { class: "aside-note" }, note)),
    (bill || entry.hasPrompt) && h("footer", {}, h("span", {}, bill),
      entry.hasPrompt && h("button", { class: "link", onclick: () => showPrompt(id, entry) }, "What it was sent")));
}

/**
 * Consecutive answers of a panel go side by side.
 * @type {(into: HTMLElement, id: string, entries: Entry[]) => void}
 */
function append(into, id, entries) {
  for (const entry of entries) {
    if (entry.section) into.append(h("h2", { class: "section" }, entry.section));
    if (entry.isStep) continue;
    if (entry.isColumn) {
      if (!into.lastElementChild?.classList.contains("columns")) into.append(h("div", { class: "columns" }));
      into.lastElementChild?.append(message(id, entry));
    } else if (entry.speaker) {
      into.append(message(id, entry));
    } else {
      into.append(h("div", { class: "note" }, entry.notes?.join(" "), entry.diff && h("pre", { tabindex: 0 }, entry.diff)));
    }
  }
}

/** @type {(ranking: State["ranking"]) => Child} */
const standings = (ranking) => ranking && h("section", { class: "card ranking" },
  h("h2", {}, "Standings"),
  h("ol", {}, ranking.standings.map(({ agent, mean_place }) => h("li", {}, h("b", {}, agent), ` mean place ${mean_place}`))),
  h("p", { class: "facts" }, ranking.note));

/**
 * The latest part of a timeline, what is being written, and a way further back.
 * @param {string} id
 */
export function conversation(id) {
  const earlier = h("button", { class: "earlier", hidden: true, onclick: showEarlier }, "Show earlier");
  const [log, partials, ranking] = [h("div", { role: "log", "aria-label": "Messages" }), h("div"), h("div")];
  let [first, end] = [0, 0];

  async function showEarlier() {
    /** @type {{ page: Page }} */
    const { page } = await get(`sessions/${id}?before=${first}`);
    if (page.from + page.entries.length !== first) return;
    const older = h("div");
    append(older, id, page.entries);
    log.prepend(older);
    first = page.from;
    earlier.hidden = first === 0;
  }

  /** @type {(state: State, page: Page, isFresh?: boolean) => void} */
  function update(state, page, isFresh) {
    if (isFresh || page.from !== end) {
      fill(log);
      first = page.from;
    }
    append(log, id, page.entries);
    end = page.from + page.entries.length;
    earlier.hidden = first === 0;
    partials.className = state.hasIndependentSeats ? "columns" : "";
    refill(partials, state.partials, () => state.partials.map((entry) => message(id, entry, true)));
    refill(ranking, state.ranking ?? null, () => standings(state.ranking));
  }

  return { element: h("div", { class: "conversation" }, earlier, log, partials, ranking), update };
}
