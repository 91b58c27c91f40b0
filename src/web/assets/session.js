/** @import { Child, Route, Snapshot, State } from "./types.js" */
import { get, post } from "./api.js";
import { dialog, fill, h, refill, select, toast } from "./dom.js";
import { conversation } from "./entries.js";
import { sessionHeading, table } from "./table.js";

/** @type {(state: State, action: string, rest?: object) => Promise<void>} */
async function act({ sessionId }, action, rest = {}) {
  const { notices } = await post(`sessions/${sessionId}`, { action, ...rest });
  if (notices.length > 0) toast(notices.join(" "));
}

/** @type {(state: State) => Promise<void>} */
async function resume(state) {
  if (state.status === "completed") return act(state, "continue", { rounds: 1 });
  if (!state.isOverBudget) return act(state, "continue");
  const amount = h("input", { type: "number", name: "usd", min: 0, step: "any", required: true });
  const form = await dialog("Raise the budget", h("label", {}, `It was ${state.budget}. New budget in dollars, or 0 for none`, amount), "Continue");
  if (form) await act(state, "continue", { budget_usd: Number(form.get("usd")) });
}

/** @type {(state: State) => Promise<void>} */
async function end(state) {
  const box = h("input", { type: "checkbox", name: "summary", checked: state.owesSummary });
  const form = await dialog("End this session?", [
    h("p", {}, "It takes no more turns. Its transcript stays, and it can still be forked."),
    h("label", { class: "check" }, box, "Write a summary, for one more model call"),
  ], "End session");
  if (form) await act(state, "end", { summary: form.has("summary") });
}

/**
 * A button outlives the state that it was drawn for, so a click asks for the latest.
 * @type {(latest: () => State) => Child}
 */
function controls(latest) {
  const state = latest();
  const { status, busy, isGroup } = state;
  const canGoOn = !busy && (isGroup ? status !== "completed" || !!state.maxRounds : !!state.interrupted);
  /** @type {[string, boolean, () => Promise<void>][]} */
  const buttons = [
    [status === "completed" && state.maxRounds ? "One more round" : "Continue", canGoOn, () => resume(latest())],
    ["Pause", isGroup && ["running", "waiting"].includes(status), () => act(state, "pause")],
    ["Stop", busy, () => act(state, "stop")],
    ["End", !busy, () => end(latest())],
  ];
  return buttons.map(([label, isOn, onclick]) => h("button", { disabled: !isOn, onclick }, label));
}

/** The box in which the visitor nudges, speaks or answers. What is typed survives every update. */
function composer() {
  const [text, options] = [h("textarea", { rows: 1, required: true }), h("div", { class: "buttons" })];
  const element = h("form", { class: "composer card" }, text, options);
  let next = "";
  let send = async () => {};
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (text.readOnly) return;
    text.readOnly = true;
    await send().finally(() => (text.readOnly = false));
    text.value = "";
  });
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) element.requestSubmit();
  });

  /** @type {(state: State) => void} */
  function update(state) {
    const [action, label, hint] =
      state.hasFloor ? ["speak", "Speak", "You have the floor"]
      : state.isGroup ? ["nudge", "Nudge", "Tell every seat something"]
      : ["say", "Send", "Your message"];
    const names = state.seats.filter((seat) => !seat.left && !seat.speaking).map(({ name }) => [name, `Ask ${name}`]);
    const steers = [["", "Hand on the floor"], ...names, ["all", "Ask everyone"], ["end", "End the meeting"], ["leave", "Leave"]];
    element.classList.toggle("yours", !!state.hasFloor);
    text.placeholder = text.ariaLabel = hint;
    refill(options, [action, state.hasFloor && names], () => {
      next = "";
      return [state.hasFloor && select("Who is next", steers, next, (value) => (next = value)), h("button", { class: "primary" }, label)];
    });
    send = () => act(state, action, { message: text.value, next: next || undefined });
  }

  return { element, update };
}

/** @type {(route: Route) => Promise<void>} */
export async function session({ main, me, path, signal }) {
  /** @type {Snapshot} */
  const first = await get(`sessions/${path[0]}`, signal);
  const id = first.state.sessionId;
  const [head, seats, buttons, alert] = [h("div"), h("div"), h("div", { class: "controls" }), h("p", { class: "alert", role: "alert" })];
  const [messages, box] = [conversation(id), composer()];
  fill(main, head, h("div", { class: `split ${first.state.kind}` },
    h("section", { class: "card rail", "aria-label": "The table" }, seats, buttons),
    h("div", {}, messages.element, alert, box.element)));

  let latest = first.state;
  /** @type {(snapshot: Snapshot) => void} */
  const show = ({ state, page, isFresh }) => {
    latest = state;
    const isAtEnd = scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 160;
    const fitted = document.body.scrollHeight <= innerHeight && state.busy;
    const isOpen = me.canWrite && state.status !== "ended";
    const standing = [state.status, state.busy, state.interrupted, state.waitingFor, state.budget, state.lastError, state.maxRounds, state.pauseReason];
    refill(head, standing, () => sessionHeading(state, "Live"));
    refill(seats, [state.seats, state.turns, state.round, state.turnsLeft, state.cost], () => table(state));
    refill(buttons, standing, () => isOpen && controls(() => latest));
    fill(alert, state.damaged ?? state.pauseReason ?? state.lastError);
    messages.update(state, page, isFresh);
    box.element.hidden = !isOpen || (state.takesQuestions && state.status === "completed");
    box.update(state);
    if (isAtEnd || fitted) scrollTo(0, document.body.scrollHeight);
  };
  show({ ...first, isFresh: true });
  if (first.state.busy || first.state.status === "waiting") scrollTo(0, document.body.scrollHeight);

  /** @type {EventSource | undefined} */
  let source;
  // A browser has only six connections to a server, so a tab in the background gives its own up.
  const follow = () => {
    source?.close();
    if (signal.aborted || document.hidden) return;
    source = new EventSource(`/api/sessions/${id}/stream`);
    source.onmessage = (event) => show(JSON.parse(event.data));
    source.onerror = () => {
      fill(alert, "The connection was lost. Trying again…");
      // The browser reconnects by itself unless it was refused, as by a proxy during a restart.
      if (source?.readyState === EventSource.CLOSED) setTimeout(() => get("me").finally(follow), 3000);
    };
  };
  signal.addEventListener("abort", follow);
  document.addEventListener("visibilitychange", follow, { signal });
  follow();
}
