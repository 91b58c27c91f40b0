/** @import { Persona, Route } from "./types.js" */
import { get } from "./api.js";
import { avatar, empty, fill, h, heading, prose } from "./dom.js";
import { sessionList } from "./history.js";

/** @type {(route: Route, name: string) => Promise<void>} */
async function one({ main, signal }, name) {
  /** @type {Persona} */
  const persona = await get(`personas/${encodeURIComponent(name)}`, signal).catch(() => ({ name, source: "Not among the personas that you can seat" }));
  const meetings = await sessionList(new URLSearchParams({ agent: name }), signal, () =>
    empty("No meetings yet", "Ask for its opinion:", `roundtable chat ${name} "What do you make of this?"`));
  fill(main,
    heading(name, h("p", { class: "facts" }, persona.description && h("span", {}, persona.description), h("code", {}, persona.source))),
    persona.html && h("div", { class: "card" }, prose(persona.html)),
    h("h2", { class: "section" }, "Meetings"), meetings.element);
}

/** @type {(route: Route) => Promise<void>} */
export async function personas(route) {
  if (route.path[0]) return one(route, decodeURIComponent(route.path[0]));
  /** @type {Persona[]} */
  const all = await get("personas", route.signal);
  fill(route.main,
    heading("Personas", h("p", { class: "facts" }, "Each is a Markdown file. Add yours to .claude/agents.")),
    h("ul", { class: "grid" }, all.map(({ name, description, source }, index) =>
      h("li", { class: "card row" }, avatar(name, index), h("div", {},
        h("a", { class: "title", href: `#/personas/${encodeURIComponent(name)}` }, name),
        h("p", { class: "facts" }, source), h("p", { class: "excerpt" }, description))))));
}
