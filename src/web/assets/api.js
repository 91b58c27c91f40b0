const UNREACHED = "The server cannot be reached.";

/** The server words its advice for a terminal too. */
const REWORDINGS = /** @type {[RegExp, string][]} */ ([
  [/ \(--[a-z-]+\)/g, ""],
  [/budget_usd/g, "budget"],
  [/To move its seat instead, continue with `[^`]*`\./g, "Or use Move a seat."],
  [/`--set ([^=`]+)=VALUE`/g, "a value for $1"],
  [/a topic, after its name or as a trigger's --topic/g, "a topic"],
  [/: `roundtable teams complete [^]*?gives it up\./g, "."],
  [/`roundtable continue [^`]*`/g, "Continue"],
]);

/** @type {(text: string) => string} */
export const reworded = (text) => REWORDINGS.reduce((text, [old, now]) => text.replace(old, now), text);

export class Refusal extends Error {
  /** @param {string} message @param {number} status Zero if nothing answered. */
  constructor(message, status) {
    super(reworded(message));
    this.status = status;
  }
}

/** @type {(path: string, init: RequestInit) => Promise<any>} */
async function request(path, init) {
  const response = await fetch(`/api/${path}`, init).catch((error) => {
    throw init.signal?.aborted ? error : new Refusal(UNREACHED, 0);
  });
  if (response.status === 401) location.reload();
  if (response.ok) return response.json();
  // A proxy answers for a server that is down.
  const { error } = await response.json().catch(() => ({ error: response.status > 500 ? UNREACHED : `The server answered ${response.status}.` }));
  throw new Refusal(error, response.status);
}

/** @type {(path: string, signal?: AbortSignal) => Promise<any>} */
export const get = (path, signal) => request(path, { signal });

let toastTimer = 0;

/** @type {(message?: string) => void} */
export function toast(message = "") {
  const element = /** @type {HTMLElement} */ (document.getElementById("toast"));
  element.textContent = reworded(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 5000 + 40 * message.length);
}

/** @type {(path: string, body: object) => Promise<any>} */
export async function post(path, body) {
  toast();
  const result = await request(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  toast(result.notices?.join(" "));
  dispatchEvent(new Event("changed"));
  return result;
}
