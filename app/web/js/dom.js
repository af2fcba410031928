// Small helpers over the DOM. Text only ever goes in through textContent.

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

/** Runs `action`, and shows in `slot` why it failed, if it does. */
export async function reporting(slot, action) {
  try {
    await action();
    setText(slot, "");
  } catch (error) {
    if (error.name !== "AbortError") setText(slot, error.message);
  }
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
