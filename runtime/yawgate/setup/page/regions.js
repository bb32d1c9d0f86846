// The Regions step. Each region has an id, so an action names one region whatever else changes.

import { connection, sendAction } from "./api.js";
import { $, createButton, createHtml, createId, createSvg, renderChildren } from "./dom.js";
import { getPixelScale } from "./view.js";

const MIN_DRAG_PX = 16; // on screen; less is a tap
const image = $("#image");

/** Regions that are being dragged, or that the server has not yet confirmed, by id. */
const drafts = new Map();
/** The list's rows by id. A removed region keeps its row, so a second tap hits no other button. */
const rows = new Map();
let drag = null;

const listCorners = ([x, y, w, h]) => [[x, y], [x + w, y], [x + w, y + h], [x, y + h]];

export function renderRegions({ regions }) {
  const drawn = [...regions.filter(({ id }) => !drafts.has(id)), ...drafts.values()];
  renderChildren("#regions", [drawn, getPixelScale()], () => drawn.map(createRegionMarker));
  for (const row of rows.values()) row.box = null;
  for (const region of regions) rows.set(region.id, { ...region });
  renderChildren("#region-list", [...rows.values()], (items) => items.map(createRegionRow));
}

addEventListener("hashchange", () => rows.clear());

function createRegionMarker({ id, kind, name = "", box }) {
  const [[x, y, width, height], corners, scale] = [box, listCorners(box), getPixelScale()];
  const handles = corners.map(([cx, cy], index) => {
    const handle = createSvg("circle", { cx, cy, r: 6 * scale });
    handle.drag = { id, kind, anchor: corners[(index + 2) % 4] };
    return handle;
  });
  const label = { x: x + 8 * scale, y: y + height - 8 * scale, "font-size": 12 * scale };
  const outline = createSvg("rect", { x, y, width, height });
  return createSvg("g", { class: kind }, outline, createSvg("text", label, name), ...handles);
}

function createRegionRow({ id, kind, name, box }) {
  const [x, y, w, h] = box ?? [];
  const detail = box ? `${w} × ${h} px at ${x}, ${y}` : "Removed";
  const removeRegion = () =>
    sendAction({ name: "remove_region", key: id, label: `Removing ${name}`, parameters: { id } });
  return createHtml(
    "li",
    { class: box ? kind : "removed" },
    createHtml("span", { class: "small" }, createHtml("b", {}, name), detail),
    box ? createButton("Remove", removeRegion, { "aria-label": `Remove ${name}` }) : "",
  );
}

function toFramePoint({ clientX, clientY }) {
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(image.getScreenCTM().inverse());
  const clamp = (value, axis) => Math.min(Math.max(value, 0), connection.state.size[axis]);
  return [x, y].map(clamp).map(Math.round);
}

image.onpointerdown = (event) => {
  if (document.body.dataset.step !== "draw" || !connection.state?.size || !event.isPrimary) return;
  const created = { id: createId(), kind: $("[name=kind]:checked").value, anchor: toFramePoint(event) };
  drag = { ...(event.target.drag ?? created), pointerId: event.pointerId, view: connection.state.view };
  image.setPointerCapture(event.pointerId);
};

image.onpointermove = (event) => {
  if (drag?.pointerId !== event.pointerId) return;
  const [[x1, y1], [x2, y2]] = [drag.anchor, toFramePoint(event)];
  drag.box = [Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)];
  drafts.set(drag.id, drag);
  renderRegions(connection.state);
};

image.onpointerup = image.onpointercancel = async (event) => {
  if (drag?.pointerId !== event.pointerId) return;
  const draft = drag;
  const { id, kind, box, view } = draft;
  drag = null;
  if (event.type === "pointerup" && box && Math.min(box[2], box[3]) >= MIN_DRAG_PX * getPixelScale()) {
    const parameters = { id, kind, box, view };
    await sendAction({ name: "set_region", key: id, label: "Setting the region", parameters });
  }
  if (drafts.get(id) === draft) drafts.delete(id);
  renderRegions(connection.state);
};

// Even under `touch-action: none`, Chromium ends a quick drag with an invisible fling, and spends
// the next tap on stopping it.
image.addEventListener("touchstart", (event) => drag && event.preventDefault(), { passive: false });
