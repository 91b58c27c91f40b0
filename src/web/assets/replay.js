/** @import { Route, Snapshot } from "./types.js" */
import { get, post } from "./api.js";
import { dialog, fill, h, time } from "./dom.js";
import { conversation } from "./entries.js";
import { sessionHeading, table } from "./table.js";

/** @type {(id: string, at: number) => Promise<void>} */
async function fork(id, at) {
  const form = await dialog(`Fork after event ${at}`, [
    h("p", {}, "The fork is a copy up to here. It costs nothing until you continue it."),
    h("label", {}, "A nudge for every seat (optional)", h("textarea", { name: "nudge", rows: 2 })),
    h("label", {}, "Seats to move (optional)", h("input", { name: "seats", placeholder: "cfo=ollama:qwen3:14b" })),
  ], "Fork");
  if (!form) return;
  const seats = String(form.get("seats")).split(",").filter((seat) => seat.trim());
  const { sessionId } = await post(`sessions/${id}/fork`, { at, seats, nudge: String(form.get("nudge")).trim() || undefined });
  location.hash = `#/session/${sessionId}`;
}

/** @type {(route: Route) => Promise<void>} */
export async function replay({ main, me, path, signal }) {
  /** @type {Snapshot} */
  const { state: now } = await get(`sessions/${path[0]}`, signal);
  const id = now.sessionId;
  const slider = h("input", { type: "range", min: 1, max: now.events, value: now.events, "aria-label": "Event" });
  const [seats, caption, messages] = [h("div"), h("output", { class: "facts" }), conversation(id)];
  let isLoading = false;

  // One request at a time, so that dragging never queues up behind the server.
  const load = async () => {
    if (isLoading) return;
    isLoading = true;
    const at = slider.value;
    /** @type {Snapshot} */
    const { state, page, event } = await get(`sessions/${id}?at=${at}`, signal).finally(() => (isLoading = false));
    fill(seats, table(state));
    fill(caption, h("b", {}, `Event ${at} of ${now.events}`), event && [h("code", {}, event.type), time(event.at)]);
    messages.update({ ...state, kind: now.kind }, page, true);
    if (slider.value !== at) await load();
  };
  slider.addEventListener("input", () => load().then(() => scrollTo(0, document.body.scrollHeight)));
  await load();
  fill(main, sessionHeading(now, "Replay"), h("div", { class: `split ${now.kind}` },
    h("section", { class: "card rail", "aria-label": "The table" }, seats),
    h("div", { class: "stage" }, messages.element,
      h("div", { class: "composer scrubber card" }, slider, caption,
        me.canWrite && h("button", { class: "primary", onclick: () => fork(id, slider.valueAsNumber) }, "Fork from here")))));
}
