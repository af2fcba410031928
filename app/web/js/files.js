// A result's files and its exports, with their progress.

import { call, deleteJob, fileUrl, isActive, jobPath } from "./api.js";
import { confirmDeletion } from "./confirm.js";
import { $, attempt, clone, element, reporting, setProgress, setText, syncRows } from "./dom.js";
import * as format from "./format.js";
import { coalesced } from "./time.js";

// Polled, because a browser allows only six connections and each event stream would hold one.
const POLL_MS = 500;
const RETRY_MS = 2000;
const PLAYABLE = ["video/mp4", "video/webm"];
const STYLES = {
  cartoon: "Cartoon video",
  painterly: "Video in brush strokes",
  mean: "Video in flat colours",
  keyframe: "Video in key-frame colours",
  outlines: "Video with outlines",
  ids: "Video in id colours",
  paint: "Video with your own paint",
  source: "Video from the source",
};
const KINDS = { svg: "SVG", coco: "COCO", lines: "Ink lines", coordinates: "Texture coordinates" };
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

  /** Fills a row, for the `file` of a job if there is one yet. */
  function fill(row, id, file, name, detail) {
    setText($(".name", row), name);
    setText($(".detail", row), detail);
    const offer = (selector, verb, shown, action) =>
      Object.assign($(selector, row), {
        hidden: !shown,
        ariaLabel: `${verb} ${name}`,
        onclick: () => attempt(error, () => open(id, file.name, verb, action)),
      });
    offer(".download", "Download", file, (href) => element("a", { href, download: "" }).click());
    offer(".play", "Play", PLAYABLE.includes(file?.media_type), play);
  }

  function updateExportRow(row, job) {
    const [file] = job.artefacts;
    const name = title(job.export ?? { kind: job.export_kind });
    const outcome = file ? format.bytes(file.bytes) : (job.error?.message ?? format.state(job));
    const made = format.moment(job.created_at);
    fill(row, job.id, file, name, format.dotted(...details(job.export ?? {}), made, outcome));
    if (row.dataset.status && row.dataset.status !== job.status && !isActive(job)) {
      setText($("#files-status", slot), `${name}: ${format.state(job)}`);
    }
    row.dataset.status = job.status;
    Object.assign($(".remove", row), {
      ariaLabel: `Delete ${name}`,
      onclick: () => attempt(error, () => remove(job.id, name)),
    });
    Object.assign($("progress", row), { hidden: !isActive(job), ariaLabel: name });
    setProgress($("progress", row), job.progress.fraction || null);
  }

  async function remove(id, name) {
    if (!(await confirmDeletion(`the export “${name}”`))) return;
    await deleteJob(id);
    $("#files-title", slot).focus();
    await refresh();
  }

  const newRow = () => $("li", clone("file-row"));
  const refresh = coalesced(async () => {
    let delay = RETRY_MS;
    await reporting($("#list-error", slot), async () => {
      const { items } = await call("GET", jobPath(job.id, "/exports?limit=200"), { signal });
      syncRows($("#export-list", slot), items, newRow, updateExportRow);
      delay = items.some(isActive) ? POLL_MS : null;
    });
    clearTimeout(timer);
    if (delay && !signal.aborted) timer = setTimeout(refresh, delay);
  });

  for (const file of job.artefacts) {
    const row = $("#artefact-list", slot).appendChild(newRow());
    $(".remove", row).remove();
    fill(row, job.id, file, file.name, format.dotted(CONTENTS[file.name], format.bytes(file.bytes)));
  }
  refresh();
  return refresh;
}

async function open(id, name, verb, action) {
  try {
    action(await fileUrl(id, name));
  } catch (failure) {
    failure.message = `Could not ${verb.toLowerCase()} ${name}. ${failure.message}`;
    throw failure;
  }
}

function play(url) {
  const dialog = $("#video-dialog");
  const [video, error] = [$("video", dialog), $(".error", dialog)];
  setText(error, "");
  video.onerror = () => setText(error, "This browser cannot play it. Download it instead.");
  video.src = url;
  dialog.onclose = () => video.pause();
  dialog.showModal();
}

function title({ kind, style, form, objects = [] }) {
  if (kind === "render" && style) return STYLES[style];
  if (kind !== "matte") return KINDS[kind] ?? format.capitalised(kind);
  const noun = ["webm", "prores", "rgba"].includes(form) ? "Cut-out" : "Matte";
  return objects.length ? `${noun} of ${objects.join(", ")}` : noun;
}

/** What tells two exports of one title apart. */
function details(spec) {
  const { first_frame: first, last_frame: last, only, except, recolour = {} } = spec;
  const changed = (name, usual) =>
    spec[name] !== undefined && spec[name] !== usual && `${name.replace("_", " ")} ${spec[name]}`;
  return [
    spec.form,
    spec.regions && format.count(spec.regions, "region"),
    changed("lines", 0.5),
    changed("shading", 0.5),
    changed("line_width", 1),
    changed("brush_size", 1),
    only?.length && `only ${only.join(", ")}`,
    except?.length && `all but ${except.join(", ")}`,
    ...Object.entries(recolour).map(([name, colour]) => `${name} in ${colour}`),
    changed("background", null),
    spec.edge && `${spec.edge} edge`,
    spec.invert && "inverted",
    (first > 0 || Number.isInteger(last)) && `frames ${first ?? 0} to ${last ?? "the end"}`,
  ];
}
