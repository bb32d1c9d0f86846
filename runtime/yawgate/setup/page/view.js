// The live image and its heads, and the Aim step. Coordinates are pixels of the upright frame.

import { connection, sendAction } from "./api.js";
import { $, createHtml, createSvg, formatAngle, renderChildren, toRadians } from "./dom.js";

const MAX_NOSE_YAW = 100; // degrees; from further behind, no nose is visible

/** Frame pixels in one screen pixel, so that labels and handles keep their size on screen. */
export const getPixelScale = () => 1 / $("#image").getScreenCTM().a;

export function renderView({ image, size, heads, excluded_heads, advice, mirror }) {
  if (image) {
    $("#image").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    $("#frame").setAttribute("href", image);
  }
  $("#heads").replaceChildren(
    ...heads.map((head) => createHeadMarker(head, head.facing ? "good" : "warn")),
    ...excluded_heads.map((head) => createHeadMarker(head, "excluded", "not counted")),
  );
  renderChildren("#advice", connection.error ? [] : advice, (notes) =>
    notes.map(({ tone, text }) => createHtml("p", { class: `note ${tone}` }, text)),
  );
  $("#mirror").setAttribute("aria-pressed", mirror);
}

function createHeadMarker({ box: [x, y, width, height], yaw, pitch, door_yaw }, tone, text) {
  const scale = getPixelScale();
  const [x1, y1] = [x + width / 2, y + height / 2];
  const x2 = x1 + 0.7 * width * Math.sin(toRadians(yaw)) * Math.cos(toRadians(pitch));
  const y2 = y1 - 0.7 * width * Math.sin(toRadians(pitch));
  const label = { x: x1, y: Math.max(y - 6 * scale, 16 * scale), "font-size": 15 * scale };
  text ??= door_yaw == null ? formatAngle(yaw) : `${formatAngle(door_yaw)} to door`;
  return createSvg(
    "g",
    { class: tone },
    createSvg("rect", { x, y, width, height, rx: width / 8 }),
    Math.abs(yaw) < MAX_NOSE_YAW ? createSvg("line", { x1, y1, x2, y2 }) : "",
    createSvg("text", { ...label, "text-anchor": "middle" }, text),
  );
}

$("#rotate").onclick = () => sendAction({ name: "rotate", key: "orientation", label: "Rotating" });
$("#mirror").onclick = () => sendAction({ name: "mirror", key: "orientation", label: "Mirroring" });
