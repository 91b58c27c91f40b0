// What the server has said, and what the visitor has typed.
/** @import { Draft } from "./types.js" */
/** @import { Refusal } from "./api.js" */
import { get } from "./api.js";
import { useEffect, useRef, useState } from "./view.js";

export const POLL_MS = 2500;
const REMEMBERED_ANSWERS = 30;

/** So that Back draws a page at once, at its full height. */
const answers = /** @type {Map<string, unknown>} */ (new Map());

/**
 * Loads a path, and again after each change from this page, and every `period` while in view. Until
 * another path has loaded, it gives the data of the one before.
 * @template T
 * @param {string | undefined} path
 * @param {number} [period]
 * @returns {{ data?: T, error?: Refusal, isCurrent: boolean }}
 */
export function useData(path, period) {
  const [loaded, setLoaded] = useState(/** @type {{ path?: string, data?: T, error?: Refusal }} */ ({}));
  useEffect(() => {
    if (!path) return;
    let [latest, timer] = [new AbortController(), 0];
    const stop = () => [latest.abort(), clearTimeout(timer)];
    const load = async () => {
      stop();
      const { signal } = (latest = new AbortController());
      try {
        const data = await get(path, signal);
        answers.delete(path);
        answers.set(path, data);
        if (answers.size > REMEMBERED_ANSWERS) answers.delete([...answers.keys()][0]);
        setLoaded({ path, data });
      } catch (error) {
        if (!signal.aborted) setLoaded((old) => ({ path, data: old.path === path ? old.data : undefined, error: /** @type {Refusal} */ (error) }));
      }
      if (period && !signal.aborted && !document.hidden) timer = setTimeout(load, period);
    };
    const leaving = new AbortController();
    if (period) addEventListener("changed", load, { signal: leaving.signal });
    if (period) document.addEventListener("visibilitychange", load, { signal: leaving.signal });
    load();
    return () => void [leaving.abort(), stop()];
  }, [path, period]);
  if (loaded.path === path) return { ...loaded, isCurrent: true };
  return { data: /** @type {T | undefined} */ (answers.get(path ?? "")) ?? loaded.data, isCurrent: answers.has(path ?? "") };
}

/**
 * A value that follows another once that has stopped changing.
 * @type {<T>(value: T) => T}
 */
export function useSettled(value) {
  const [settled, setSettled] = useState(() => value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(() => value), 150);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

const drafts = /** @type {Map<string, Record<string, string>>} */ (new Map(JSON.parse(sessionStorage.getItem("drafts") ?? "[]")));

function storeDrafts() {
  try {
    sessionStorage.setItem("drafts", JSON.stringify([...drafts]));
  } catch {
    // Past the browser's quota, they last until a reload.
  }
}

/**
 * Whoever signs in next in this tab must not find them.
 * @type {(user: string) => void}
 */
export function keepDraftsOf(user) {
  if (sessionStorage.getItem("user") !== user) drafts.clear();
  sessionStorage.setItem("user", user);
  storeDrafts();
}

/** @type {(key: string, first?: Record<string, string>) => Draft} */
export function useDraft(key, first = {}) {
  const [, redraw] = useState({});
  const saved = () => [storeDrafts(), redraw({})];
  const changes = drafts.get(key) ?? {};
  // What was typed while the text was on its way has not been sent.
  const clear = () => {
    const [sent, now] = [changes.text ?? "", drafts.get(key)?.text ?? ""];
    const text = now.startsWith(sent) ? now.slice(sent.length).trimStart() : now;
    drafts.delete(key);
    if (text) drafts.set(key, { text });
    saved();
  };
  return {
    changes,
    values: { ...first, ...changes },
    set: (more) => void [drafts.set(key, { ...drafts.get(key), ...more }), saved()],
    clear,
  };
}

/** Runs one piece of work at a time. */
export function useWork() {
  const [isRunning, [isBusy, setBusy]] = [useRef(false), useState(false)];
  /** @type {(work: () => unknown, failed: (message: string) => void) => Promise<void>} */
  const run = async (work, failed) => {
    if (isRunning.current) return;
    setBusy((isRunning.current = true));
    try {
      await work();
    } catch (error) {
      failed(/** @type {Error} */ (error).message);
    }
    setBusy((isRunning.current = false));
  };
  return { run, isBusy };
}
