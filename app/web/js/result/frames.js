// A result's frames from the one-frame route. A <video> cannot play many sources, nor say exactly
// which frame it shows.

import { read } from "../api.js";
import { LabelMap, paintedSize } from "./label-map.js";
import { decodeLabels } from "./png.js";

/** Decoded pictures take at most 4 bytes a pixel. Beyond these, the browser's own cache serves. */
const KEPT_PIXELS = 80e6;

export class Frames {
  #id;
  #size;
  #signal;
  #kept = new Map();

  constructor(id, manifest, signal) {
    this.#id = id;
    this.#size = paintedSize(manifest);
    this.#signal = signal;
  }

  /** `{index, source, labels, drawn}`. `drawn` is the service's picture for `style`, if one is given. */
  async load(index, style) {
    const [source, labels, drawn] = await Promise.all([
      this.#picture(index, { view: "source" }),
      this.#get(index, { view: "labels" }, async (response) => {
        return new LabelMap(await decodeLabels(await response.arrayBuffer()));
      }),
      style && this.#picture(index, style),
    ]);
    return { index, source, labels, drawn, style };
  }

  #picture(index, query) {
    const { width: resizeWidth, height: resizeHeight } = this.#size;
    return this.#get(index, { ...query, format: "jpeg" }, async (response) =>
      createImageBitmap(await response.blob(), {
        resizeWidth,
        resizeHeight,
        resizeQuality: "medium",
      }),
    );
  }

  #get(index, query, decode) {
    const key = JSON.stringify([index, query]);
    let picture = this.#kept.get(key);
    if (!picture) {
      picture = read(this.#id, `/frames/${index}`, query, this.#signal).then(decode);
      picture.catch(() => this.#kept.delete(key));
    }
    // A Map keeps the order of insertion, so its first key is the one unused for longest.
    this.#kept.delete(key);
    this.#kept.set(key, picture);
    if (this.#kept.size * this.#size.width * this.#size.height > KEPT_PIXELS) {
      this.#kept.delete(this.#kept.keys().next().value);
    }
    return picture;
  }
}
