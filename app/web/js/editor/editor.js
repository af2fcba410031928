// A finished result: the picture and its timeline, beside the controls that decide what it shows.

import { connection } from "../connection.js";
import { $, clone } from "../dom.js";
import { showFiles } from "../files.js";
import { readFields, showRelevantParts, writeFields } from "../forms.js";
import { keepFields, keptFields, keptImages } from "../kept.js";
import { startExportForm } from "./export-form.js";
import { Objects } from "./objects.js";
import { startObjectsPanel } from "./objects-panel.js";
import { startPlayer } from "./player.js";
import { startRegionsPanel } from "./regions-panel.js";
import { Stage } from "./stage.js";
import { startStylePanel } from "./style-panel.js";
import { startTimeline } from "./timeline.js";

export async function showEditor(slot, job, manifest, signal) {
  const objects = new Objects(job.id, signal);
  const [images] = await Promise.all([keptImages(job.id), objects.refresh()]);
  signal.throwIfAborted();
  slot.replaceChildren(clone("editor-view"));
  const root = $("#editor", slot);
  const stage = new Stage(root, job.id, manifest, signal);
  const player = startPlayer(root, manifest, {
    signal,
    load: (index, playing) => stage.load(index, panels[tab()].picture(index, playing)),
    show: (frame) => stage.show(frame),
  });
  const tab = () => readFields(root).tab;

  /** What the panels share. Each has `picture(frame, playing)`, which says what the stage shows. */
  const editor = { root, job, manifest, objects, player, signal };
  const regions = startRegionsPanel(editor);
  const style = startStylePanel(editor, regions, images);
  const refreshFiles = showFiles($("#files-slot", slot), job, signal);
  const panels = {
    regions,
    style,
    objects: startObjectsPanel(editor),
    export: startExportForm(editor, regions, style, refreshFiles),
  };
  startTimeline(editor);
  showRelevantParts(root);
  restoreFields(root, job.id, player);

  const update = () => {
    root.dataset.tab = tab();
    player.refresh();
  };
  root.addEventListener("input", update);
  objects.addEventListener("masks", update);
  connection.addEventListener("recovered", update, { signal });
  update();
}

/** A reload or a new tab opens on the same frame, level and look. */
function restoreFields(root, id, player) {
  writeFields(root, keptFields(id));
  const save = () => keepFields(id, readFields(root, "[name]"));
  root.addEventListener("input", save);
  player.addEventListener("rest", save);
}
