// Shows the view that the address names: #job=ID, #again=ID, or else the form for a new video.

import { $ } from "./dom.js";
import { markOpenJob, startJobList } from "./job-list.js";
import { showJob } from "./job-view.js";
import { showNewJob } from "./new-job.js";

const view = $("#view");
let leaving = new AbortController();
let takeDrop = null;

function route() {
  leaving.abort();
  leaving = new AbortController();
  const address = new URLSearchParams(location.hash.slice(1));
  const id = address.get("job");
  markOpenJob(id);
  document.title = "segcore";
  takeDrop = null;
  if (id) showJob(view, id, leaving.signal);
  else takeDrop = showNewJob(view, address.get("again"), leaving.signal);
}

function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const highlight = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", (event) => event.relatedTarget || highlight(false));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    highlight(false);
    if (!takeDrop) {
      history.pushState(null, "", "#");
      route();
    }
    takeDrop(event.dataTransfer);
  });
}

addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
  $("h1", view).focus({ preventScroll: true });
});
$("#to-jobs").addEventListener("click", () => $("#jobs-title").focus());
acceptDrops();
startJobList();
route();
