// The form that uploads a video, or segments an earlier job's video again.

import { call, jobPath, order } from "./api.js";
import { $, attempt, clone, onFile, setText } from "./dom.js";
import * as format from "./format.js";
import { inFormsWords, readFields, requireOrder, showRelevantParts, writeFields } from "./forms.js";
import { refreshJobs } from "./job-list.js";
import { isUploading, uploadVideo } from "./upload.js";

/** Returns a call that takes the DataTransfer of a drop on the page. */
export function showNewJob(view, earlierId, signal) {
  view.replaceChildren(clone("new-view"));
  const form = $("form", view);
  const error = $(".error", form);
  const settings = $("#settings", form);
  /** A File, or the `{id, name}` of a video that the service already has. */
  let video = null;
  /** The earlier job's parameters that have no field here. */
  let carried = {};

  function choose(chosen) {
    video = chosen;
    const note = video instanceof File ? format.bytes(video.size) : "Already uploaded";
    $(".drop", form).classList.add("chosen");
    setText($("#file-name", form), video.name);
    setText($("#file-note", form), `${note} · drop or choose another to replace it`);
    setText(error, "");
  }

  function takeDrop({ files, items }) {
    attempt(error, () => {
      if (files.length !== 1 || items[0].webkitGetAsEntry()?.isDirectory) {
        throw new Error("Drop one file at a time. A sequence of images goes in a zip.");
      }
      if (!settings.disabled) choose(files[0]);
    });
  }

  async function copyEarlier() {
    const job = await call("GET", jobPath(earlierId), { signal });
    choose({ id: job.video_id, name: job.video_name });
    writeFields(form, job.params);
    $("details", form).open = [...form.querySelectorAll("details input")].some((i) => i.value);
    const others = Object.entries(job.given_params).filter(([name]) => !form.elements[name]);
    carried = Object.fromEntries(others);
    const textContent = `Kept from the earlier job: ${Object.keys(carried).join(", ")}.`;
    Object.assign($("#carried", form), { textContent, hidden: !others.length });
  }

  async function submit() {
    if (!video) {
      $("#file", form).focus();
      throw new Error("Choose a video first.");
    }
    if (isUploading()) throw new Error("Wait for the upload above to end, or cancel it.");
    const params = { ...carried, ...readFields(form) };
    setText(error, "");
    settings.disabled = true;
    try {
      // It stays chosen, so that a refusal of the settings costs no second upload.
      if (video instanceof File) choose(await uploadVideo(video));
      const job = await inFormsWords(form, () => order("v1/jobs", { video_id: video.id, params }));
      refreshJobs();
      // An upload goes on while the user looks at another job, and must not pull them away.
      if (!signal.aborted) location.hash = `job=${job.id}`;
    } catch (failure) {
      if (!signal.aborted || failure.name === "AbortError") throw failure;
      setText($("#upload-error"), `${video.name} was not accepted. ${failure.message}`);
    } finally {
      settings.disabled = false;
      $("#submit", form).focus();
    }
  }

  showRelevantParts(form);
  const { start, end } = form.elements;
  requireOrder(start, end, (from, to) => from < to, "The end must be after the start.");
  setText($("#upload-error"), "");
  onFile($("#file", form), choose);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!settings.disabled) attempt(error, submit);
  });
  // The browser can only point at a bad value that is in view.
  form.addEventListener(
    "invalid",
    (e) => e.target.closest("details")?.toggleAttribute("open", true),
    true,
  );
  if (earlierId) attempt(error, copyEarlier);
  return takeDrop;
}
