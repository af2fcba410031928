// The picture. The service draws every frame, with the code that draws the exports. A <video>
// cannot play many sources, nor say exactly which frame it shows.

import { jobPath, send } from "../api.js";
import { $, setText } from "../dom.js";

/** Decoded pictures take 4 bytes a pixel. */
const KEPT_PIXELS = 100e6;
const LONGEST_SIDE = 1920;
const LEAST_SIDE = 640;
const TINT = 96;

export class Stage {
  #root;
  #id;
  #signal;
  #canvas;
  #kept = new Map();

  constructor(root, id, { width, height }, signal) {
    this.#root = root;
    this.#id = id;
    this.#signal = signal;
    // A small result is enlarged, so that the outlines of masks stay thin.
    const longer = Math.max(width, height);
    const scale = Math.min(Math.ceil(LEAST_SIDE / longer), LONGEST_SIDE / longer);
    const size = { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
    this.#canvas = Object.assign($("#canvas", root), size);
    root.style.setProperty("--aspect", width / height);
  }

  /**
   * Fetches `{caption, layers}` for one frame. A layer is `{body, path, version, tint}`: what to
   * post, where if not to the frame's own route, what else the answer depends on, and the
   * [r, g, b] in which to show it if it is a mask.
   */
  async load(index, { caption, layers }) {
    const loading = layers.map((layer) => this.#layer({ path: `/frames/${index}`, ...layer }));
    return { index, caption, pictures: await Promise.all(loading) };
  }

  show({ caption, pictures }) {
    const { width, height } = this.#canvas;
    const context = this.#canvas.getContext("2d");
    context.clearRect(0, 0, width, height);
    for (const picture of pictures) context.drawImage(picture, 0, 0);
    setText($("#caption", this.#root), caption ?? "");
  }

  #layer(layer) {
    // Images would make the keys huge, so `version` must stand for them.
    const key = JSON.stringify(layer, (_, value) => (value?.length > 10_000 ? value.length : value));
    let picture = this.#kept.get(key);
    if (!picture) {
      picture = this.#fetch(layer);
      picture.catch(() => this.#kept.delete(key));
    }
    // A Map keeps the order of insertion, so its first key is the one unused for longest.
    this.#kept.delete(key);
    this.#kept.set(key, picture);
    if (this.#kept.size * this.#canvas.width * this.#canvas.height > KEPT_PIXELS) {
      this.#kept.delete(this.#kept.keys().next().value);
    }
    return picture;
  }

  async #fetch({ path, body, tint }) {
    const response = await send("POST", jobPath(this.#id, path), { body, signal: this.#signal });
    const { width: resizeWidth, height: resizeHeight } = this.#canvas;
    const options = { resizeWidth, resizeHeight, resizeQuality: "medium" };
    const picture = await createImageBitmap(await response.blob(), options);
    return tint ? tinted(picture, tint) : picture;
  }
}

/** A grey mask as a see-through fill with a solid outline. */
function tinted(mask, [red, green, blue]) {
  const { width, height } = mask;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(mask, 0, 0);
  const grey = context.getImageData(0, 0, width, height).data;
  const out = new ImageData(width, height);
  const [across, down] = [8, 8 * width];
  for (let at = 0; at < grey.length; at += 4) {
    if (grey[at] < 128) continue;
    const beside = grey[at - across] < 128 || grey[at + across] < 128;
    const onOutline = beside || grey[at - down] < 128 || grey[at + down] < 128;
    out.data[at] = red;
    out.data[at + 1] = green;
    out.data[at + 2] = blue;
    out.data[at + 3] = onOutline ? 255 : TINT;
  }
  return createImageBitmap(out);
}
