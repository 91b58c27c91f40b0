// The form for a new session. Its fields are a saved table's keys.
/** @import { Child, Choices, Draft, Models, Route, SavedTable } from "./types.js" */
import { go } from "./address.js";
import { post } from "./api.js";
import { useData, useDraft } from "./data.js";
import { Button, Form, bound, check, choice, field, options } from "./forms.js";
import { Folded, Heading, alert, empty, facts, pending } from "./parts.js";
import { graph } from "./team.js";
import { h } from "./view.js";

/** Each with its name, what it does, and the personas that it starts with. */
const FORMATS = /** @type {Record<string, string[]>} */ ({
  rotation: ["Discussion", "The seats speak in turn.", "cfo", "skeptic"],
  debate: ["Debate", "The seats answer apart, and then rebut each other.", "cfo", "skeptic"],
  panel: ["Panel", "Each seat answers on its own.", "engineer", "skeptic"],
  review: ["Review", "The seats review a change in this project: what is not committed, unless you name another. With no seats, it chooses them."],
  moderated: ["Moderated meeting", "You give the floor, unless you name a moderator.", "cfo", "skeptic"],
  chat: ["Chat", "You talk with one persona.", "cfo"],
});
const TABLE = "table:";
const EXAMPLE = "Should we raise money now, or wait six months?";
const FIRST_KEYS = ["base", "rounds", "moderator", "budget"];
const UNLISTED_KEYS = ["description", "format", "agents", "topic", "focus", "context", "files", "tools", "scope", "output", "fail_on", "min_answers"];

/** @type {(props: {}) => Child} */
export function ModelList() {
  const { data } = /** @type {ReturnType<typeof useData<Models>>} */ (useData("models"));
  return [
    h("datalist", { id: "models" }, options(data?.models.map(({ seat }) => [seat]) ?? [])),
    data?.models.length === 0 && alert(data.envFile
      ? `No model can be used yet. Start Ollama, or put a key such as ${data.keyVariables.slice(0, 2).join(" or ")} in ${data.envFile} and restart roundtable.`
      : "No model can be used yet. Ask the hub's operator to add a key."),
  ];
}

/** @type {(props: { seats: string[][], setSeats: (seats: string[][]) => void, choices: Choices }) => Child} */
function Seats({ seats, setSeats, choices }) {
  /** @type {(index: number, part: number, label: string, list: string) => Child} */
  const input = (index, part, label, list) => h("input", {
    list, placeholder: part === 0 ? "Persona" : "Default model", "aria-label": `${label} of seat ${index + 1}`, value: seats[index][part], autocapitalize: "off",
    onInput: (event) => setSeats(seats.with(index, seats[index].with(part, event.currentTarget.value))),
  });
  return h("fieldset", {}, h("legend", {}, "Seats"),
    h("datalist", { id: "personas" }, options(choices.personas.map((name) => [name]))),
    seats.map((_, index) => h("div", { class: "seat" }, input(index, 0, "Persona", "personas"), input(index, 1, "Model", "models"),
      h(Button, { label: `Remove seat ${index + 1}`, act: () => setSeats(seats.toSpliced(index, 1)) }, "×"))),
    h(Button, { act: () => setSeats([...seats, ["", ""]]) }, "Add a seat"));
}

/** @type {(draft: Draft, choices: Choices, name: string, saved?: SavedTable) => Child} */
function keyField(draft, choices, name, saved) {
  const { about, input, options: values } = choices.keys[name];
  const label = `${name[0].toUpperCase()}${name.slice(1).replaceAll("_", " ")}`;
  if (input === "checkbox") return check(draft, name, about);
  if (input === "select") return choice(draft, name, label, [["", "Default"], ...values.map((value) => [value])]);
  const usual = saved?.fields[name] ?? (name === "budget" ? choices.budget : "");
  return h("label", {}, label, h("input", { type: input, step: "any", placeholder: String(usual), ...bound(draft, name) }), h("small", {}, about));
}

/** @type {(route: Route & { isFirst?: boolean }) => Child} */
export function Start({ me, isFirst }) {
  const { data: choices, error } = /** @type {ReturnType<typeof useData<Choices>>} */ (useData("choices"));
  const draft = useDraft("start", { what: "rotation" });
  if (!me.canWrite) return [h(Heading, { title: "New session" }), empty("You can only read here", "Ask the hub's operator for an editor's token.")];
  if (!choices) return pending(error);
  const saved = choices.tables.find(({ name }) => TABLE + name === draft.values.what);
  const format = saved?.format ?? (draft.values.what in FORMATS ? draft.values.what : "rotation");
  const [, about, ...personas] = saved ? ["", saved.description] : FORMATS[format];
  const ownFlags = Object.entries(saved?.fields ?? {}).filter(([, value]) => value === true).map(([name]) => [name, "true"]);
  const ownTools = [saved?.fields.tools ?? (format === "review" ? "read" : [])].flat().map((name) => [`tool ${name}`, "true"]);
  const topic = isFirst && !saved && format !== "review" ? EXAMPLE : "";
  const form = { ...draft, values: { topic, ...Object.fromEntries([...ownFlags, ...ownTools]), ...draft.values } };
  const { values } = form;
  /** @type {(name: string) => boolean} */
  const takes = (name) => choices.keys[name].formats.includes(format) || !(format in FORMATS || format === "team");
  const seatsKey = `seats ${saved ? saved.name : format}`;
  /** @type {string[][]} */
  const seats = values[seatsKey] ? JSON.parse(values[seatsKey]) : personas.map((name) => [name, ""]);
  const parameters = Object.entries(saved?.parameters ?? {}).filter(([name]) => name !== "topic");
  const ownTopic = String(saved?.fields.topic ?? "").replace(/{{ *(.*?) *}}/g, (_, name) => values[`parameter ${name}`] || saved?.parameters[name] || `(${name})`);
  const keys = Object.keys(choices.keys).filter((name) => takes(name) && !UNLISTED_KEYS.includes(name) && !(format === "review" && name === "create_tickets"));
  const scope = values.scope || String(saved?.fields.scope ?? choices.scope);

  const send = async () => {
    const typed = [...keys, "context", "scope"].filter((name) => takes(name) && draft.values[name]);
    const fields = Object.fromEntries(typed.map((name) => [name, [values[name]]]));
    const tools = choices.tools.filter((name) => values[`tool ${name}`] === "true");
    if (choices.tools.some((name) => draft.values[`tool ${name}`])) fields.tools = tools.length > 0 ? tools : ["none"];
    if (takes("agents")) fields.agents = seats.map((parts) => parts.map((part) => part.trim()).filter(Boolean).join("@"));
    if (takes("files")) fields.files = (values.files ?? "").split("\n");
    if (!saved) fields.format = [format];
    const given = parameters.map(([name]) => [name, values[`parameter ${name}`]]).filter(([, value]) => value);
    const { sessionId } = await post("sessions", { table: saved?.name, topic: values.topic, parameters: Object.fromEntries(given), fields });
    draft.clear();
    go(`session/${sessionId}`);
  };

  return [
    h(Heading, { title: isFirst ? "Start your first session" : "New session" }, isFirst && facts("Here is an example. Change what you like, and start it.")),
    choices.notices.map(alert), h(ModelList, {}),
    h(Form, { draft: form, send, verb: "Start", kind: "card narrow" },
      h("label", {}, "Format", h("select", { ...bound(form, "what"), "aria-label": "Format" }, options(Object.entries(FORMATS).map(([key, [name]]) => [key, name])),
        h("optgroup", { label: "Saved tables" }, options(choices.tables.map(({ name }) => [TABLE + name, name])))), h("small", {}, about)),
      saved?.fields.nodes && graph({ nodes: saved.fields.nodes, edges: saved.fields.edges }),
      field(form, "topic", format === "review" ? "What to look at above all" : "Topic", {
        rows: 3, required: format !== "review" && (saved?.needsTopic ?? true) && !values.ticket, placeholder: saved?.needsTopic ? "" : ownTopic,
      }),
      parameters.map(([name, usual]) => field(form, `parameter ${name}`, name, { required: usual === null, placeholder: usual })),
      takes("agents") && h(Seats, { seats, choices, setSeats: (seats) => form.set({ [seatsKey]: JSON.stringify(seats) }) }),
      !!saved?.fields.agents && seats.length === 0 && h("small", {}, `Its own seats are ${[saved.fields.agents].flat().join(", ")}.`),
      takes("files") && field(form, "files", "Files of the project, one on each line", { rows: 1, placeholder: "docs/plan.md" }),
      !!saved?.fields.files && !values.files && h("small", {}, `Its own files are ${[saved.fields.files].flat().join(", ")}.`),
      h("fieldset", {}, h("legend", {}, "Tools"), choices.tools.map((name) => check(form, `tool ${name}`, name === "read" ? "Seats may read the project" : name))),
      h("div", { class: "fields" }, FIRST_KEYS.filter(takes).map((name) => keyField(form, choices, name, saved)),
        choice({ ...form, values: { scope } }, "scope", "Who sees it", [["shared", "Everyone in the project"], ["personal", "Only me"]])),
      h(Folded, { label: "More", draw: () => [
        takes("context") && field(form, "context", "Background for every seat", { rows: 2 }),
        h("div", { class: "fields" }, keys.filter((name) => !FIRST_KEYS.includes(name)).map((name) => keyField(form, choices, name, saved))),
      ] }),
      alert(scope === "personal" && (!!values.ticket || values.create_tickets === "true") && "It is personal, but its summary will go to the board, which everyone sees.")),
  ];
}
