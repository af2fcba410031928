// The API key: asked for when the service wants one, and kept for as long as the tab.

import { $, setText } from "./dom.js";
import { forgetAllJobs } from "./kept.js";

const STORED = "segcore.key";
const dialog = $("#key-dialog");
const forget = $("#forget-key");
let asking = null;
let accepted = false;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Call it once the page shows what the present key may see. */
export const noteAccepted = () => (accepted = true);

/** Resolves once a key has been entered. Requests that are refused together share one question. */
export function askForKey(complaint) {
  asking ??= new Promise((resolve) => {
    const form = $("form", dialog);
    setText($("#key-error"), complaint);
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(STORED, form.elements.key.value.trim());
      // The new key may be another tenant's, who must see nothing of the last one's.
      if (accepted) return location.reload();
      forget.hidden = false;
      asking = null;
      form.reset();
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

// Nothing on the page works without the key, so the question stays.
dialog.addEventListener("close", () => asking && dialog.showModal());

forget.hidden = !currentKey();
forget.addEventListener("click", async () => {
  sessionStorage.clear();
  await forgetAllJobs();
  location.reload();
});
