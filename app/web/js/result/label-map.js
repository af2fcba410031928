// One frame's stored ids, at the size at which the page paints them.

const SMALLEST = 640;
const LARGEST = 1280;

/** Small results are enlarged so that outlines stay thin; large ones shrunk so that painting is quick. */
export function paintedSize({ width, height }) {
  const longer = Math.max(width, height);
  const scale = longer < SMALLEST ? Math.ceil(SMALLEST / longer) : Math.min(1, LARGEST / longer);
  return { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
}

export class LabelMap {
  /** For each id in the frame: `{id, area, x, y}`, where (x, y) is a painted pixel inside it. */
  regions = [];

  constructor(labels) {
    const { width, height } = paintedSize(labels);
    const sample = (from, to) => Int32Array.from({ length: to }, (_, i) => ((i + 0.5) * from) / to);
    this.width = width;
    this.height = height;
    this.columns = sample(labels.width, width);
    this.rows = sample(labels.height, height);
    /** For each painted pixel, its place in `regions`. */
    this.places = new Uint16Array(width * height);

    const placeOf = new Map();
    const longestRun = [];
    for (let y = 0; y < height; y++) {
      for (let start = 0, end; start < width; start = end) {
        const id = labels.idAt(this.columns[start], this.rows[y]);
        for (end = start + 1; end < width; end++) {
          if (labels.idAt(this.columns[end], this.rows[y]) !== id) break;
        }
        if (!placeOf.has(id)) placeOf.set(id, this.regions.push({ id, area: 0 }) - 1);
        const place = placeOf.get(id);
        const region = this.regions[place];
        this.places.fill(place, y * width + start, y * width + end);
        region.area += end - start;
        if (end - start > (longestRun[place] ?? 0)) {
          longestRun[place] = end - start;
          Object.assign(region, { x: (start + end - 1) >> 1, y });
        }
      }
    }
  }

  idAt({ x, y }) {
    return this.regions[this.places[y * this.width + x]].id;
  }

  /** The pixel of the result that a painted pixel shows. */
  toResult({ x, y }) {
    return { x: this.columns[x], y: this.rows[y] };
  }
}
