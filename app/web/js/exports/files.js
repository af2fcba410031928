// A result's files and its exports, with their progress.

import { call, download, isActive, jobPath } from "../api.js";
import { $, clone, reporting, setProgress, setText, syncRows } from "../dom.js";
import * as format from "../format.js";
import { coalesced } from "../time.js";

// Polled, because a browser allows only six connections and each event stream would hold one.
const POLL_MS = 500;
const RETRY_MS = 2000;
const KINDS = { render: "Video", svg: "SVG", coco: "COCO" };
const CONTENTS = {
  "regions.mp4": "Region-coloured video",
  "fields.mp4": "Motion, segments and distances",
  "labels.mkv": "Each pixel’s id, lossless",
  "manifest.json": "Regions, shots and levels",
};

/** Returns a call that reads the list of exports again. */
export function showFiles(slot, job, signal) {
  slot.replaceChildren(clone("files-view"));
  const error = $("#files-error", slot);
  let timer;

  function newRow(onDownload, onRemove) {
    const row = $("li", clone("file-row"));
    $(".download", row).addEventListener("click", () => reporting(error, () => onDownload(row)));
    if (onRemove) $(".remove", row).addEventListener("click", () => reporting(error, onRemove));
    else $(".remove", row).remove();
    return row;
  }

  const newExportRow = ({ id }) =>
    newRow(
      (row) => download(id, $(".name", row).textContent),
      async () => {
        await call("DELETE", jobPath(id));
        $("#files-title", slot).focus();
        await refresh();
      },
    );

  function updateExportRow(row, job) {
    const [file] = job.artefacts;
    const name = file?.name ?? KINDS[job.export_kind] ?? format.capitalised(job.export_kind);
    const outcome = file ? format.bytes(file.bytes) : (job.error?.message ?? format.state(job));
    const { summary } = job.metadata;
    label(row, name, typeof summary === "string" ? `${summary} · ${outcome}` : outcome);
    if (row.dataset.status && row.dataset.status !== job.status && !isActive(job)) {
      setText($("#files-status", slot), `${name}: ${format.state(job)}`);
    }
    row.dataset.status = job.status;
    $(".download", row).hidden = !file;
    const remove = $(".remove", row);
    remove.title = remove.ariaLabel = `${isActive(job) ? "Cancel" : "Delete"} ${name}`;
    Object.assign($("progress", row), { hidden: !isActive(job), ariaLabel: name });
    setProgress($("progress", row), job.progress.fraction || null);
  }

  const refresh = coalesced(async () => {
    let delay = RETRY_MS;
    await reporting(error, async () => {
      const { items } = await call("GET", jobPath(job.id, "/exports?limit=200"), { signal });
      syncRows($("#export-list", slot), items, newExportRow, updateExportRow);
      delay = items.some(isActive) ? POLL_MS : null;
    });
    clearTimeout(timer);
    if (delay && !signal.aborted) timer = setTimeout(refresh, delay);
  });

  for (const { name, bytes } of job.artefacts) {
    const row = newRow(() => download(job.id, name));
    label(row, name, [CONTENTS[name], format.bytes(bytes)].filter(Boolean).join(" · "));
    $("#artefact-list", slot).append(row);
  }
  refresh();
  return refresh;
}

function label(row, name, detail) {
  setText($(".name", row), name);
  setText($(".detail", row), detail);
  $(".download", row).ariaLabel = `Download ${name}`;
}
