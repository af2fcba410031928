// The form that orders an export of what the viewer shows.

import { call, jobPath } from "../api.js";
import { $, reporting, setText } from "../dom.js";
import * as format from "../format.js";
import { readFields, showRelevantParts } from "../forms.js";

export function startExportForm(form, id, manifest, { root: viewer, hierarchy, matte }, onOrdered) {
  const { kind, style, first_frame: first, last_frame: last, key_frame: key } = form.elements;
  const error = $(".error", form);
  const lastFrame = manifest.frame_count - 1;
  let ordering = false;

  function scope() {
    if (kind.value === "matte")
      return format.count(hierarchy.countAmong(matte.ids), "picked region");
    return format.count(hierarchy.level ?? hierarchy.finest, "region");
  }

  function showScope() {
    const source = kind.value === "matte" ? "From the picture" : "At the level of detail";
    setText($("#export-scope", form), `${source} above: ${scope()}.`);
    setText(error, "");
  }

  function request() {
    const { recolour, colour, ...fields } = readFields(form);
    if ((recolour || fields.kind === "matte") && !matte.ids.size) {
      throw new Error("Pick some regions first: click them in the picture above.");
    }
    if (fields.kind === "matte") return { ...fields, ...matte.request() };
    if (recolour) {
      const regions = hierarchy.mostlyOf(matte.ids);
      if (!regions.length)
        throw new Error("The picked regions are too small to paint at this level of detail.");
      fields.colours = Object.fromEntries(regions.map((region) => [region, colour]));
    }
    return { ...fields, regions: hierarchy.level };
  }

  /** A job does not repeat its export's options, so the list of files reads them from metadata. */
  function summary() {
    const whole = first.valueAsNumber === 0 && last.valueAsNumber === lastFrame;
    return whole ? scope() : `${scope()}, frames ${first.value}–${last.value}`;
  }

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (ordering) return;
    ordering = true;
    await reporting(error, async () => {
      const body = { ...request(), metadata: { summary: summary() } };
      await call("POST", jobPath(id, "/exports"), { body });
      await onOrdered();
    });
    ordering = false;
  });

  // What the user looks at is most likely what they want to export.
  $("#look", viewer).addEventListener("change", ({ target: { value: look } }) => {
    kind.value = look === "cutout" ? "matte" : "render";
    if (look !== "cutout") style.value = look;
    form.dispatchEvent(new Event("change"));
  });

  first.max = last.max = key.max = last.value = lastFrame;
  if (!manifest.source.has_audio) $("#sound", form).remove();
  showRelevantParts(form);
  form.addEventListener("change", showScope);
  matte.addEventListener("change", showScope);
  $("#level", viewer).addEventListener("input", showScope);
  showScope();
}
