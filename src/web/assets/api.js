/** @type {(path: string, init: RequestInit) => Promise<any>} */
async function request(path, init) {
  const response = await fetch(`/api/${path}`, init);
  if (response.status === 401) location.reload();
  const body = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

/** @type {(path: string, signal?: AbortSignal) => Promise<any>} */
export const get = (path, signal) => request(path, { signal });

/** @type {(path: string, body: object) => Promise<any>} */
export const post = (path, body) =>
  request(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

/**
 * Loads now, and again every few seconds while the page is in view.
 * @type {(signal: AbortSignal, load: () => Promise<void>) => Promise<void>}
 */
export async function poll(signal, load) {
  await load();
  const again = async () => {
    if (signal.aborted) return;
    // The server may be restarting; the next try will tell.
    if (!document.hidden) await load().catch(() => {});
    setTimeout(again, 2500);
  };
  setTimeout(again, 2500);
}
