// The box in which the visitor nudges, speaks, asks or answers.
/** @import { Child, State } from "./types.js" */
import { reworded } from "./api.js";
import { act, boardWarning } from "./controls.js";
import { useDraft } from "./data.js";
import { Button, Dialog, Form, bound, choice, options } from "./forms.js";
import { time } from "./parts.js";
import { flagsOf } from "./team.js";
import { h, useState } from "./view.js";

/** @type {(state: State) => [action: string, verb: string, hint: string, whyNot?: string | false]} */
function purpose({ floor, team, status, busy, isGroup, takesQuestions, kind }) {
  if (status === "ended") return ["", "Send", "Your unsent text", "The session has ended. Your text is kept here, for you to copy."];
  if (floor && team) return ["step", "Hand in", team.state === "waiting" ? `Your result for the step ${team.step}` : "Your answer"];
  if (floor) return ["speak", "Speak", floor.closes ? "The closing summary" : "You have the floor"];
  if (!isGroup) return ["say", "Send", "Your message", busy && "The last message is still being answered."];
  if (status !== "completed") return ["nudge", "Nudge", "Tell every seat something"];
  if (takesQuestions && kind === "panel") return ["ask", "Ask", "A follow-up question"];
  return ["", "Nudge", "Tell every seat something", "It is complete, so no seat would hear this. Add a round first, or fork it under Replay."];
}

/** @type {(props: { state: State }) => Child} */
export function Composer({ state }) {
  const { floor, team, seats, pending, busy } = state;
  const [draft, [isClosing, setClosing]] = [useDraft(`say ${state.sessionId}`), useState(false)];
  const { text = "", next = "" } = draft.values;
  const [action, verb, hint, whyNot] = purpose(state);
  if (!action && !text && (state.status === "ended" || !state.maxRounds)) return null;

  const isModerator = floor?.seat === 0;
  const flags = floor && team ? flagsOf(team) : [];
  const others = seats.filter(({ left }, index) => !left && index !== floor?.seat).map(({ name }) => [name, `Ask ${name}`]);
  const steers = [["", "Hand on the floor"], ...others, ["all", "Ask everyone"], ...(isModerator ? [["end", "End the meeting"]] : []), ["leave", "Leave"]];
  const say = async () => {
    const chosen = flags.filter(([name]) => draft.values[`flag ${name}`]).map(([name]) => [name, JSON.parse(draft.values[`flag ${name}`])]);
    await act(state, action, { message: text, next: (floor?.closes ? "end" : next) || undefined, flags: Object.fromEntries(chosen) });
    draft.clear();
  };
  const isLeaving = action === "speak" && isModerator && !floor.closes && ["end", "leave"].includes(next);
  const send = () => (isLeaving ? setClosing(true) : say());
  const closing = () => (draft.values.writer === "model" || !text.trim() ? act(state, "end", { summary: true }).then(draft.clear) : say());
  const isReplacing = action === "say" && !!pending && !busy && !!text && !text.includes(pending);
  const hasLostFloor = !floor && action === "nudge" && !!text && draft.values.isSpeech === "true";
  const typing = bound({ ...draft, set: (changes) => draft.set({ ...changes, isSpeech: String(!!floor || hasLostFloor) }) }, "text");
  return [
    floor && team && h("p", { class: "facts plain" }, team.state === "waiting" ? team.nodes.find(({ id }) => id === team.step)?.prompt : reworded(floor.reason ?? "")),
    isReplacing && h("p", { class: "facts", role: "status" }, "Your last message has no answer, and this one would replace it. ",
      h(Button, { act: () => draft.set({ text: `${pending}\n\n${text}` }) }, "Keep both")),
    floor?.until && h("p", { class: "facts" }, "The floor passes on at ", time(floor.until)),
    hasLostFloor && h("p", { class: "facts", role: "status" }, "You no longer have the floor. Your text is kept for your next turn, or you can send it as a nudge."),
    (action === "step" || (action === "speak" && floor?.closes)) && boardWarning(state),
    h(Form, {
      draft, send, verb, whyNot, kind: `composer ${floor ? "yours" : ""}`,
      beside: [
        action === "speak" && !floor?.closes && h("select", { "aria-label": "Who is next", ...bound(draft, "next") }, options(steers)),
        action === "say" && pending && !busy && !text && h(Button, { act: () => act(state, "say", { message: pending }) }, "Send again"),
        flags.map(([name, values]) => h("select", { "aria-label": name, ...bound(draft, `flag ${name}`) },
          options([["", `${name}: not set`], ...values.map((value) => [JSON.stringify(value), `${name}: ${value}`])]))),
      ],
    }, h("textarea", { rows: 1, required: !isLeaving, dir: "auto", placeholder: hint, "aria-label": hint, ...typing })),
    isClosing && h(Dialog, { title: "Close the meeting?", close: () => setClosing(false), send: closing, verb: "Close the meeting" },
      text.trim() ? [
        h("p", {}, "A moderator's last words are the meeting's summary. Yours are:"), h("blockquote", { class: "plain" }, text),
        choice(draft, "writer", "The summary", [["", "is my text"], ["model", "is written by a model, and my text is dropped"]]),
      ] : h("p", {}, "You have written no summary, so a model will, for one more call."), boardWarning(state)),
  ];
}
