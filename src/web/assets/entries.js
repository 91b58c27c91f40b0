// A session's timeline.
/** @import { Child, Entry, Page, State } from "./types.js" */
import { reworded } from "./api.js";
import { useData } from "./data.js";
import { Button, Dialog, Opener } from "./forms.js";
import { Prose, alert, avatar, colour, facts, time } from "./parts.js";
import { h } from "./view.js";

/** @type {(props: { id: string, entry: Entry, close: () => void }) => Child} */
function Prompt({ id, entry, close }) {
  /** @type {ReturnType<typeof useData<{ role: string, content: string, toolCalls?: { name: string, arguments: string }[] }[]>>} */
  const { data = [], error } = useData(`sessions/${id}/prompts/${entry.seq}`);
  const parts = data.map(({ role, content, toolCalls = [] }) =>
    [h("h3", {}, role), h("pre", {}, [content, ...toolCalls.map((call) => `${call.name} ${call.arguments}`)].join("\n").trim())]);
  return h(Dialog, { title: `What ${entry.speaker} was sent`, close }, alert(error?.message), h("div", { class: "sent", tabindex: 0, role: "region", "aria-label": "Messages" }, parts));
}

/** @type {(id: string, entry: Entry, isPartial?: boolean) => Child} */
function message(id, entry, isPartial = false) {
  const { speaker = "", seat, model, at, html, notes = [], steps = [], files = [], bill } = entry;
  const kind = isPartial ? "partial" : entry.isSummary ? "summary" : "";
  return h("article", { class: `message ${colour(seat)} ${kind}` },
    h("header", {}, avatar(speaker, seat), h("b", {}, speaker), h("small", {}, model), at && time(at)),
    steps.length > 0 && h("ol", { class: "steps", "aria-label": "What it looked at" }, steps.map((step) => h("li", {}, step))),
    (html || isPartial) && h(Prose, { html: html || "<p></p>" }),
    entry.isCut && h("p", { class: "aside-note" }, "This is only its start. ", h("a", { href: `/api/sessions/${id}/export` }, "The export has all of it.")),
    files.length > 0 && facts(...files.map((path) => h("code", {}, path))),
    notes.map((note) => h("p", { class: "aside-note" }, reworded(note))),
    (bill || entry.hasPrompt) && h("footer", {}, h("span", {}, bill),
      entry.hasPrompt && h(Opener, { label: "What it was sent", kind: "link", draw: (close) => h(Prompt, { id, entry, close }) })));
}

/**
 * Consecutive answers of a panel go side by side.
 * @type {(id: string, page: Page) => Child}
 */
function entries(id, { from, entries }) {
  const groups = /** @type {{ key: number, own: Entry[] }[]} */ ([]);
  for (const [index, entry] of entries.entries()) {
    const last = groups.at(-1)?.own;
    if (entry.isStep && !entry.section) continue;
    if (entry.isColumn && !entry.section && last?.[0].isColumn) last.push(entry);
    else groups.push({ key: from + index, own: [entry] });
  }
  return groups.map(({ key, own, own: [first] }) => h("div", { key },
    first.section && h("h2", { class: "section" }, first.section),
    first.isColumn ? h("div", { class: "columns" }, own.map((entry) => message(id, entry)))
    : first.speaker ? message(id, first)
    : !first.isStep && h("div", { class: "note" }, reworded(first.notes?.join(" ") ?? ""), first.diff && h("pre", { tabindex: 0 }, first.diff))));
}

/** @type {(id: string, state: State, page: Page, showEarlier: () => unknown) => Child} */
export const conversation = (id, { partials, ranking, pending, hasIndependentSeats }, page, showEarlier) =>
  h("div", { class: "conversation" },
    page.from > 0 && h(Button, { kind: "earlier", act: showEarlier }, "Show earlier"),
    h("div", { role: "log", "aria-label": "Messages" }, entries(id, page)),
    pending && h("article", { class: "message neutral" }, h("header", {}, h("b", {}, "Not answered yet")), h("p", { class: "plain", dir: "auto" }, pending)),
    h("div", { class: hasIndependentSeats ? "columns" : "" }, partials.map((entry) => message(id, entry, true))),
    ranking && h("section", { class: "card ranking" },
      h("h2", {}, "Standings"),
      h("ol", {}, ranking.standings.map(({ agent, mean_place }) => h("li", {}, h("b", {}, agent), ` mean place ${mean_place}`))),
      facts(ranking.note)));
