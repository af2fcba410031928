// Painting a label map. Each function takes a value for each of the map's regions.

const CLEAR = 0;
const WHITE = pack([255, 255, 255]);
const CASING = pack([20, 16, 32], 90);
const MATTE = [255, 45, 125];

/** RGBA as one pixel of a Uint32Array over ImageData, in the machine's byte order. */
export function pack([red, green, blue], alpha = 255) {
  return new Uint32Array(Uint8Array.of(red, green, blue, alpha).buffer)[0];
}

/** [r, g, b] that depends on the id alone, and lies far from those of the ids next to it. */
export function distinctColour(id) {
  const [hue, lightness, chroma] = [0.618034, 0.754878, 0.56984].map((step) => (id * step) % 1);
  const channel = (third) => Math.cos(2 * Math.PI * (hue - third / 3));
  return [0, 1, 2].map((third) => 105 + 75 * lightness + (45 + 30 * chroma) * channel(third));
}

/** Replaces the canvas's content with a packed colour for each region. */
export function paintFills(canvas, labels, colours) {
  paint(canvas, labels, colours, () => {});
}

/** Replaces it with lines between regions of different `groups`. */
export function paintOutlines(canvas, labels, groups) {
  paint(
    canvas,
    labels,
    groups.map(() => CLEAR),
    (pixels) => {
      drawBorders(pixels, labels, groups, CASING, 3);
      drawBorders(pixels, labels, groups, WHITE, 1);
    },
  );
}

/** Replaces it with the marks of the picked regions and of the one that is pointed at. */
export function paintMarks(canvas, labels, picked, pointed, tinted) {
  const tint = (inside, place) => {
    if (inside && tinted) return pack(MATTE, pointed[place] ? 70 : 105);
    return pointed[place] ? pack([255, 255, 255], 60) : CLEAR;
  };
  paint(canvas, labels, picked.map(tint), (pixels) => {
    if (pointed.includes(true)) {
      drawBorders(pixels, labels, pointed, CASING, 4);
      drawBorders(pixels, labels, pointed, WHITE, 2);
    }
    if (picked.includes(true)) {
      drawBorders(pixels, labels, picked, WHITE, 5);
      drawBorders(pixels, labels, picked, pack(MATTE), 3);
    }
  });
}

let image = new ImageData(1, 1);

function paint(canvas, { width, height, places }, colours, decorate) {
  if (image.width !== width || image.height !== height) image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const table = Uint32Array.from(colours);
  for (let i = 0; i < pixels.length; i++) pixels[i] = table[places[i]];
  decorate(pixels);
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawBorders(pixels, { width, height, places }, groups, colour, thickness) {
  const table = Int32Array.from(groups);
  const before = (thickness - 1) >> 1;
  const after = thickness - before;
  for (let y = 0, i = 0; y < height; y++) {
    for (let x = 0; x < width; x++, i++) {
      const group = table[places[i]];
      const right = x + 1 < width && table[places[i + 1]] !== group;
      if (!right && !(y + 1 < height && table[places[i + width]] !== group)) continue;
      for (let row = Math.max(0, y - before); row < Math.min(height, y + after); row++) {
        const start = row * width;
        pixels.fill(colour, start + Math.max(0, x - before), start + Math.min(width, x + after));
      }
    }
  }
}
