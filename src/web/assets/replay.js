/** @import { Child, Page, Route, Snapshot } from "./types.js" */
import { go, setQuery } from "./address.js";
import { post } from "./api.js";
import { useData, useDraft } from "./data.js";
import { conversation } from "./entries.js";
import { reachingBack } from "./follow.js";
import { Dialog, Opener, field } from "./forms.js";
import { alert, pending, time } from "./parts.js";
import { sessionHeading, table } from "./table.js";
import { h, useEffect, useLayoutEffect, useRef, useState } from "./view.js";

/** @type {(props: { id: string, at: number, close: () => void }) => Child} */
function Fork({ id, at, close }) {
  const draft = useDraft(`fork ${id}`);
  const send = async () => {
    const { seats = "", nudge = "" } = draft.values;
    const { sessionId } = await post(`sessions/${id}/fork`, { at, seats: seats.split(",").filter((seat) => seat.trim()), nudge: nudge.trim() || undefined });
    go(`session/${sessionId}`);
  };
  return h(Dialog, { title: `Fork after event ${at}`, close, draft, send, verb: "Fork" },
    h("p", {}, "The fork is a copy up to here. It costs nothing until you continue it."),
    field(draft, "nudge", "A nudge for every seat (optional)", { rows: 2 }),
    field(draft, "seats", "Seats to move (optional)", { placeholder: "cfo=ollama:qwen3:14b", autocapitalize: "off" }));
}

/** @type {(route: Route) => Child} */
export function Replay({ me, path: [id], query }) {
  const { data: now, error } = /** @type {ReturnType<typeof useData<Snapshot>>} */ (useData(`sessions/${id}`));
  // Browsers limit how often an address may change, so it follows only where a drag ends.
  const [dragged, setDragged] = useState(0);
  const at = dragged || Math.min(Number(query.get("at")) || Infinity, now?.state.events ?? 0);
  const [asked, setAsked] = useState(0);
  const then = /** @type {ReturnType<typeof useData<Snapshot>>} */ (useData(asked ? `sessions/${id}?at=${asked}` : undefined));
  // One request at a time, so that dragging never queues up behind the server.
  useEffect(() => void (then.isCurrent && setAsked(at)), [at, then.isCurrent]);
  const [longer, setLonger] = useState(/** @type {{ at: number, page: Page } | undefined} */ (undefined));
  useLayoutEffect(() => void (query.has("at") && scrollTo(0, document.body.scrollHeight)), [then.data]);
  const shown = useRef(0);
  if (then.isCurrent) shown.current = asked;
  if (!now || !then.data) return pending(error ?? then.error);

  const { state, event } = then.data;
  const page = longer?.at === asked ? longer.page : then.data.page;
  const showEarlier = async () => setLonger({ at: asked, page: await reachingBack(`sessions/${id}?at=${asked}&`, page, page.from - 1) });
  return [
    sessionHeading(now.state, "Replay"),
    h("div", { class: `split ${state.hasIndependentSeats ? "wide" : ""}` },
      h("section", { class: "card rail", "aria-label": "The table" }, table(state)),
      h("div", { class: "stage" }, conversation(now.state.sessionId, state, page, showEarlier),
        h("div", { class: "dock card" }, alert(then.error?.message),
          h("input", {
            type: "range", min: 1, max: now.state.events, value: at, "aria-label": "Event",
            onInput: (event) => setDragged(event.currentTarget.valueAsNumber),
            onChange: (event) => [setQuery({ at: event.currentTarget.value }), setDragged(0)],
          }),
          h("div", { class: "spread" },
            h("output", { class: "facts" }, h("b", {}, `Event ${shown.current} of ${now.state.events}`), event && [h("code", {}, event.type), time(event.at)]),
            me.canWrite && h(Opener, { label: "Fork from here", kind: "primary", draw: (close) => h(Fork, { id, at, close }) }))))),
  ];
}
