// Groups of fields that are named as the API names them.

import { $ } from "./dom.js";
import { capitalised } from "./format.js";

const isChosen = (field) => field.type !== "radio" || field.checked;

function typed(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.value === "") return null;
  return ["number", "range"].includes(field.type) ? field.valueAsNumber : field.value;
}

/** The values of the named fields under `root`, typed. An empty one is null. */
export function readFields(root, selector = "[name]:enabled") {
  const fields = [...root.querySelectorAll(selector)].filter(isChosen);
  return Object.fromEntries(fields.map((field) => [field.name, typed(field)]));
}

/** Sets the fields that `values` names. A choice that is not on offer is left as it is. */
export function writeFields(root, values) {
  for (const field of root.querySelectorAll("[name]")) {
    const value = values[field.name];
    if (value === undefined) continue;
    if (field.type === "checkbox") field.checked = value;
    else if (field.type === "radio") field.checked ||= field.value === value;
    else if (!field.options || [...field.options].some((option) => option.value === value)) {
      field.value = value ?? "";
    }
  }
  root.dispatchEvent(new Event("input"));
}

/** Keeps each `data-when="name=a,b"` part shown and enabled only while that field has such a value. */
export function showRelevantParts(root) {
  const update = () => {
    const fields = readFields(root, "[name]");
    for (const part of root.querySelectorAll("[data-when]")) {
      const [name, values] = part.dataset.when.split("=");
      part.hidden = part.disabled = !values.split(",").includes(fields[name]);
    }
  };
  root.addEventListener("input", update);
  update();
}

/** Has the browser refuse the form while `isInOrder(low, high)` is false of two filled fields. */
export function requireOrder(low, high, isInOrder, message) {
  high.form.addEventListener("input", () => {
    const fine = !low.value || !high.value || isInOrder(low.valueAsNumber, high.valueAsNumber);
    high.setCustomValidity(fine ? "" : message);
  });
}

/** Runs `action`, and rewords a refusal with the labels of the form's own fields. */
export async function inFormsWords(form, action) {
  try {
    return await action();
  } catch (error) {
    const sentences = (error.fields ?? []).map(({ field, message }) => {
      const input = $(`[name="${CSS.escape(field.split(".").at(-1))}"]`, form);
      const label = input?.ariaLabel ?? input?.labels[0]?.firstChild.textContent.trim();
      return label && `${label}: ${message}`;
    });
    if (form.elements[error.message.split(" ")[0]]) error.message = capitalised(error.message);
    if (sentences.length && sentences.every(Boolean)) error.message = sentences.join(" ");
    throw error;
  }
}
