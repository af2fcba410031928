// One job: its progress while it runs, then its result or the reason why there is none.

import { call, deleteJob, isActive, jobPath } from "./api.js";
import { confirmDeletion } from "./confirm.js";
import { connection } from "./connection.js";
import { $, attempt, clone, element, setProgress, setText } from "./dom.js";
import { showEditor } from "./editor/editor.js";
import { showFiles } from "./files.js";
import { follow } from "./follow.js";
import * as format from "./format.js";
import { refreshJobs, updateListedJob } from "./job-list.js";
import { forgetJob } from "./kept.js";

export async function showJob(view, id, signal) {
  view.replaceChildren(clone("job-view"));
  const root = $(".job", view);
  const error = $("#job-error", root);
  const act = (button, action) =>
    $(button, root).addEventListener("click", () => attempt($("#action-error", root), action));
  act("#cancel", () => call("POST", jobPath(id, "/cancel")));
  act("#delete", () => remove(id, $("#job-name", root).textContent));
  $("#again", root).href = `#again=${encodeURIComponent(id)}`;

  try {
    const job = await follow(id, {
      signal,
      onChange: (job) => showState(root, job),
      onOutage: (outage) => setText(error, `${outage.message} Still trying…`),
    });
    refreshJobs();
    if (job.parent_id) location.replace(`#job=${job.parent_id}`);
    else if (job.status === "succeeded") await showResult(root, job, signal);
  } catch (failure) {
    if (signal.aborted) return;
    if (failure.status === 404) {
      setText($("#job-name", root), "Job not found");
      $("#progress", root).hidden = $("#job-actions", root).hidden = true;
    }
    setText(error, failure.message);
    if (!failure.temporary) return;
    const again = () => showJob(view, id, signal);
    connection.addEventListener("recovered", again, { once: true, signal });
  }
}

function showState(root, job) {
  const active = isActive(job);
  const cancel = $("#cancel", root);
  if (!active && document.activeElement === cancel) $("h1", root).focus();
  cancel.hidden = !active;
  $("#again", root).hidden = active;
  document.title = `${job.video_name} · segcore`;
  setText($("#job-name", root), job.video_name);
  setText($("#job-facts", root), format.settings(job.params));
  setText($("#job-status", root), format.state(job));
  setText($("#job-error", root), job.status === "failed" ? failureText(job.error) : "");
  const warnings = job.warnings.map((textContent) => element("li", { textContent }));
  $("#warnings", root).replaceChildren(...warnings);
  $("#job-actions", root).hidden = false;
  $("#cancelled", root).hidden = job.status !== "cancelled";
  $("#progress", root).hidden = !active;
  if (active) showProgress(root, job);
  updateListedJob(job);
}

const failureText = ({ message, retryable }) =>
  `The job failed. ${message}${retryable ? " Segmenting it again may work." : ""}`;

function showProgress(root, job) {
  const { frames_done: done, frames_total: total, fraction, eta_seconds: left } = job.progress;
  const counts = [
    done &&
      (total
        ? `${format.number(done)} of ${format.count(total, "frame")}`
        : format.count(done, "frame")),
    left && `about ${format.duration(left)} left`,
  ];
  setText($("#phase", root), format.state(job));
  setText($("#counts", root), format.dotted(...counts));
  setProgress($("progress", root), fraction || null);
  if (job.preview) Object.assign($("#preview", root), { src: job.preview, hidden: false });
}

async function showResult(root, job, signal) {
  const manifest = await call("GET", jobPath(job.id, "/manifest"), { signal });
  const facts = [
    format.settings(job.params),
    `${manifest.width}×${manifest.height}`,
    format.count(manifest.frame_count, "frame"),
    manifest.shots.length > 1 && format.count(manifest.shots.length, "shot"),
    job.from_job && "regrouped",
  ];
  setText($("#job-facts", root), format.dotted(...facts));

  const result = $("#result", root);
  if (!manifest.files.includes("labels.mkv")) {
    showFiles(result, job, signal);
    throw new Error("This job was asked for no labels, so it cannot be viewed or exported here.");
  }
  await showEditor(result, job, manifest, signal);
}

async function remove(id, name) {
  if (!(await confirmDeletion(name, "Its result, objects and exports go with it."))) return;
  await deleteJob(id);
  await forgetJob(id);
  location.replace("#");
  refreshJobs();
}
