// The results bar: a line for each action, between the scrolling step and the navigation.

import { createButton, createHtml, renderChildren } from "./dom.js";

/** By key, such as "save". A status is pending, confirmed, warning, rejected or unconfirmed. */
const results = new Map();
const TONES = { pending: "", confirmed: "good", warning: "warn", rejected: "bad", unconfirmed: "bad" };

/** Show a result, in place of the previous one with this key and of every earlier success. */
export function showResult(key, status, text, retry) {
  clearResults("confirmed");
  results.delete(key);
  results.set(key, { status, text, retry });
  renderResults();
}

export function clearResults(...statuses) {
  for (const [key, { status }] of results) if (statuses.includes(status)) results.delete(key);
  renderResults();
}

export const isPending = (key) => results.get(key)?.status === "pending";

function renderResults() {
  const newestFirst = [...results].reverse();
  renderChildren("#results", newestFirst, () => newestFirst.map(createResultRow));
}

function createResultRow([key, { status, text, retry }]) {
  const dismiss = () => results.delete(key) && renderResults();
  return createHtml(
    "li",
    { class: TONES[status], "data-status": status },
    createHtml("span", {}, text),
    retry ? createButton("Try again", retry) : "",
    status === "pending" ? "" : createButton("×", dismiss, { "aria-label": "Dismiss", class: "plain" }),
  );
}
