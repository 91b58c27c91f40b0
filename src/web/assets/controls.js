// What steers a session, but for what is said in it.
/** @import { Child, State } from "./types.js" */
import { post } from "./api.js";
import { useDraft } from "./data.js";
import { Button, Dialog, Opener, check, choice, field } from "./forms.js";
import { alert } from "./parts.js";
import { ModelList } from "./start.js";
import { h } from "./view.js";

/** @typedef {{ state: State, close: () => void }} Asking */

/** @type {(state: State, action: string, rest?: object) => Promise<void>} */
export const act = ({ sessionId }, action, rest = {}) => post(`sessions/${sessionId}`, { action, ...rest });

/** @type {(state: State) => Child} */
export const boardWarning = ({ scope, feedsBoard }) =>
  alert(scope === "personal" && feedsBoard && "This session is personal, but its summary will go to the board, which everyone sees.");

/** @type {(state: State) => string | false} */
const whyBusy = ({ busy }) => busy && "It is running. Stop it first, or wait for its turn to end.";

/** @type {(props: Asking) => Child} */
function RaiseBudget({ state, close }) {
  const draft = useDraft(`budget ${state.sessionId}`);
  const send = () => act(state, "continue", { budget_usd: Number(draft.values.usd) });
  return h(Dialog, { title: "Raise the budget", close, draft, send, verb: "Set and continue", whyNot: whyBusy(state) },
    h("p", {}, `It has cost ${state.cost} of ${state.budget ?? "no limit"}.`),
    field(draft, "usd", "New budget in dollars, or 0 for none", { type: "number", min: 0, step: "any", required: true }));
}

/** @type {(props: Asking) => Child} */
function MoveSeat({ state, close }) {
  const seats = state.seats.filter(({ persona }) => persona);
  const draft = useDraft(`move ${state.sessionId}`, { seat: state.unanswered[0] ?? seats[0].name, message: state.pending ?? "" });
  const { seat, model, message } = draft.values;
  const send = () => act(state, state.isGroup ? "continue" : "say", { message, retry: true, seats: [`${seat}=${model.trim()}`] });
  return h(Dialog, { title: "Move a seat", close, draft, send, verb: state.isGroup ? "Move and continue" : "Move and send", whyNot: whyBusy(state) },
    choice(draft, "seat", "Seat", seats.map(({ name, model }) => [name, `${name}, now on ${model}`])),
    field(draft, "model", "To the model", { list: "models", required: true, autocapitalize: "off" }), h(ModelList, {}),
    !state.isGroup && field(draft, "message", "Your next message", { rows: 2, required: true }));
}

/** @type {(props: Asking) => Child} */
function End({ state, close }) {
  const draft = useDraft(`end ${state.sessionId}`, { summary: String(state.owesSummary), outcome: "cancelled" });
  const summary = draft.values.summary === "true";
  const send = () => (state.team ? act(state, "conclude", { outcome: draft.values.outcome }) : act(state, "end", { summary }));
  return h(Dialog, { title: "End this session?", close, draft, send, verb: "End session", whyNot: !state.team && whyBusy(state) },
    h("p", {}, "It takes no more turns. Its transcript stays, and it can still be forked."),
    state.team ? choice(draft, "outcome", "The work", [["cancelled", "is given up"], ["finished", "is accepted as it is"]])
      : state.kind !== "review" && check(draft, "summary", "Write a summary, for one more model call"),
    (summary || !!state.team) && boardWarning(state));
}

/** @type {(state: State) => [label: string, whyNot: string | false, rest?: object]} */
function continuing({ busy, status, floor, waitingFor, isGroup, interrupted, canRetry, maxRounds, takesQuestions }) {
  if (busy) return ["Continue", "It is running."];
  if (interrupted) return ["Continue", false];
  if (status === "waiting") return ["Continue", floor ? "It waits for you. Write below." : `It waits for ${waitingFor}.`];
  if (!isGroup) return ["Continue", "A chat goes on when you send a message."];
  if (status !== "completed") return ["Continue", false];
  if (canRetry) return ["Retry", false, { retry: true }];
  if (maxRounds) return ["One more round", false, { rounds: 1 }];
  return ["Continue", `It is complete.${takesQuestions ? " You can ask a follow-up." : ""}`];
}

/** @type {(props: { state: State }) => Child} */
export function Controls({ state }) {
  const [label, whyNot, rest] = continuing(state);
  const isOver = !!state.team && state.status === "completed";
  return h("div", { class: "controls" },
    state.isOverBudget && !whyNot
      ? h(Opener, { label, draw: (close) => h(RaiseBudget, { state, close }) })
      : h(Button, { whyNot, act: () => act(state, "continue", rest) }, label),
    state.isGroup && h(Button, { whyNot: !["running", "waiting"].includes(state.status) && `It is ${state.status}.`, act: () => act(state, "pause") }, "Pause"),
    h(Button, { whyNot: !state.busy && "No turn is being taken.", act: () => act(state, "stop") }, "Stop"),
    h(Opener, { label: "End", whyNot: isOver ? "Its run is over." : !state.team && whyBusy(state), draw: (close) => h(End, { state, close }) }));
}

/** @type {(props: { state: State }) => Child} */
export const SeatControls = ({ state }) => h("div", { class: "controls" },
  state.seats.some(({ persona }) => persona) && h(Opener, { label: "Move a seat", whyNot: whyBusy(state), draw: (close) => h(MoveSeat, { state, close }) }),
  state.isGroup && h(Opener, { label: "Budget", whyNot: whyBusy(state), draw: (close) => h(RaiseBudget, { state, close }) }));
