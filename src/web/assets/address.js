// The address holds the page, its filters and its position.
import { toast } from "./api.js";
import { useLayoutEffect, useState } from "./view.js";

/** By address, how far down it was left. */
const scrolled = /** @type {Map<string, number>} */ (new Map());

/** @type {(hash: string) => { where: string, query: URLSearchParams }} */
function split(hash) {
  const [where, ...query] = hash.slice("#/".length).split("?");
  return { where, query: new URLSearchParams(query.join("?")) };
}

/**
 * This page's address, with other values. An empty one is left out.
 * @type {(changes: Record<string, string | number>) => string}
 */
export function here(changes) {
  const { where, query } = split(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") query.delete(name);
    else query.set(name, String(value));
  }
  return `#/${where}${query.size > 0 ? "?" : ""}${query}`;
}

/**
 * Changes the address at once, and adds no step for Back.
 * @type {(changes: Record<string, string | number>) => void}
 */
export function setQuery(changes) {
  history.replaceState(history.state, "", here(changes));
  dispatchEvent(new Event("query"));
}

/**
 * Keeps the notices of the request that led there.
 * @type {(where: string) => void}
 */
export function go(where) {
  history.pushState(null, "", `#/${where}`);
  dispatchEvent(new Event("go"));
}

/** @type {(part: string) => string} */
const decoded = (part) => new URLSearchParams(`p=${part.replaceAll("+", "%2B")}`).get("p") ?? "";

export function useAddress() {
  const [{ hash, visit }, setPlace] = useState({ hash: location.hash, visit: { top: 0 } });
  useLayoutEffect(() => {
    history.scrollRestoration = "manual";
    const arrive = () => setPlace({ hash: location.hash, visit: { top: (history.state && scrolled.get(location.hash)) || 0 } });
    addEventListener("go", arrive);
    addEventListener("hashchange", () => [toast(), arrive()]);
    addEventListener("query", () => setPlace((old) => ({ ...old, hash: location.hash })));
    for (const event of ["scroll", "click"]) addEventListener(event, () => history.state && scrolled.set(location.hash, scrollY), { capture: true });
  }, []);
  useLayoutEffect(() => {
    history.replaceState("visited", "");
    scrollTo(0, visit.top);
    document.querySelector("main")?.focus({ preventScroll: true });
  }, [visit]);
  const { where, query } = split(hash);
  const [page, ...path] = where.split("/").map(decoded);
  return { where, page, path, query };
}
