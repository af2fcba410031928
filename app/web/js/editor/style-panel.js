// The look. One set of options serves the picture and the export, so the two cannot differ.

import { jobPath, send } from "../api.js";
import { $, attempt, element, onFile, setOptions, setText } from "../dom.js";
import { dotted } from "../format.js";
import { readFields } from "../forms.js";
import { keepImages } from "../kept.js";
import { base64, covering } from "./images.js";

/** Returns `picture`, `options()`: the fields of a render, and `ink()`: those of its lines. */
export function startStylePanel({ root, job, manifest, objects, player }, regions, images) {
  const panel = $("#style", root);
  const error = $("#style-error", panel);
  const { painted } = images;
  /** Counts the images that were chosen, and so stands for them in the stage's cache. */
  let choices = 0;

  function options() {
    const { scope, recoloured, new_colour, backdrop, backdrop_colour, ...look } = readFields(panel);
    const [side, name] = scope?.split(" ") ?? [];
    const paint = [...painted].map(([frame, png]) => ({ frame, png }));
    return {
      ...look,
      regions: regions.level(),
      ...(side && { [side]: [name] }),
      ...(recoloured && { recolour: { [recoloured]: new_colour } }),
      ...(backdrop === "image" && { background_image: images.backdrop }),
      ...(backdrop === "blur" && { background: "blur" }),
      ...(backdrop === "colour" && { background: backdrop_colour }),
      ...(look.style === "paint" && { paint }),
    };
  }

  function ink() {
    const { lines, line_width } = readFields(panel, "[name]");
    return { lines, line_width };
  }

  function picture() {
    const { style, paint, ...controls } = options();
    const body = { ...controls, view: paint ? "source" : style, format: "jpeg" };
    const lacksImage = controls.background_image === null;
    const caption = dotted(paint && "Paint shows in the export", lacksImage && "Choose an image");
    return { caption, layers: [{ body, version: [objects.version, choices] }] };
  }

  function offerObjects() {
    const names = objects.tracked.map(({ name }) => name);
    const sides = names.flatMap((name) => [
      [`only ${name}`, `Only ${name}`],
      [`except ${name}`, `All but ${name}`],
    ]);
    setOptions($("[name=scope]", panel), [["", "The whole frame"], ...sides]);
    setOptions($("[name=recoloured]", panel), [["", "Nothing"], ...names.map((n) => [n, n])]);
    Object.assign($("#object-styles", panel), { hidden: !names.length, disabled: !names.length });
    $("#needs-objects", panel).hidden = names.length > 0;
  }

  function listPainted() {
    const frames = [...painted.keys()].sort((a, b) => a - b).join(", ");
    setText($("#painted", panel), frames && `Painted frames: ${frames}`);
  }

  const changeImages = (change) =>
    attempt(error, async () => {
      await change();
      choices++;
      await keepImages(job.id, images);
      listPainted();
      player.refresh();
    });

  async function saveFrame() {
    const { frame } = player;
    const response = await send("GET", jobPath(job.id, `/frames/${frame}?view=source`));
    const href = URL.createObjectURL(await response.blob());
    element("a", { href, download: `frame-${frame}.png` }).click();
    URL.revokeObjectURL(href);
  }

  onFile($("#backdrop-file", panel), (file) =>
    changeImages(async () => (images.backdrop = await covering(file, manifest))),
  );
  onFile($("#paint-file", panel), (file) =>
    changeImages(async () => painted.set(player.frame, await base64(file))),
  );
  $("#clear-paint", panel).addEventListener("click", () => changeImages(() => painted.clear()));
  $("#save-frame", panel).addEventListener("click", () => attempt(error, saveFrame));
  $("[name=key_frame]", panel).max = manifest.frame_count - 1;
  objects.addEventListener("change", offerObjects);
  offerObjects();
  listPainted();
  return { options, ink, picture };
}
