// The connection to the server. The page shows only state and results that the server has sent.

import { createId } from "./dom.js";
import { showResult } from "./results.js";

const POLL_INTERVAL_MS = 80; // about 12 images a second, at most
const RETRY_INTERVAL_MS = 1000;
const REQUEST_TIMEOUT_MS = 6000; // a phone that has left the Wi-Fi gets no network error
const ACTION_TIMEOUT_MS = 12000; // later, an action would surprise the user, so it needs a new tap
const INACTIVITY_TIMEOUT_MS = 10 * 60 * 1000; // a forgotten page must let the server become idle
const OFFLINE = "No connection. Is yawgate setup still running, and this phone on its network?";

export const connection = { state: null, error: null, finished: false };

let actionQueue = Promise.resolve();
let onChange = () => {};

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Resolve to the server's JSON, or to null if it did not arrive. */
async function fetchJson(path, body) {
  const headers = { Accept: "application/json", "Content-Type": "application/json" };
  const options = { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) };
  let response = null;
  try {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    response = await (await fetch(path, { ...options, signal })).json();
  } catch {
    // Reported through `connection.error`.
  }
  // A poll and an action may be answered out of order.
  if (response?.state?.sequence > (connection.state?.sequence ?? 0)) connection.state = response.state;
  connection.error = response?.state ? null : (response?.message ?? OFFLINE);
  onChange();
  return response;
}

/**
 * Send an action and show its result under `key`. Resolve to whether the server confirmed it.
 * Actions go one at a time, in order. The server runs each `requestId` once, so a retry is safe.
 */
export function sendAction(action, requestId = createId()) {
  const { name, label, key = name, parameters = {}, onConfirmed } = action;
  const deadline = Date.now() + ACTION_TIMEOUT_MS;
  showResult(key, "pending", `${label}…`);

  async function deliverAction() {
    do {
      const response = await fetchJson(`actions/${name}/${requestId}`, parameters);
      if (response) {
        const confirmed = response.status !== "rejected";
        if (confirmed) onConfirmed?.();
        showResult(key, response.status, confirmed ? response.message : `${label} failed: ${response.message}`);
        onChange();
        return confirmed;
      }
      showResult(key, "pending", `${label}: no reply yet, retrying…`);
      await sleep(RETRY_INTERVAL_MS);
    } while (Date.now() < deadline);
    showResult(key, "unconfirmed", `${label} was not confirmed.`, () => sendAction(action, requestId));
    return false;
  }

  return (actionQueue = actionQueue.then(deliverAction));
}

/** Poll the state until the session has finished. A slow link gets fewer images. */
export async function pollState(callback) {
  onChange = callback;
  let lastActivityTime = Date.now();
  for (const name of ["pointerdown", "keydown", "visibilitychange"]) {
    document.addEventListener(name, () => (lastActivityTime = Date.now()));
  }
  while (!connection.finished) {
    const interval = sleep(connection.error ? RETRY_INTERVAL_MS : POLL_INTERVAL_MS);
    if (Date.now() - lastActivityTime > INACTIVITY_TIMEOUT_MS) {
      connection.error = "Paused. Tap anywhere to continue.";
      onChange();
    } else if (!document.hidden) {
      await fetchJson("state");
    }
    await interval;
  }
}
