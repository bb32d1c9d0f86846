// The Try it step: the gate's limits, and the latest visits.

import { connection, sendAction } from "./api.js";
import { $, createHtml, renderChildren } from "./dom.js";
import { isPending } from "./results.js";

const inputs = [...document.querySelectorAll("#limits [name]")];
let editedInput = null; // shows the user's value, and not the server's
let isScrolling = false;

export function renderTrial({ limits, visits }) {
  for (const input of inputs) {
    if (input !== editedInput && !isPending(input.name)) setInputValue(input, limits[input.name]);
  }
  renderChildren("#visits", visits, () => visits.map(createVisitRow));
}

function setInputValue(input, value) {
  if (value > Number(input.max)) input.max = value; // door.toml allows more than the slider
  if (input.value !== String(value)) input.value = value;
  if (input.type !== "range") return;
  $(`output[for=${input.id}]`).value = value + input.dataset.unit;
  input.ariaValueText = value + input.dataset.unit;
}

for (const input of inputs) {
  // A touch moves the slider at once. If it then turns into a scroll, the pointer is canceled.
  input.onpointercancel = ({ pointerType }) => {
    [isScrolling, editedInput] = [pointerType === "touch", null];
    renderTrial(connection.state);
  };
  for (const name of ["touchend", "touchcancel"]) {
    input.addEventListener(name, () => setTimeout(() => (isScrolling = false))); // after its `change`
  }
  input.oninput = () => {
    editedInput = isScrolling ? null : input;
    setInputValue(input, isScrolling ? connection.state.limits[input.name] : input.value);
  };
  input.onblur = () => (editedInput = null);
  input.onchange = () => {
    if (editedInput !== input) return;
    editedInput = null;
    const parameters = { name: input.name, value: input.type === "range" ? input.valueAsNumber : input.value };
    sendAction({ name: "set_limit", key: input.name, label: `Setting “${input.labels[0].textContent}”`, parameters });
  };
}

function createVisitRow({ number, crop, faced, ended, detail }) {
  const [title, tone] = faced ? ["gate opened", "good"] : ended ? ["gate stayed shut", "warn"] : ["in view", ""];
  return createHtml(
    "li",
    { class: tone },
    crop ? createHtml("img", { src: crop, alt: `Visitor ${number}` }) : "",
    createHtml("span", {}, createHtml("b", {}, `Visit ${number}: ${title}`), detail),
  );
}
