// The list of earlier jobs.

import { call, isActive, jobPath, send } from "./api.js";
import { $, clone, reporting, setText, syncRows } from "./dom.js";
import * as format from "./format.js";
import { coalesced } from "./time.js";

const PAGE = 20;
const BUSY_MS = 2000;
const IDLE_MS = 20_000;

const list = $("#job-list");
let pages = 1;
let openId = null;
let timer;

export const refreshJobs = coalesced(async () => {
  let delay = BUSY_MS;
  await reporting($("#jobs-error"), async () => {
    const jobs = [];
    const query = new URLSearchParams({ kind: "segment", limit: PAGE });
    let more = true;
    for (let page = 0; page < pages && more; page++) {
      const { items, next_cursor: cursor } = await call("GET", `v1/jobs?${query}`);
      jobs.push(...items);
      query.set("cursor", cursor);
      more = cursor !== null;
    }
    syncRows(list, jobs, () => $("li", clone("job-row")), updateRow);
    markOpenJob(openId);
    $("#no-jobs").hidden = jobs.length > 0;
    $("#more-jobs").hidden = !more;
    if (!jobs.some(isActive)) delay = IDLE_MS;
  });
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refreshJobs(), delay);
});

export function startJobList() {
  $("#more-jobs").addEventListener("click", async () => {
    const shown = list.children.length;
    pages++;
    await refreshJobs();
    list.children[shown]?.firstElementChild.focus();
  });
  document.addEventListener("visibilitychange", () => document.hidden || refreshJobs());
  refreshJobs();
}

export function markOpenJob(id) {
  openId = id;
  for (const row of list.children) $("a", row).ariaCurrent = row.dataset.id === id ? "page" : null;
}

/** Keeps the open job's row in step with its view, between two readings of the list. */
export function updateListedJob(job) {
  const row = [...list.children].find((row) => row.dataset.id === job.id);
  if (row) updateRow(row, job);
}

function updateRow(row, job) {
  const { fraction } = job.progress;
  const percent = job.status === "running" && fraction ? ` ${Math.floor(fraction * 100)}%` : "";
  const finished = job.status === "succeeded";
  if (finished && row.dataset.status !== job.status) inSight.observe(row);
  row.dataset.status = job.status;
  $("a", row).href = `#job=${job.id}`;
  $("a", row).title = job.video_name;
  setText($(".name", row), job.video_name);
  setText($(".detail", row), format.settings(job.params));
  setText($(".state", row), finished ? format.moment(job.created_at) : format.state(job) + percent);
}

// One at a time, so that thumbnails never crowd out the frames of the open job.
let thumbnails = Promise.resolve();
const inSight = new IntersectionObserver((entries) => {
  for (const { target: row } of entries.filter((entry) => entry.isIntersecting)) {
    inSight.unobserve(row);
    // A job that was asked for no labels has no picture, and keeps its blank tile.
    thumbnails = thumbnails.then(() => drawThumbnail(row)).catch(() => {});
  }
});

async function drawThumbnail(row) {
  const response = await send("GET", jobPath(row.dataset.id, "/frames/0?view=source&format=jpeg"));
  const canvas = $("canvas", row);
  const options = { resizeWidth: 160, resizeQuality: "medium" };
  const picture = await createImageBitmap(await response.blob(), options);
  [canvas.width, canvas.height] = [picture.width, picture.height];
  canvas.getContext("2d").drawImage(picture, 0, 0);
}
