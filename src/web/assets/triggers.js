/** @import { Child, Me, Route, Trigger } from "./types.js" */
import { post, reworded } from "./api.js";
import { POLL_MS, useData } from "./data.js";
import { Button } from "./forms.js";
import { Heading, alert, badge, empty, facts, pending, sessionLink, sheet, time } from "./parts.js";
import { h } from "./view.js";

const TONES = /** @type {Record<string, string>} */ ({ armed: "good", running: "live", failed: "bad", paused: "warn", unapproved: "warn", waiting: "warn" });
const UNAPPROVED = "It does nothing until a person at the server's machine approves it, with `roundtable allow`.";

/** @type {(me: Me, trigger: Trigger) => Child} */
function card(me, { name, table, when, state, pause_reason, fires_today, max_per_day, next, fires }) {
  /** @type {(action: string) => () => Promise<void>} */
  const act = (action) => () => post(`triggers/${encodeURIComponent(name)}`, { action });
  const isPaused = state === "paused";
  return h("section", { class: "trigger", key: name, "aria-label": name },
    h("div", { class: "spread" }, h("h2", {}, name, " ", badge(state, TONES[state])), me.canWrite && h("div", { class: "controls" },
      h(Button, { act: act("run"), whyNot: state === "unapproved" ? UNAPPROVED : isPaused && "It is paused. Resume it first." }, "Run now"),
      h(Button, {
        act: act(isPaused ? "resume" : "pause"),
        whyNot: isPaused ? !me.isOperator && "Only the owner can resume it, at the server's machine." : state !== "armed" ? `It is ${state}.` : !me.canManage && "That needs a manager.",
      }, isPaused ? "Resume" : "Pause"))),
    facts(`Starts ${table} ${when}`, `${fires_today} of ${max_per_day} fires today`),
    alert(state === "unapproved" ? UNAPPROVED : pause_reason?.replace(/ Once that is mended.*/, "")),
    next.length > 0 && facts("Next:", ...next.map(time)),
    fires.length > 0 && sheet(`The last fires of ${name}`, ["When", "Outcome", "Result"], fires.map(({ at, outcome, session_id, reason, missed }) =>
      [time(at), badge(outcome, TONES[outcome]), [missed && `${missed} missed before it. `, reworded(reason ?? ""), " ", session_id && sessionLink(session_id)]])));
}

/** @type {(route: Route) => Child} */
export function Triggers({ me }) {
  const { data, error } = /** @type {ReturnType<typeof useData<{ triggers: Trigger[], notices: string[] }>>} */ (useData("triggers", POLL_MS));
  if (!data) return pending(error);
  return h("div", { class: "narrow" }, h(Heading, { title: "Triggers" }), data.notices.map(alert),
    data.triggers.length === 0
      ? empty("No triggers yet", ["One starts a saved table on a schedule or an event. Save it at this machine, with ", h("code", {}, "roundtable trigger save"), "."])
      : data.triggers.map((trigger) => card(me, trigger)));
}
