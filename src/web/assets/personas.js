/** @import { Child, Persona, Route } from "./types.js" */
import { go, here } from "./address.js";
import { Refusal, get, post } from "./api.js";
import { POLL_MS, useData, useDraft } from "./data.js";
import { Button, Form, field, search } from "./forms.js";
import { sessionList, useSessions } from "./history.js";
import { Heading, Prose, alert, avatar, empty, facts, pending } from "./parts.js";
import { h, useState } from "./view.js";

const TEMPLATE = "---\ndescription: \n---\n\nYou are ";

/** @type {(name: string) => string} */
const pathOf = (name) => `personas/${encodeURIComponent(name)}`;

/** @type {(diff: string) => Child} */
const changes = (diff) => h("pre", { class: "diff", tabindex: 0, role: "region", "aria-label": "The changes" },
  diff.trimEnd().split("\n").map((line) => h("div", { class: { "+": "added", "-": "removed" }[line[0]] }, line)));

/**
 * Nothing is saved before its diff has been shown, and never over a text that the editor has not seen.
 * @type {(props: { persona?: Persona }) => Child}
 */
function Editor({ persona }) {
  const draft = useDraft(`persona ${persona?.name}`, { name: persona?.name ?? "", content: persona?.content ?? TEMPLATE, version: persona?.version ?? "" });
  const { name, content, version } = draft.values;
  const [checked, setChecked] = useState({ content: "", name: "", diff: "", source: "" });
  const isChecked = checked.content === content && checked.name === name;
  const isBehind = !!persona && persona.version !== version;
  /** @type {(version: string) => Promise<void>} */
  const compare = async (version) => setChecked({ ...(await post(pathOf(name), { content, version, dryRun: true })), name, content });
  const rebase = async () => {
    const { version } = await get(pathOf(name));
    await compare(version);
    draft.set({ version });
  };
  const save = async () => {
    const saved = await post(pathOf(name), { content, version });
    draft.clear();
    go(pathOf(saved.name));
  };
  return h(Form, {
    draft, kind: "card", verb: isChecked ? "Save" : "Show the changes", send: isChecked ? save : () => compare(version),
    beside: [h(Button, { act: () => [draft.clear(), go(persona ? pathOf(name) : "personas")] }, "Discard"), isBehind && h(Button, { act: rebase }, "Compare with the newer text")],
  },
  !persona && field(draft, "name", "Name", { required: true, autocapitalize: "off" }),
  // The first keystroke fixes which version the text is written over.
  field({ ...draft, set: (more) => draft.set({ ...more, version }) }, "content", "Its file", { rows: 16, required: true, class: "code" }),
  alert(isBehind && "Someone has changed this persona since you began. Your text is kept."),
  isChecked && (checked.diff ? [facts(checked.source), changes(checked.diff)] : facts("Nothing has changed.")));
}

/** @type {(route: Route) => Child} */
function One({ me, path, query }) {
  const name = path.join("/");
  const { data: persona, error } = /** @type {ReturnType<typeof useData<Persona>>} */ (useData(pathOf(name), POLL_MS));
  // One that is gone is still known by its seats' names.
  const isGone = error instanceof Refusal && error.status > 0;
  const { data: found } = useSessions(new URLSearchParams({ [isGone ? "agent" : "persona"]: name, from: query.get("from") ?? "0" }));
  if (!persona && !isGone) return pending(error);
  if (persona && query.has("edit")) return [h(Heading, { title: `Edit ${name}` }), h(Editor, { persona })];
  return [
    h(Heading, { title: name, action: me.canManage && persona && h("a", { class: "button", href: here({ edit: "text" }) }, "Edit") },
      facts(persona?.description, persona && h("code", {}, persona.source))),
    isGone ? alert(error.message) : persona && h("div", { class: "card" }, h(Prose, { html: persona.html })),
    h("h2", { class: "section" }, "Its sessions"),
    found && (found.total > 0 ? sessionList(found, query) : empty("None yet", me.canWrite && h("a", { href: "#/start" }, "Start one"))),
  ];
}

/** @type {(route: Route) => Child} */
function All({ me, query }) {
  const { data, error } = /** @type {ReturnType<typeof useData<Persona[]>>} */ (useData("personas", POLL_MS));
  const { data: problems = [] } = /** @type {ReturnType<typeof useData<string[]>>} */ (useData("problems", 2 * POLL_MS));
  if (query.has("new")) return [h(Heading, { title: "New persona" }), h(Editor, {})];
  if (!data) return pending(error);
  const wanted = (query.get("query") ?? "").trim().toLowerCase();
  const found = data.filter(({ name, description }) => `${name} ${description ?? ""}`.toLowerCase().includes(wanted));
  return [
    h(Heading, { title: "Personas", action: me.canManage && h("a", { class: "button primary", href: here({ new: "persona" }) }, "New persona") }, facts("Each is a Markdown file in .claude/agents.")),
    problems.map(alert),
    h("div", { class: "filters", role: "search" }, search(query, "query", "Search names and descriptions")),
    found.length === 0 && empty("No persona matches", "Try another word."),
    h("ul", { class: "grid" }, found.map((persona) => h("li", { class: "card row", key: persona.name }, avatar(persona.name, data.indexOf(persona)), h("div", {},
      h("a", { class: "title", href: `#/${pathOf(persona.name)}` }, persona.name), facts(persona.source), h("p", { class: "excerpt" }, persona.description))))),
  ];
}

/** @type {(route: Route) => Child} */
export const Personas = (route) => h(route.path[0] ? One : All, route);
