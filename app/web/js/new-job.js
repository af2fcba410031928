// The form that uploads a video, or segments an earlier job's video again.

import { call, jobPath, upload } from "./api.js";
import { $, clone, reporting, setProgress, setText } from "./dom.js";
import * as format from "./format.js";
import { readFields, showRelevantParts } from "./forms.js";
import { refreshJobs } from "./job-list.js";

/** Returns a call that takes the DataTransfer of a drop on the page. */
export function showNewJob(view, earlierId, signal) {
  view.replaceChildren(clone("new-view"));
  const form = $("form", view);
  const error = $(".error", form);
  const settings = $("#settings", form);
  /** A File, or the id of a video that the service already has. */
  let video = null;

  function choose(chosen, name, note) {
    video = chosen;
    $(".drop", form).classList.add("chosen");
    setText($("#file-name", form), name);
    setText($("#file-note", form), `${note} · drop or choose another to replace it`);
    setText(error, "");
  }

  function chooseFile(file) {
    if (file && !settings.disabled) choose(file, file.name, format.bytes(file.size));
  }

  function takeDrop({ files, items }) {
    if (files.length === 1 && !items[0].webkitGetAsEntry()?.isDirectory) chooseFile(files[0]);
    else setText(error, "Drop one file at a time. A sequence of images goes in a zip.");
  }

  async function copyEarlier() {
    const job = await call("GET", jobPath(earlierId), { signal });
    choose(job.video_id, job.video_name, "Already uploaded");
    for (const { name } of form.querySelectorAll("[name]")) {
      form.elements[name].value = job.params[name] ?? "";
    }
    $("details", form).open = [...form.querySelectorAll("details input")].some((i) => i.value);
    form.dispatchEvent(new Event("change"));
  }

  async function submit() {
    if (!video) {
      $("#file", form).focus();
      throw new Error("Choose a video first.");
    }
    const params = readFields(form);
    setText(error, "");
    settings.disabled = true;
    try {
      const job = await (video instanceof File
        ? uploadJob(form, video, params)
        : call("POST", "v1/jobs", { body: { video_id: video, params } }));
      refreshJobs();
      // An upload goes on while the user looks at another job, and must not pull them away.
      if (!signal.aborted) location.hash = `job=${job.id}`;
    } catch (failure) {
      if (!signal.aborted || failure.name === "AbortError") throw failure;
      setText($("#upload-error"), `${video.name} was not accepted. ${failure.message}`);
    } finally {
      settings.disabled = false;
    }
  }

  showRelevantParts(form);
  setText($("#upload-error"), "");
  $("#file", form).addEventListener("change", (event) => chooseFile(event.target.files[0]));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!settings.disabled) reporting(error, submit);
  });
  // The browser can only point at a bad value that is in view.
  form.addEventListener(
    "invalid",
    (e) => e.target.closest("details")?.toggleAttribute("open", true),
    true,
  );
  if (earlierId) reporting(error, copyEarlier);
  return takeDrop;
}

async function uploadJob(form, file, params) {
  const [panel, submit, cancel] = ["#upload", "#submit", "#cancel-upload"].map((id) => $(id, form));
  const uploading = new AbortController();
  const body = new FormData();
  body.set("params", JSON.stringify(params));
  body.set("video", file);

  function showProgress(fraction) {
    const sent = `${format.bytes(Math.round(fraction * file.size))} of ${format.bytes(file.size)}`;
    setText($("#upload-text", form), fraction < 1 ? `Uploading: ${sent}` : "Checking the video");
    setProgress($("progress", panel), fraction < 1 ? fraction : null);
  }

  showProgress(0);
  [panel.hidden, submit.hidden] = [false, true];
  cancel.onclick = () => uploading.abort();
  cancel.focus();
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: uploading.signal });
  try {
    return await upload("v1/jobs", body, showProgress, uploading.signal);
  } finally {
    uploading.abort();
    [panel.hidden, submit.hidden] = [true, false];
    submit.focus();
  }
}
