// The form that orders an export. While it is open, the picture shows what that export will hold.

import { jobPath, order } from "../api.js";
import { $, attempt, setOptions, setText } from "../dom.js";
import { inFormsWords, readFields, requireOrder } from "../forms.js";

const CUT_OUTS = ["webm", "prores", "rgba"];
const OF_REGIONS = {
  svg: "A zip with an SVG for each frame, whose regions share smooth outlines",
  lines: "A zip of PNG files with alpha",
  labels: "A zip with a PNG for each frame, in which id = R + 256 G + 65536 B",
  coco: "COCO JSON with a mask for each region in each frame",
  tracks: "JSON with each region’s place, colour, neighbours and motion in each frame",
  coordinates: "A zip with an ST map for each frame, which sticks to each region",
};

export function startExportForm({ root, job, manifest, objects }, regions, style, onOrdered) {
  const form = $("#export", root);
  const error = $(".error", form);
  const { first_frame: first, last_frame: last, subject } = form.elements;
  const lastFrame = manifest.frame_count - 1;

  /** The export's specification, and its picture. */
  function choice() {
    const { subject, ...spec } = readFields(form);
    const still = (caption, body) => ({ caption, layers: [{ body, version: objects.version }] });
    const source = { view: "source", format: "jpeg" };
    if (spec.last_frame === lastFrame) delete spec.last_frame;
    if (spec.kind === "render") {
      return { spec: { ...spec, ...style.options() }, picture: style.picture() };
    }
    if (spec.kind === "matte") {
      const names = subject ? [subject] : objects.tracked.map(({ name }) => name);
      const view = CUT_OUTS.includes(spec.form) ? "cutout" : "matte";
      const body = { view, object: names, edge: spec.edge, invert: spec.invert };
      const picture = names.length ? still("", body) : still("No object is tracked yet", source);
      return { spec: { ...spec, objects: names }, picture };
    }
    if (spec.kind === "flow") {
      return { spec, picture: still("A zip with each frame’s motion, both ways", source) };
    }
    const level = { regions: regions.level() };
    const ink = ["lines", "svg"].includes(spec.kind) && style.ink();
    const lines = { view: "lines", ...level, ...ink };
    const fills = (view) => ({ view, format: "jpeg", ...level });
    const bodies = { lines: [lines], svg: [fills("mean"), lines] }[spec.kind] ?? [fills("ids")];
    const picture = { caption: OF_REGIONS[spec.kind], layers: bodies.map((body) => ({ body })) };
    return { spec: { ...spec, ...level, ...ink }, picture };
  }

  async function submit() {
    const { spec } = choice();
    if (spec.objects?.length === 0) throw new Error("Mark and track an object first.");
    if (spec.paint?.length === 0) throw new Error("Add your paint under Style first.");
    if (spec.background_image === null) throw new Error("Choose the background under Style first.");
    await objects.saved();
    await inFormsWords(form, () => order(jobPath(job.id, "/exports"), spec));
    await onOrdered();
    $("#export-list li")?.scrollIntoView({ block: "nearest" });
  }

  function offerObjects() {
    const names = objects.tracked.map(({ name }) => [name, name]);
    setOptions(subject, names.length === 1 ? names : [["", "All objects"], ...names]);
  }

  first.max = last.max = last.value = lastFrame;
  requireOrder(first, last, (a, b) => a <= b, "The last frame cannot be before the first.");
  if (!manifest.source.has_audio) $("#sound", form).remove();
  form.addEventListener("input", () => setText(error, ""));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(error, submit);
  });
  objects.addEventListener("change", offerObjects);
  offerObjects();
  return { picture: () => choice().picture };
}
