// The Save step.

import { connection, sendAction } from "./api.js";
import { describeCalibration } from "./calibration.js";
import { $, createHtml, renderChildren, renderText } from "./dom.js";

export function renderSave({ rotate, mirror, regions, limits, calibration, calibration_warning, proposal, saved }) {
  const countRegions = (kind) => regions.filter((region) => region.kind === kind).length;
  const rows = {
    Image: (rotate ? `rotated ${rotate}°` : "not rotated") + (mirror ? ", mirrored" : ""),
    Regions: `${countRegions("roi") || "all"} watched, ${countRegions("ignore") || "none"} ignored`,
    Camera: calibration ? describeCalibration(calibration) : "not calibrated: visitors must face the camera itself",
    Limits: `${limits.max_yaw}° turned, ${limits.max_pitch}° up or down, ${limits.dwell} s`,
  };
  renderChildren("#summary", rows, () =>
    Object.entries(rows).flatMap(([name, text]) => [createHtml("dt", {}, name), createHtml("dd", {}, text)]),
  );
  const unaccepted = proposal && "The new calibration is not saved until you accept it under Calibrate.";
  renderText("#save-warning", unaccepted || (!saved && calibration_warning));
  renderText("#write", saved ? "Saved" : calibration_warning ? "Save without a calibration" : "Save");
  $("#write").classList.toggle("primary", !saved);
  $("#write").disabled = $("#finish").disabled = connection.finished;
  $("#saved").hidden = !saved;
  renderText("#command", saved?.command);
  renderText("#command-note", saved?.note);
}

$("#write").onclick = () => {
  const parameters = { drop_calibration: Boolean(connection.state?.calibration_warning) };
  sendAction({ name: "save", label: "Saving", parameters });
};
$("#finish").onclick = () =>
  sendAction({ name: "finish", label: "Finishing", onConfirmed: () => (connection.finished = true) });
