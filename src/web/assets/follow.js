// Keeps a session's state and timeline current.
/** @import { Page, Snapshot, State } from "./types.js" */
import { setQuery } from "./address.js";
import { Refusal, get } from "./api.js";
import { useEffect, useRef, useState } from "./view.js";

const RETRY_MS = 1500;

/**
 * Reads back from `page` until it reaches the entry `from`.
 * @type {(path: string, page: Page, from: number) => Promise<Page>}
 */
export async function reachingBack(path, page, from) {
  if (page.from <= from) return page;
  /** @type {Snapshot} */
  const { page: older } = await get(`${path}before=${page.from}`);
  return older.from >= page.from ? page : reachingBack(path, { from: older.from, entries: [...older.entries, ...page.entries] }, from);
}

/**
 * `earliest` is the first entry that the address asks for.
 * @param {string} id
 * @param {number} earliest
 */
export function useSession(id, earliest) {
  const [shown, setShown] = useState(/** @type {{ state?: State, page?: Page, error?: Refusal, isLost?: boolean }} */ ({}));
  const [page, queue] = [useRef(/** @type {Page | undefined} */ (undefined)), useRef(Promise.resolve())];
  const path = `sessions/${id}?`;
  useEffect(() => {
    /** @type {EventSource | undefined} */
    let source;
    let [mark, timer, isOver] = ["", 0, false];
    /** @type {(update: Snapshot) => Promise<void>} */
    const take = async ({ state, page: news, isFresh }) => {
      const old = isFresh ? undefined : page.current;
      const whole = await reachingBack(path, news, old ? old.from + old.entries.length : earliest);
      page.current = old && old.from < whole.from ? { from: old.from, entries: [...old.entries.slice(0, whole.from - old.from), ...whole.entries] } : whole;
      setShown({ state, page: page.current });
    };
    // Only a request tells a server that is down from a session that is gone.
    const lost = async () => {
      source?.close();
      const error = await get(path).then(() => undefined, (error) => error);
      isOver ||= error instanceof Refusal && error.status >= 400 && error.status < 429;
      setShown((old) => ({ ...old, error, isLost: !isOver }));
      clearTimeout(timer);
      timer = setTimeout(follow, RETRY_MS);
    };
    // A browser has only six connections to a server, so a tab in the background gives its own up.
    const follow = () => {
      source?.close();
      if (isOver || (document.hidden && page.current)) return;
      source = new EventSource(`/api/sessions/${id}/stream?after=${mark}`);
      source.onerror = lost;
      source.onmessage = ({ data, lastEventId }) => {
        queue.current = queue.current.then(() => take(JSON.parse(data))).then(() => void (mark = lastEventId), lost);
      };
    };
    document.addEventListener("visibilitychange", follow);
    follow();
    return () => {
      isOver = true;
      follow();
      document.removeEventListener("visibilitychange", follow);
    };
  }, [id]);
  const showEarlier = () => {
    const loading = queue.current.then(async () => {
      if (!page.current) return;
      page.current = await reachingBack(path, page.current, page.current.from - 1);
      setQuery({ from: page.current.from });
      setShown((old) => ({ ...old, page: page.current }));
    });
    queue.current = loading.catch(() => {});
    return loading;
  };
  return { ...shown, showEarlier };
}
