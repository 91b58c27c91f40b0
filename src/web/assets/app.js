/** @import { Me, Route } from "./types.js" */
import { get } from "./api.js";
import { board } from "./board.js";
import { compare } from "./compare.js";
import { empty, fill, heading, toast } from "./dom.js";
import { sessions } from "./history.js";
import { inbox } from "./inbox.js";
import { personas } from "./personas.js";
import { replay } from "./replay.js";
import { session } from "./session.js";
import { usage } from "./usage.js";

/** @type {Record<string, (route: Route) => Promise<void>>} */
const PAGES = { session, replay, compare, board, personas, inbox, usage };

const main = /** @type {HTMLElement} */ (document.getElementById("main"));
/** @type {Me} */
const me = await get("me");
let leaving = new AbortController();

async function navigate() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [address, query] = location.hash.slice("#/".length).split("?");
  const [name, ...path] = address.split("/");
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.getAttribute("href") === `#/${name}`) ?? links[0];
  for (const link of links) link.setAttribute("aria-current", link === current ? "page" : "false");
  scrollTo(0, 0);
  try {
    await (PAGES[name] ?? sessions)({ main, me, path, query: new URLSearchParams(query), signal });
  } catch (error) {
    if (!signal.aborted) fill(main, heading("Not available"), empty("This page could not be shown", /** @type {Error} */ (error).message));
  }
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name !== "AbortError") toast(event.reason.message);
});
addEventListener("hashchange", () => navigate().then(() => main.focus({ preventScroll: true })));
fill(/** @type {HTMLElement} */ (document.getElementById("who")), [me.project, me.user, me.role].filter(Boolean).join(" · "));
await navigate();
