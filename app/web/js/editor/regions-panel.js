// The regions themselves: their level of detail, and regrouping them into a new result.

import { order } from "../api.js";
import { $, attempt, clone, setText, syncRows } from "../dom.js";
import * as format from "../format.js";
import { readFields, writeFields } from "../forms.js";
import { refreshJobs } from "../job-list.js";

/** Returns `picture`, and `level()`: the API's `regions`, which is null for the stored level. */
export function startRegionsPanel({ root, job, manifest, objects }) {
  const layered = job.params.method === "layers";
  const noun = layered ? "layer" : "region";
  const slider = $("#level", root);
  const max = Math.round(manifest.shots.reduce((most, shot) => Math.max(most, shot.regions), 1));
  const min = manifest.shots.some((shot) => shot.merges.kept.length) ? Math.min(2, max) : max;
  const level = () => (slider.valueAsNumber < max ? slider.valueAsNumber : null);

  Object.assign(slider, { min, max, value: max, disabled: min === max });
  root.addEventListener("input", () => {
    slider.ariaValueText = format.count(slider.valueAsNumber, noun);
    setText($("#level-text", root), slider.ariaValueText);
  });
  // A layer holds many colours, so its mean is nearly always grey.
  if (layered) writeFields(root, { regions_view: "ids" });
  startRegrouping($("#regroup", root), job, objects, layered ? max : null);

  function picture() {
    const body = { view: readFields(root).regions_view, regions: level(), format: "jpeg" };
    return { layers: [{ body }] };
  }
  return { level, picture };
}

function startRegrouping(form, job, objects, layers) {
  const count = $("#regroup-count", form);
  const list = $("#obeyed", form);
  count.value = layers ?? job.params.regions;
  if (layers) {
    Object.assign(count, { min: 1, max: 16 });
    setText($("#regroup-noun", form), "Layers");
  }

  function newRow({ id }) {
    const row = $("li", clone("obeyed-row"));
    const [tick, inside] = row.querySelectorAll("input");
    setText($("bdi", row), id);
    inside.ariaLabel = inside.title = `Regions inside ${id}`;
    inside.oninput = () => (tick.checked = true);
    return row;
  }

  function offerObjects() {
    const rows = layers ? [] : objects.tracked.map(({ name }) => ({ id: name }));
    syncRows(list, rows, newRow, () => {});
    list.hidden = !rows.length;
  }

  async function regroup() {
    const obeyed = [...list.children]
      .filter((row) => $(":checked", row))
      .map((row) => [row.dataset.id, $("[type=number]", row).valueAsNumber || null]);
    const { id } = await order("v1/jobs", {
      from_job: job.id,
      params: { [layers ? "layers" : "regions"]: count.valueAsNumber },
      object_regions: Object.fromEntries(obeyed),
    });
    refreshJobs();
    location.hash = `job=${id}`;
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt($(".error", form), regroup);
  });
  objects.addEventListener("change", offerObjects);
  offerObjects();
}
