// What several pages show.
/** @import { Child } from "./types.js" */
/** @import { Refusal } from "./api.js" */
import { here } from "./address.js";
import { reworded } from "./api.js";
import { h, useEffect, useLayoutEffect, useRef, useState } from "./view.js";

/**
 * The one place where markup enters the page. The server has sanitised it.
 * @type {(props: { html: string }) => Child}
 */
export function Prose({ html }) {
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => {
    for (const title of element.current?.querySelectorAll("h4, h5") ?? []) title.setAttribute("aria-level", "2");
    for (const wide of element.current?.querySelectorAll("pre, table") ?? []) wide.setAttribute("tabindex", "0");
  }, [html]);
  return h("div", { class: "prose", dir: "auto", ref: element, dangerouslySetInnerHTML: { __html: html } });
}

/** @type {(seat: number | null | undefined) => string} */
export const colour = (seat) => (typeof seat === "number" ? `seat${seat % 8}` : "neutral");

/** @type {(name: string, seat?: number | null) => Child} */
export const avatar = (name, seat) =>
  h("span", { class: `avatar ${colour(seat)}`, "aria-hidden": "true" }, (name.match(/[\p{L}\p{N}]/u)?.[0] ?? "?").toUpperCase());

const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @type {(iso: string) => Child} */
export const time = (iso) => h("time", { datetime: iso, title: iso }, TIME.format(new Date(iso)));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(usd: number) => string} */
export const dollars = (usd) => `$${usd >= 1 || usd === 0 ? usd.toFixed(2) : Number(usd.toPrecision(3))}`;

/** @type {(text: Child, tone?: string) => Child} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @type {(...facts: Child[]) => Child} */
export const facts = (...facts) => h("p", { class: "facts" }, facts.map((fact) => (fact ? h("span", {}, fact) : null)));

/** @type {(label: string, value: string | number | undefined | false) => Child} */
export const figure = (label, value) => value !== undefined && value !== false && h("div", {}, h("dt", {}, label), h("dd", {}, value));

/** @type {(text: string | undefined | false) => Child} */
export const alert = (text) => (text ? h("p", { class: "alert", role: "alert" }, reworded(text)) : null);

/** @type {(title: string, hint: Child) => Child} */
export const empty = (title, hint) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, hint));

/** @type {(id: string, label?: string) => Child} */
export const sessionLink = (id, label = "Its session") => h("a", { href: `#/session/${id}` }, label);

/** @type {(origin: string | undefined) => Child} */
export const originLink = (origin) => origin && (/^https?:\/\//i.test(origin) ? h("a", { href: origin, rel: "noreferrer" }, "Origin") : origin);

/** @type {(props: { title: string, action?: Child, children?: Child }) => Child} */
export function Heading({ title, action, children }) {
  useEffect(() => void (document.title = `${title} · roundtable`), [title]);
  return h("div", { class: "heading" }, h("div", { class: "spread" }, h("h1", { dir: "auto" }, title), action), children);
}

/**
 * In place of a page whose data has not come.
 * @type {(error: Refusal | undefined) => Child}
 */
export const pending = (error) =>
  error ? [h(Heading, { title: "Not available" }), empty("This page could not be shown", error.message)] : h("p", { class: "note" }, "Loading…");

/** @type {(from: number, size: number, total: number, noun: string) => Child} */
export const pager = (from, size, total, noun) =>
  h("div", { class: "pager" },
    from > 0 && h("a", { href: here({ from: Math.max(0, Math.min(from, total) - size) || "" }) }, "Previous"),
    h("span", {}, total > size && from < total && `${from + 1}–${Math.min(from + size, total)} of `, counted(total, noun)),
    from + size < total && h("a", { href: here({ from: from + size }) }, "Next"));

/**
 * What it holds is drawn only once it is open.
 * @type {(props: { label: Child, isOpen?: boolean, draw: () => Child }) => Child}
 */
export function Folded({ label, isOpen: isOpenAtFirst = false, draw }) {
  const [chosen, setOpen] = useState(/** @type {boolean | undefined} */ (undefined));
  const open = chosen ?? isOpenAtFirst;
  return h("details", { open, onToggle: (event) => setOpen(event.currentTarget.open) }, h("summary", {}, label), open && draw());
}

/** @type {(label: string, titles: string[], rows: Child[][]) => Child} */
export const sheet = (label, titles, rows) =>
  h("div", { class: "card sheet", tabindex: 0, role: "region", "aria-label": label }, h("table", {},
    h("thead", {}, h("tr", {}, titles.map((title) => h("th", {}, title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell) => h("td", {}, cell)))))));
