// A session's heading, and its seats round their table.
/** @import { Child, Seat, State } from "./types.js" */
import { useData } from "./data.js";
import { kindOf, standing } from "./history.js";
import { Folded, Heading, alert, avatar, colour, facts, figure, originLink, time } from "./parts.js";
import { graph } from "./team.js";
import { h } from "./view.js";

/** More than this do not fit round the table, and sit in rows. */
const MOST_ROUND = 7;
const TITLE_CHARS = 160;

/** @type {(seat: Seat, index: number, all: Seat[]) => Child} */
function chair({ name, persona, label, model, speaking, left }, index, all) {
  const face = [avatar(name, index), h("span", { class: "name" }, name), h("span", { class: "unseen" }, speaking ? "has the floor" : left && "has left")];
  const style = { "--angle": `${index / all.length - (all.length === 2 ? 0.25 : 0)}turn` };
  return h("li", { class: `${colour(index)} ${speaking ? "speaking" : ""} ${left ? "left" : ""}`, title: [label, model].filter(Boolean).join(", "), style },
    persona ? h("a", { href: `#/personas/${encodeURIComponent(persona)}` }, face) : h("div", {}, face));
}

/** @type {(state: State) => Child} */
export const table = (state) => [
  state.team ? graph(state.team) : h("ul", { class: `table ${state.seats.length <= MOST_ROUND ? "round" : ""}`, "aria-label": "Participants" }, state.seats.map(chair)),
  state.seats.some(({ label }) => label) && h("p", { class: "note" }, state.seats.map(({ name, label }) => `${label} is ${name}.`).join(" ")),
  h("dl", { class: "figures" },
    state.maxRounds ? figure("Round", `${state.round}/${state.maxRounds}`) : figure("Turns", state.turns),
    figure("Turns left", state.turnsLeft),
    figure("Cost", state.cost)),
];

/** @type {(props: { id: string }) => Child} */
function Brief({ id }) {
  /** @type {ReturnType<typeof useData<{ topic: string, context: string, files: { path: string, text: string }[] }>>} */
  const { data, error } = useData(`sessions/${id}/brief`);
  /** @type {(title: string, text: string) => Child} */
  const part = (title, text) => text && [h("h2", { class: "section" }, title), h("p", { class: "plain", dir: "auto" }, text)];
  return !data ? alert(error?.message) : h("div", { class: "card brief" }, part("Topic", data.topic), part("Context", data.context),
    data.files.map(({ path, text }) => h(Folded, { label: path, draw: () => h("pre", { tabindex: 0 }, text) })));
}

/** @type {(state: State, current: string) => Child} */
export function sessionHeading(state, current) {
  const { sessionId: id, parent } = state;
  const title = [...(state.title ?? state.topic)];
  const tabs = [["Live", `#/session/${id}`], ["Replay", `#/replay/${id}`], ...(parent ? [["Beside its parent", `#/compare/${parent}/${id}`]] : [])];
  return h(Heading, { title: title.slice(0, TITLE_CHARS).join("") + (title.length > TITLE_CHARS ? "…" : "") },
    facts(standing(state), kindOf(state), time(state.startedAt), state.budget && `budget ${state.budget}`, state.scope === "personal" && "personal", originLink(state.origin)),
    h(Folded, { label: "Topic, context and files", draw: () => h(Brief, { id }) }),
    h("div", { class: "tabs" },
      tabs.map(([label, href]) => h("a", { href, "aria-current": label === current && "page" }, label)),
      h("a", { href: `/api/sessions/${id}/export` }, "Export")));
}
