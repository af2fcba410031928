// One job: its progress while it runs, then its result or the reason why there is none.

import { call, isActive, jobPath, read } from "./api.js";
import { $, clone, reporting, setProgress, setText } from "./dom.js";
import { showFiles } from "./exports/files.js";
import { startExportForm } from "./exports/form.js";
import { follow } from "./follow.js";
import * as format from "./format.js";
import { refreshJobs, updateListedJob } from "./job-list.js";
import { startViewer } from "./result/viewer.js";

export async function showJob(view, id, signal) {
  view.replaceChildren(clone("job-view"));
  const root = $(".job", view);
  const error = $("#job-error", root);
  const act = (button, action) =>
    $(button, root).addEventListener("click", () => reporting($("#action-error", root), action));
  act("#cancel", () => call("POST", jobPath(id, "/cancel")));
  act("#delete", () => deleteJob(id, $("#job-name", root).textContent));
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
  setText($("#counts", root), counts.filter(Boolean).join(" · "));
  setProgress($("progress", root), fraction || null);
  if (job.preview) Object.assign($("#preview", root), { src: job.preview, hidden: false });
}

async function showResult(root, job, signal) {
  const manifest = await (await read(job.id, "/manifest", {}, signal)).json();
  const facts = [
    format.settings(job.params),
    `${manifest.width}×${manifest.height}`,
    format.count(manifest.frame_count, "frame"),
    manifest.shots.length > 1 && format.count(manifest.shots.length, "shot"),
  ];
  setText($("#job-facts", root), facts.filter(Boolean).join(" · "));

  const result = $("#result", root);
  if (!manifest.files.includes("labels.mkv")) {
    showFiles(result, job, signal);
    throw new Error("This job was asked for no labels, so it cannot be viewed or exported here.");
  }
  result.replaceChildren(clone("result-view"));
  const viewer = startViewer($("#viewer", result), job.id, manifest, signal);
  const refreshFiles = showFiles($("#files-slot", result), job, signal);
  startExportForm($("#export", result), job.id, manifest, viewer, refreshFiles);
}

async function deleteJob(id, name) {
  const dialog = $("#delete-dialog");
  setText($("#delete-name"), name);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  if (dialog.returnValue !== "delete") return;
  await call("DELETE", jobPath(id));
  location.replace("#");
  refreshJobs();
}
