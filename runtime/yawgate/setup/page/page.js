// The entry point: the header, the navigation, and rendering each step from the server's state.

import { connection, pollState } from "./api.js";
import { renderCalibration } from "./calibration.js";
import { $, renderText } from "./dom.js";
import { renderRegions } from "./regions.js";
import { clearResults } from "./results.js";
import { renderSave } from "./save.js";
import { renderTrial } from "./trial.js";
import { renderView } from "./view.js";

function renderPage() {
  const { state, error, finished } = connection;
  const problem = finished ? null : (error ?? state?.problem);
  const [status, tone] = finished ? ["Finished", ""]
    : error ? ["Offline", "bad"]
    : problem ? ["Not watching", "bad"]
    : state?.open ? ["Gate open", "good"]
    : ["Gate shut", ""];
  renderText("#gate", status);
  $("#gate").className = tone;
  renderText("#problem", problem);
  document.body.classList.toggle("stale", Boolean(problem || finished));
  if (!state) return;
  renderText("#source", state.size ? `${state.size.join("×")} · ${state.source}` : state.source);
  for (const render of [renderView, renderRegions, renderCalibration, renderTrial, renderSave]) render(state);
}

function showCurrentStep() {
  const links = [...document.querySelectorAll("nav a")];
  const currentLink = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.setAttribute("aria-current", link === currentLink);
    $(link.hash).hidden = link !== currentLink;
  }
  document.body.dataset.step = currentLink.hash.slice(1);
  clearResults("confirmed", "warning");
  $("main").scrollTop = 0;
}

addEventListener("hashchange", showCurrentStep);
showCurrentStep();
pollState(renderPage);
