// Small helpers over the DOM. Text only ever goes in through textContent.

import { connection } from "./connection.js";

export const $ = (selector, root = document) => root.querySelector(selector);

export const clone = (template) => document.getElementById(template).content.cloneNode(true);

/** Leaves equal text alone, so that a live region does not repeat itself. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** `fraction` is null while the total is unknown. */
export function setProgress(bar, fraction) {
  if (fraction === null) bar.removeAttribute("value");
  else bar.value = fraction;
}

export function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** Runs `action`, and shows in `slot` why it failed, if it does. An outage's message ends with it. */
export async function reporting(slot, action) {
  try {
    await action();
    setText(slot, "");
  } catch (error) {
    if (error.name === "AbortError") return;
    setText(slot, error.message);
    const clear = () => slot.textContent === error.message && setText(slot, "");
    if (error.temporary) connection.addEventListener("recovered", clear, { once: true });
  }
}

/** Like `reporting`, for what the user has just asked for: a failure is scrolled into view. */
export async function attempt(slot, action) {
  await reporting(slot, action);
  if (slot.textContent) slot.scrollIntoView({ block: "nearest" });
}

/** Calls `take` with each file that is chosen, also if it is the same as the last. */
export function onFile(input, take) {
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = "";
    if (file) take(file);
  });
}

/**
 * Makes `list` show `items`, by their ids. Rows that stay are not rebuilt or moved, so they keep
 * the keyboard's focus.
 */
export function syncRows(list, items, create, update) {
  const wanted = new Set(items.map((item) => item.id));
  const rows = new Map();
  for (const row of [...list.children]) {
    if (wanted.has(row.dataset.id)) rows.set(row.dataset.id, row);
    else row.remove();
  }
  items.forEach((item, place) => {
    const row = rows.get(item.id) ?? create(item);
    row.dataset.id = item.id;
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
    update(row, item);
  });
}

/** Offers `[value, text]` pairs. The chosen one stays chosen while it is among them. */
export function setOptions(select, pairs) {
  const create = ({ id, text }) => new Option(text, id);
  const items = pairs.map(([id, text]) => ({ id, text }));
  syncRows(select, items, create, () => {});
}
