// Marking objects on the picture, tracking them, and correcting them on any frame.

import { confirmDeletion } from "../confirm.js";
import { $, attempt, clone, element, onFile, setProgress, setText, syncRows } from "../dom.js";
import * as format from "../format.js";
import { readFields } from "../forms.js";
import { base64 } from "./images.js";
import { isMarked, promptedFrames, withoutFrame } from "./objects.js";
import { isTyping } from "./player.js";
import { place, startPointer } from "./pointer.js";

const TRACKERS = { graph: "the graph", sam2: "SAM 2" };

const isWaiting = (object) => isMarked(object) && ["untracked", "failed"].includes(object.state);

export function startObjectsPanel({ root, manifest, objects, player, signal }) {
  const error = $("#objects-error", root);
  const isOpen = () => root.dataset.tab === "objects";
  const act = (action) => attempt(error, action);

  /** An edit belongs to the frame on the screen, which is not the slider's while that one loads. */
  function edit(change) {
    const { frame } = player;
    const saved = objects.edit((prompts) => change(prompts, frame), frame);
    player.seek(frame);
    return saved;
  }

  const addPrompt = (kind, prompt) =>
    edit((prompts, frame) => ({ ...prompts, [kind]: [...prompts[kind], { frame, ...prompt }] }));

  function undo() {
    if (!objects.canUndo) return;
    const { frame, saved } = objects.undo();
    player.seek(frame);
    act(() => saved);
  }

  function newRow({ name }) {
    const row = $("li", clone("object-row"));
    $("input", row).value = name;
    Object.assign($(".remove", row), {
      ariaLabel: `Delete ${name}`,
      onclick: () =>
        act(async () => {
          if (await confirmDeletion(name, "Its prompts and masks go with it.")) {
            await objects.remove(name);
          }
        }),
    });
    return row;
  }

  function updateRow(row, { name }) {
    const object = objects.named(name);
    row.dataset.state = object.state;
    row.style.setProperty("--object", `rgb(${objects.colourOf(object)})`);
    $("input", row).checked = object === objects.selected;
    setText($(".name", row), name);
    setText($(".detail", row), describe(object));
    Object.assign($("progress", row), { hidden: object.state !== "tracking", ariaLabel: name });
    setProgress($("progress", row), object.job?.progress.fraction || null);
  }

  function update() {
    const { all, selected } = objects;
    const rows = all.map(({ name }) => ({ id: name, name }));
    syncRows($("#object-list", root), rows, newRow, updateRow);
    setText($("#advice", root), advise(selected));
    // Not `disabled`, which would drop the keyboard's focus.
    $("#track", root).ariaDisabled = !all.some(isWaiting);
    $("#undo", root).ariaDisabled = !objects.canUndo;
    $("#selected", root).hidden = !selected;
    const name = $("#object-name", root);
    if (name.defaultValue !== selected?.name) name.value = name.defaultValue = selected?.name ?? "";
    $("#tracker", root).value = selected?.prompts.tracker;
    const behind = all.filter((object) => isMarked(object) && object.state !== "tracked");
    const names = behind.map(({ name }) => name).join(", ");
    setText($("#untracked", root), names && `Not yet tracked with its latest prompts: ${names}.`);
    showPrompts();
  }

  function showPrompts() {
    const { clicks = [], boxes = [] } = objects.selected?.prompts ?? {};
    const marks = [...boxes, ...clicks]
      .filter(({ frame }) => frame === player.frame)
      .map((prompt) => {
        const className = "add" in prompt ? `click ${prompt.add ? "adds" : "removes"}` : "box";
        return place(element("span", { className }), prompt, manifest);
      });
    $("#marks", root).replaceChildren(...marks);
    const prompted = objects.selected && promptedFrames(objects.selected).has(player.frame);
    $("#clear-frame", root).ariaDisabled = !prompted;
  }

  /** The stored mask, or on a prompted frame what the prompts that are not yet tracked give. */
  function maskLayers(object, frame, playing) {
    const { name, prompts, state, revision } = object;
    const shared = { version: objects.version, tint: objects.colourOf(object) };
    if (state !== "tracked" && !playing && promptedFrames(object).has(frame) && isMarked(object)) {
      return [{ ...shared, path: objects.path(name, "/preview"), body: { ...prompts, frame } }];
    }
    return revision ? [{ ...shared, body: { view: "matte", object: [name], edge: "hard" } }] : [];
  }

  function picture(frame, playing) {
    const { selected, version } = objects;
    const cutOut = readFields(root).objects_view === "cutout";
    if (cutOut && selected?.state === "tracked") {
      const body = { view: "cutout", object: [selected.name] };
      return { caption: `The cut-out of ${selected.name}`, layers: [{ body, version }] };
    }
    const masks = objects.all.flatMap((object) => maskLayers(object, frame, playing));
    const caption = cutOut ? "The cut-out shows once the object is tracked" : "";
    return { caption, layers: [{ body: { view: "source", format: "jpeg" } }, ...masks] };
  }

  startPointer(root, manifest, {
    enabled: isOpen,
    click(point, removes) {
      const add = !removes && readFields(root).tool === "add";
      act(() => addPrompt("clicks", { ...point, add }));
    },
    box: (box) => act(() => addPrompt("boxes", box)),
  });
  const on = (selector, type, action) =>
    $(selector, root).addEventListener(type, ({ target }) => {
      if (target.ariaDisabled !== "true") act(() => action(target));
    });
  on("#track", "click", () => Promise.all(objects.all.filter(isWaiting).map((o) => objects.track(o))));
  on("#new-object", "click", () => objects.add());
  on("#clear-frame", "click", () => edit(withoutFrame));
  on("#tracker", "change", ({ value: tracker }) => edit((prompts) => ({ ...prompts, tracker })));
  on("#object-name", "change", (field) => {
    field.value = field.value.trim().replaceAll(" ", "-");
    if (field.checkValidity()) return objects.rename(objects.selected, field.value);
    throw new Error("Use only the letters A to Z, digits, _ and -, with a letter or digit first.");
  });
  onFile($("#mask-file", root), (file) =>
    act(async () => addPrompt("masks", { png: await base64(file) })),
  );
  $("#undo", root).addEventListener("click", undo);
  const onKey = (event) => event.key === "z" && isOpen() && !isTyping(event) && undo();
  document.addEventListener("keydown", onKey, { signal });
  root.addEventListener("input", () => {
    const { selected } = readFields(root);
    if (selected !== objects.selected?.name) objects.select(selected);
  });
  objects.addEventListener("change", update);
  player.addEventListener("frame", showPrompts);
  update();
  return { picture };
}

function describe(object) {
  const { state, job, tracker, revision, frames } = object;
  if (state === "failed") return job?.error?.message ?? "The tracking was cancelled";
  if (state === "tracking") {
    const left = job?.progress.eta_seconds;
    if (job?.status === "queued") return format.state(job);
    return format.dotted("Tracking", left && `about ${format.duration(left)} left`);
  }
  if (!isMarked(object)) return "Not marked";
  if (state === "untracked") return revision ? "Changed since it was tracked" : "Not tracked";
  const seen = frames.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  return `In ${format.count(seen, "frame")}, by ${TRACKERS[tracker]}`;
}

function advise(object) {
  if (!object || !isMarked(object)) return "Click a thing in the picture, or drag a box round it.";
  if (isWaiting(object)) return "Click to add or remove parts. Then track it through the video.";
  return "Scrub through the video, and click wherever the mask is wrong.";
}
