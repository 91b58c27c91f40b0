/** @import { Child, Route } from "./types.js" */
import { Composer } from "./composer.js";
import { Controls, SeatControls } from "./controls.js";
import { conversation } from "./entries.js";
import { useSession } from "./follow.js";
import { standing } from "./history.js";
import { Folded, Heading, alert, empty, pending } from "./parts.js";
import { Review } from "./review.js";
import { sessionHeading, table } from "./table.js";
import { h, useLayoutEffect, useRef } from "./view.js";

const NEAR_THE_END = 160;

/** @type {(route: Route) => Child} */
export function Session({ me, path: [id], query }) {
  const { state, page, error, isLost, showEarlier } = useSession(id, Number(query.get("from") ?? Infinity));
  const hasBegun = useRef(false);
  const wasAtEnd = innerHeight + scrollY >= document.body.scrollHeight - NEAR_THE_END;
  useLayoutEffect(() => {
    if (!state || state.kind === "review") return;
    const isGoingOn = state.busy || state.status === "waiting" || state.interrupted;
    if (hasBegun.current ? wasAtEnd && (scrollY > 0 || isGoingOn) : isGoingOn && !query.has("from")) scrollTo(0, document.body.scrollHeight);
    hasBegun.current = true;
  }, [state]);
  if (state && error && !isLost) return [h(Heading, { title: state.title ?? state.topic }), empty("This session is gone", "It was removed, or is no longer yours to see.")];
  if (!state || !page) return pending(error);

  const isOpen = me.canWrite && state.status !== "ended" && !state.damaged;
  const said = () => conversation(state.sessionId, state, page, showEarlier);
  const trouble = isLost ? "The connection was lost. Trying again…"
    : state.interrupted ? "Its process was cut off. Continue finishes it, and repeats no finished turn."
    : state.damaged ?? state.pauseReason ?? state.lastError ?? (!state.busy && state.unanswered.length > 0 && `No answer from ${state.unanswered.join(", ")}.`);
  return [
    sessionHeading(state, "Live"),
    h("div", { class: `split ${state.hasIndependentSeats ? "wide" : ""}` },
      h("section", { class: "card rail", "aria-label": "The table" }, table(state), isOpen && h(SeatControls, { state })),
      h("div", {},
        state.kind === "review" ? [h(Review, { state, me }), h(Folded, { label: "What the seats said", isOpen: state.busy, draw: said })] : said(),
        h("section", { class: "dock card", "aria-label": "Controls" },
          alert(trouble),
          h("div", { class: "spread" }, standing(state), isOpen && h(Controls, { state })),
          me.canWrite && h(Composer, { state })))),
  ];
}
