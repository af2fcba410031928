// The upload under way. Its panel stands above every view, so opening a job does not hide it.

import { upload } from "./api.js";
import { $, setProgress, setText } from "./dom.js";
import * as format from "./format.js";

const panel = $("#upload");

export const isUploading = () => !panel.hidden;

/**
 * Stores a file, and resolves with the service's video. No job exists yet, so a cancelled upload
 * leaves none; the service deletes a video for which no job comes.
 */
export async function uploadVideo(file) {
  const uploading = new AbortController();
  const body = new FormData();
  body.set("keep", "false");
  body.set("video", file);

  function showProgress(fraction) {
    const sent = `${format.bytes(Math.round(fraction * file.size))} of ${format.bytes(file.size)}`;
    setText($("#upload-text"), fraction < 1 ? `Uploading: ${sent}` : "Checking the video");
    setProgress($("progress", panel), fraction < 1 ? fraction : null);
  }

  setText($("#upload-name"), file.name);
  setText($("#upload-error"), "");
  showProgress(0);
  panel.hidden = false;
  $("#cancel-upload").onclick = () => uploading.abort();
  $("#cancel-upload").focus();
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: uploading.signal });
  try {
    return await upload("v1/videos", body, showProgress, uploading.signal);
  } finally {
    uploading.abort();
    panel.hidden = true;
  }
}
