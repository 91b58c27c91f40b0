/** @import { Child } from "./types.js" */

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
const flatten = (child) => (Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : []);

/**
 * Makes an element. Strings become text, never markup; a function is a listener for `on<event>`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flatten(children));
  return element;
}

/** @type {(element: Element, ...children: Child[]) => void} */
export const fill = (element, ...children) => element.replaceChildren(...flatten(children));

const shown = /** @type {WeakMap<Element, string>} */ (new WeakMap());

/**
 * Fills an element only if `data` has changed, so that focus and selection survive an update.
 * @type {(element: Element, data: unknown, render: () => Child) => void}
 */
export function refill(element, data, render) {
  const key = JSON.stringify(data);
  if (shown.get(element) !== key) fill(element, render());
  shown.set(element, key);
}

/**
 * The one place where markup enters the page. The server has sanitised it.
 * @type {(html: string) => HTMLElement}
 */
export function prose(html) {
  const element = h("div", { class: "prose", dir: "auto" });
  element.innerHTML = html;
  for (const title of element.querySelectorAll("h4, h5")) title.setAttribute("aria-level", "2");
  for (const wide of element.querySelectorAll("pre, table")) wide.setAttribute("tabindex", "0");
  return element;
}

/** @type {(seat: number | null | undefined) => string} */
export const colour = (seat) => (typeof seat === "number" ? `seat${seat % 8}` : "neutral");

/** @type {(name: string, seat?: number | null) => HTMLElement} */
export const avatar = (name, seat) =>
  h("span", { class: `avatar ${colour(seat)}`, "aria-hidden": "true" }, (name.match(/[\p{L}\p{N}]/u)?.[0] ?? "?").toUpperCase());

const TIME = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** @type {(iso: string) => HTMLElement} */
export const time = (iso) => h("time", { datetime: iso, title: iso }, TIME.format(new Date(iso)));

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(title: string, ...rest: Child[]) => HTMLElement} */
export function heading(title, ...rest) {
  document.title = `${title} · roundtable`;
  return h("div", { class: "heading" }, h("h1", {}, title), rest);
}

/** @type {(title: string, hint: string, command?: string) => HTMLElement} */
export const empty = (title, hint, command) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, hint), command && h("code", {}, command));

/** @type {(label: string, options: string[][], value: string, changed: (value: string) => void) => HTMLSelectElement} */
export function select(label, options, value, changed) {
  const items = options.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  const element = h("select", { "aria-label": label }, items);
  element.addEventListener("change", () => changed(element.value));
  return element;
}

/** @type {(origin: string | undefined) => Child} */
export const originLink = (origin) =>
  origin && (/^https?:\/\//i.test(origin) ? h("a", { href: origin, rel: "noreferrer" }, "Origin") : h("span", {}, origin));

let toastTimer = 0;

/** @type {(message: string) => void} */
export function toast(message) {
  const element = /** @type {HTMLElement} */ (document.getElementById("toast"));
  element.textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 8000);
}

/**
 * A modal dialog. It resolves to its fields if `confirm` is pressed.
 * @type {(title: string, body: Child, confirm?: string) => Promise<FormData | undefined>}
 */
export function dialog(title, body, confirm) {
  const element = h("dialog", { "aria-label": title });
  const close = h("button", { type: "button", onclick: () => element.close() }, confirm ? "Cancel" : "Close");
  const buttons = h("div", { class: "buttons" }, close, confirm && h("button", { class: "primary", value: "yes" }, confirm));
  const form = h("form", { method: "dialog" }, h("h2", {}, title), body, buttons);
  element.append(form);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      resolve(element.returnValue === "yes" ? new FormData(form) : undefined);
      element.remove();
    });
  });
}
