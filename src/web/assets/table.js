/** @import { Child, Seat, State } from "./types.js" */
import { avatar, colour, h, heading, originLink, time } from "./dom.js";
import { badge } from "./history.js";

/** More than this do not fit round the table, and sit in rows. */
const MOST_ROUND = 7;

/** @type {(seat: Seat, index: number, all: Seat[]) => HTMLElement} */
function chair({ name, persona, model, speaking, left }, index, all) {
  const face = [avatar(name, index), h("span", { class: "name" }, name), h("span", { class: "unseen" }, speaking ? "has the floor" : left && "has left")];
  const element = h("li", { class: `${colour(index)} ${speaking ? "speaking" : ""} ${left ? "left" : ""}`, title: model },
    persona ? h("a", { href: `#/personas/${encodeURIComponent(persona)}` }, face) : h("div", {}, face));
  element.style.setProperty("--angle", `${index / all.length - (all.length === 2 ? 0.25 : 0)}turn`);
  return element;
}

/** @type {(label: string, value: string | number | undefined | false) => Child} */
export const figure = (label, value) =>
  value !== undefined && value !== false && h("div", {}, h("dt", {}, label), h("dd", {}, String(value)));

/** @type {(state: State) => Child} */
export const table = (state) => [
  h("ul", { class: `table ${state.seats.length <= MOST_ROUND ? "round" : ""}`, "aria-label": "Participants" }, state.seats.map(chair)),
  h("dl", { class: "figures" },
    state.maxRounds ? figure("Round", `${state.round}/${state.maxRounds}`) : figure("Turns", state.turns),
    figure("Turns left", state.turnsLeft),
    figure("Cost", state.cost)),
];

/** @type {(state: State, current: string) => HTMLElement} */
export function sessionHeading(state, current) {
  const { sessionId: id, parent } = state;
  const tabs = [["Live", `#/session/${id}`], ["Replay", `#/replay/${id}`], ...(parent ? [["Beside its parent", `#/compare/${parent}/${id}`]] : [])];
  return heading(state.title ?? state.topic,
    h("p", { class: "facts" }, badge(state), h("span", {}, state.noun), time(state.startedAt),
      state.budget && h("span", {}, `budget ${state.budget}`), state.scope === "personal" && h("span", {}, "personal"), originLink(state.origin)),
    h("div", { class: "tabs" },
      tabs.map(([label, href]) => h("a", { href, "aria-current": label === current && "page" }, label)),
      h("a", { href: `/api/sessions/${id}/export` }, "Export")));
}
