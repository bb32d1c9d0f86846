// The Calibrate step: the turn in progress, the proposed calibration, and the one in use.

import { connection, sendAction } from "./api.js";
import { $, createHtml, createSvg, formatAngle, renderChildren, renderText, toRadians } from "./dom.js";
import { showResult } from "./results.js";
import { isMuted, playBeep } from "./sound.js";

const SECTOR_COUNT = 36;
const PROMPTS = {
  countdown: "Get in position, and look at the door",
  stand: "Stand where a visitor would",
  face: "Face the door and keep still",
  turn: "Turn slowly all the way round",
};
const ANGLE_LABELS = { side_angle: "Side angle", tilt: "Tilt", roll: "Roll" };
/** For each way in which a turn ends: its status in the results bar, and its beep. */
const OUTCOMES = { proposed: ["confirmed", "success"], failed: ["rejected", "failure"], canceled: ["warning"] };

let previousTurn = null;
let previousScreen = null;

export function renderCalibration(state) {
  const { turn, proposal, calibration, calibration_warning, visitors } = state;
  const recording = turn?.status === "recording";
  const screen = recording ? "recording" : proposal ? "proposal" : "methods";
  if (screen !== previousScreen && !$("#calibrate").hidden) $("main").scrollTop = 0;
  document.body.dataset.calibration = previousScreen = screen;
  for (const id of ["recording", "proposal", "methods"]) $(`#${id}`).hidden = id !== screen;
  announceTurn(turn);
  if (recording) renderTurn(turn, state.heads);
  if (proposal) renderProposal(proposal);

  const failed = turn?.status === "failed";
  renderText("#calibration-title", failed ? "The last turn failed" : calibration ? "Calibrated" : "Not calibrated");
  renderText("#calibration-warning", failed ? turn.message : calibration_warning);
  $("#methods ol").hidden = failed; // so that the advice and the button are in view
  renderText("#in-use", calibration && `${failed ? "Still in" : "In"} use: ${describeCalibration(calibration)}.`);
  renderText("#start", calibration || failed ? "Start a new turn" : "Start");
  renderText("#visitor-count", `Seen so far: ${visitors.count} of the ${visitors.required} that it needs.`);
  for (const input of $("#given").querySelectorAll("input")) {
    // `defaultValue` shows until the user types, and again after a reset.
    const value = String(Number((proposal ?? calibration)?.report[input.name]?.degrees?.toFixed(1) ?? 0));
    if (input.defaultValue !== value) input.defaultValue = value;
  }
}

export function describeCalibration({ report: { side_angle, tilt } }) {
  if (!side_angle || !tilt) return "a calibration without a report";
  return `side angle ${formatAngle(side_angle.degrees)}, tilt ${formatAngle(tilt.degrees)}`;
}

/** Beep and show a result when the server reports a change in a turn that this page has seen. */
function announceTurn(turn) {
  const wasRecording = previousTurn?.status === "recording" && previousTurn.id === turn?.id;
  if (wasRecording && turn.status !== "recording") {
    const [status, beep] = OUTCOMES[turn.status];
    showResult("calibration", status, turn.message);
    if (beep) playBeep(beep);
  } else if (wasRecording && turn.stage === "turn" && previousTurn.stage !== "turn") {
    playBeep("turn");
  }
  previousTurn = turn;
}

/** The position of a yaw in a view from above, with the camera at the bottom. */
const toRingPoint = (yaw, radius) => [radius * Math.sin(toRadians(yaw)), radius * Math.cos(toRadians(yaw))];

function renderTurn({ stage, countdown, sectors }, heads) {
  const ticks = Array.from({ length: SECTOR_COUNT }, (_, sector) => {
    const [[x1, y1], [x2, y2]] = [80, 93].map((radius) => toRingPoint((sector * 360) / SECTOR_COUNT, radius));
    return createSvg("line", { x1, y1, x2, y2, class: sectors.includes(sector) ? "seen" : "" });
  });
  const noses = heads.map(({ yaw }) => toRingPoint(yaw, 62)).map(([cx, cy]) => createSvg("circle", { cx, cy, r: 6 }));
  const progress = stage === "countdown" ? countdown : `${(sectors.length * 360) / SECTOR_COUNT}°`;
  $("#ring").replaceChildren(...ticks, ...noses, createSvg("text", {}, progress));
  renderText("#prompt", connection.error ? "Waiting for the connection" : PROMPTS[stage]);
  $("#unmute").hidden = !isMuted();
}

function renderProposal({ report, points, method }) {
  renderText("#proposal-title", `Proposed from ${method}`);
  renderChildren("#angles", report, () =>
    Object.entries(ANGLE_LABELS).filter(([name]) => report[name]).map(([name, label]) => {
      const { degrees, interval } = report[name];
      const bounds = interval ? interval.map(formatAngle).join(" to ") : "entered";
      const value = interval ? formatAngle(degrees) : `${degrees > 0 ? "+" : ""}${degrees}°`.replace("-", "−");
      return createHtml("div", { class: "small" }, label, createHtml("b", {}, value), bounds);
    }),
  );
  $("#conflict").hidden = !report.conflict;
  renderText("#partial", report.turn_seen < 270 && `Only ${report.turn_seen}° of the turn was seen. A whole turn is more exact.`);
  $("#fit").hidden = !(report.ellipse && points.length);
  if ($("#fit").hidden) return;
  const { center: [toward, right], major, minor, angle } = report.ellipse;
  const transform = `translate(${100 * right} ${100 * toward}) rotate(${90 - angle})`;
  renderChildren("#ellipse", [report, points], () => [
    createSvg("circle", { class: "level", r: 100 }),
    createSvg("ellipse", { rx: 100 * major, ry: 100 * minor, transform }),
    ...points.map(([x1, x2]) => createSvg("circle", { cx: 100 * x2, cy: 100 * x1, r: 2.5 })),
  ]);
}

const sendCalibrationAction = (name, label, parameters, onConfirmed) =>
  sendAction({ name, key: "calibration", label, parameters, onConfirmed });
const resetAngleForm = () => $("#given").reset();

$("#start").onclick = () => sendCalibrationAction("start_turn", "Starting the turn");
$("#cancel").onclick = () => sendCalibrationAction("cancel_turn", "Canceling", { id: connection.state.turn.id });
$("#from-visitors").onclick = () => sendCalibrationAction("propose_from_visitors", "Calibrating from visitors");
for (const [verb, label] of [["accept", "Accepting"], ["discard", "Discarding"]]) {
  $(`#${verb}`).onclick = () =>
    sendCalibrationAction(`${verb}_proposal`, label, { id: connection.state.proposal.id }, resetAngleForm);
}
$("#given").onsubmit = (event) => {
  event.preventDefault();
  // Sent as typed: the server reads decimal commas and typographic minus signs.
  sendCalibrationAction("propose_angles", "Setting the angles", Object.fromEntries(new FormData(event.target)));
};
