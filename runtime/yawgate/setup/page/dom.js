// DOM helpers. Elements are built from nodes and never from markup, so text stays text.

export const $ = (selector) => document.querySelector(selector);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const createHtml = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const createSvg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function createButton(text, onclick, attributes = {}) {
  return Object.assign(createHtml("button", attributes, text), { onclick });
}

const renderedData = new Map();

/** Rebuild an element's children only when `data` has changed, so that a tap keeps its target. */
export function renderChildren(selector, data, build) {
  const key = JSON.stringify(data);
  if (renderedData.get(selector) === key) return;
  renderedData.set(selector, key);
  $(selector).replaceChildren(...build(data));
}

/** Set an element's text, or hide the element if `text` is empty. */
export function renderText(selector, text) {
  $(selector).hidden = !text;
  renderChildren(selector, text ?? "", (value) => [value]);
}

export const toRadians = (degrees) => (degrees * Math.PI) / 180;

export function formatAngle(degrees) {
  const rounded = Math.round(degrees);
  return `${rounded > 0 ? "+" : rounded < 0 ? "−" : ""}${Math.abs(rounded)}°`;
}

/** A random id. `crypto.randomUUID` is not available over plain HTTP. */
export const createId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
