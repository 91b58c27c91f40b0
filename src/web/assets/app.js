/** @import { Child, Me, Route } from "./types.js" */
import { useAddress } from "./address.js";
import { post } from "./api.js";
import { Board } from "./board.js";
import { Compare } from "./compare.js";
import { POLL_MS, keepDraftsOf, useData } from "./data.js";
import { Evals } from "./evals.js";
import { Button } from "./forms.js";
import { Sessions } from "./history.js";
import { Inboxes } from "./inbox.js";
import { badge, pending } from "./parts.js";
import { Personas } from "./personas.js";
import { Replay } from "./replay.js";
import { Session } from "./session.js";
import { Start } from "./start.js";
import { Triggers } from "./triggers.js";
import { Usage } from "./usage.js";
import { h, render } from "./view.js";

/** @type {Map<string, (route: Route) => Child>} */
const PAGES = new Map(Object.entries({
  start: Start, session: Session, replay: Replay, compare: Compare, board: Board, inbox: Inboxes, personas: Personas, triggers: Triggers, evals: Evals, usage: Usage,
}));
const LINKS = [["", "Sessions"], ["board", "Board"], ["inbox", "Inbox"], ["personas", "Personas"], ["triggers", "Triggers"], ["evals", "Evaluations"], ["usage", "Usage"]];

async function signOut() {
  await post("logout", {});
  keepDraftsOf("");
  location.replace("/");
}

let draftsUser = "";

function App() {
  const { where, page, path, query } = useAddress();
  const { data: me, error } = /** @type {ReturnType<typeof useData<Me>>} */ (useData("me", POLL_MS));
  if (me && me.user !== draftsUser) keepDraftsOf((draftsUser = me.user));
  const current = LINKS.some(([name]) => name === page) ? page : "";
  return [
    h("header", { class: "bar" },
      h("a", { class: "brand", href: "#/" }, h("img", { src: "/assets/icon.svg", alt: "", width: 26, height: 26 }), "roundtable"),
      h("nav", { "aria-label": "Main" }, LINKS.map(([name, label]) =>
        h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, label, name === "inbox" && !!me?.waiting && [" ", badge(me.waiting, "warn")]))),
      h("div", { class: "who" }, h("span", {}, [me?.project, me?.user, me?.role].filter(Boolean).join(" · ")), h(Button, { kind: "link", act: signOut }, "Sign out"))),
    h("main", { tabindex: -1 },
      me && error && h("p", { class: "offline", role: "alert" }, `${error.message} What you see may be out of date. Trying again…`),
      me ? h(PAGES.get(page) ?? Sessions, { key: where, me, path, query }) : pending(error)),
  ];
}

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
root.replaceChildren();
render(h(App, {}), root);
