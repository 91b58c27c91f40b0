// Controls. Each acts once, says why it cannot, and keeps what was typed until that has been taken.
/** @import { Child, Draft } from "./types.js" */
/** @import { Attributes } from "./view.js" */
import { setQuery } from "./address.js";
import { toast } from "./api.js";
import { useWork } from "./data.js";
import { alert } from "./parts.js";
import { h, useLayoutEffect, useRef, useState } from "./view.js";

// The second click of two would land on whatever the first has put there.
addEventListener("click", (event) => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

/**
 * With `whyNot` it says that instead. It is never disabled, which would lose the focus.
 * @type {(props: { act: () => unknown, whyNot?: string | false, kind?: string, label?: string, children?: Child }) => Child}
 */
export function Button({ act, whyNot, kind, label, children }) {
  const { run, isBusy } = useWork();
  const onClick = () => (whyNot ? toast(whyNot) : run(act, toast));
  return h("button", { type: "button", class: kind, "aria-disabled": !!whyNot || isBusy, "aria-label": label, title: whyNot || undefined, onClick }, children);
}

/** @typedef {{ draft?: Draft, send: () => unknown, verb: string, whyNot?: string | false, kind?: string, beside?: Child, children?: Child }} FormProps */

/**
 * An error stays until something is changed or sent again.
 * @type {(props: FormProps) => Child}
 */
export function Form({ draft, send, verb, whyNot, kind, beside, children }) {
  const [{ run, isBusy }, [error, setError]] = [useWork(), useState("")];
  // An effect that waited for the paint would wipe the error of a click that came before it.
  useLayoutEffect(() => setError(""), [JSON.stringify(draft?.values), verb, whyNot]);
  const submit = () => (whyNot ? setError(whyNot) : run(() => [setError(""), send()][1], setError));
  return h("form", {
    class: kind,
    onSubmit: (event) => [event.preventDefault(), event.stopPropagation(), submit()],
    onKeyDown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && /** @type {any} */ (event.currentTarget).requestSubmit(),
  }, children, alert(error), h("div", { class: "buttons" }, beside, h("button", { class: "primary", "aria-disabled": !!whyNot || isBusy }, verb)));
}

/**
 * It belongs to its page, and goes with it. With `send` it is a form, and closes only once that has worked.
 * @type {(props: { title: string, close: () => void } & Partial<FormProps>) => Child}
 */
export function Dialog({ title, close, draft, send, verb = "", whyNot, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => element.current?.showModal(), []);
  const shut = () => element.current?.close();
  const cancel = h("button", { type: "button", onClick: shut }, send ? "Cancel" : "Close");
  const discard = send && Object.keys(draft?.changes ?? {}).length > 0 && h("button", { type: "button", onClick: () => [draft?.clear(), shut()] }, "Discard");
  const sent = async () => [await send?.(), draft?.clear(), shut()];
  return h("dialog", { ref: element, "aria-label": title, onClose: close }, h("h2", {}, title),
    send ? h(Form, { draft, send: sent, verb, whyNot, beside: [discard, cancel] }, children) : [children, h("div", { class: "buttons" }, cancel)]);
}

/**
 * A button, and the dialog that it opens.
 * @type {(props: { label: string, whyNot?: string | false, kind?: string, draw: (close: () => void) => Child }) => Child}
 */
export function Opener({ label, whyNot, kind, draw }) {
  const [isOpen, setOpen] = useState(false);
  return [h(Button, { whyNot, kind, act: () => setOpen(true) }, label), isOpen && draw(() => setOpen(false))];
}

/** @type {(draft: Draft, name: string) => Attributes} */
export const bound = (draft, name) => ({ name, value: draft.values[name] ?? "", onInput: (event) => draft.set({ [name]: event.currentTarget.value }) });

/** @type {(draft: Draft, name: string, label: string, more?: Attributes) => Child} */
export const field = (draft, name, label, more = {}) =>
  h("label", {}, label, h(more.rows ? "textarea" : "input", { dir: "auto", ...bound(draft, name), ...more }));

/** @type {(draft: Draft, name: string, label: string) => Child} */
export const check = (draft, name, label) =>
  h("label", { class: "check" },
    h("input", { type: "checkbox", checked: draft.values[name] === "true", onChange: (event) => draft.set({ [name]: String(event.currentTarget.checked) }) }), label);

/** @type {(options: string[][]) => Child} */
export const options = (options) => options.map(([value, text = value]) => h("option", { value }, text));

/** @type {(draft: Draft, name: string, label: string, choices: string[][]) => Child} */
export const choice = (draft, name, label, choices) => h("label", {}, label, h("select", { ...bound(draft, name), "aria-label": label }, options(choices)));

/** @type {(query: URLSearchParams, name: string, label: string, choices: string[][], usual?: string) => Child} */
export const filter = (query, name, label, choices, usual = "") =>
  h("select", { "aria-label": label, value: query.get(name) ?? usual, onChange: (event) => setQuery({ [name]: event.currentTarget.value, from: "" }) }, options(choices));

/** @type {(query: URLSearchParams, name: string, label: string) => Child} */
export const search = (query, name, label) =>
  h("input", {
    type: "search", name, placeholder: label, "aria-label": label, value: query.get(name) ?? "",
    onInput: (event) => setQuery({ [name]: event.currentTarget.value, from: "" }),
  });
