// The question before anything is deleted.

import { $, setText } from "./dom.js";

const dialog = $("#delete-dialog");

// The second half of a double click must not answer the question that the first half asked.
dialog.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());

/** Resolves with whether the user agreed. `note` says what else is lost. */
export async function confirmDeletion(name, note = "") {
  if (dialog.open) return false;
  setText($("#delete-name"), name);
  setText($("#delete-note"), note);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue === "delete";
}
