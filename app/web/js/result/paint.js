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
  paint(canvas, labels, colours, []);
}

/** Replaces it with lines between regions of different `groups`. */
export function paintOutlines(canvas, labels, groups) {
  const lines = [
    { groups, colour: CASING, weight: 2 },
    { groups, colour: WHITE, weight: 1 },
  ];
  paint(canvas, labels, Array(groups.length).fill(CLEAR), lines);
}

/** Replaces it with the marks of the picked regions and of the one that is pointed at. */
export function paintMarks(canvas, labels, picked, pointed, tinted) {
  const lines = [
    { groups: pointed, colour: CASING, weight: 2.6 },
    { groups: pointed, colour: WHITE, weight: 1.3 },
    { groups: picked, colour: WHITE, weight: 3 },
    { groups: picked, colour: pack(MATTE), weight: 1.6 },
  ].filter(({ groups }) => groups.includes(true));
  const tint = (inside, place) => {
    if (inside && tinted) return pack(MATTE, pointed[place] ? 55 : 85);
    return pointed[place] ? pack([255, 255, 255], 60) : CLEAR;
  };
  if (lines.length) paint(canvas, labels, picked.map(tint), lines);
  else canvas.getContext("2d").clearRect(0, 0, canvas.width, canvas.height);
}

let image = new ImageData(1, 1);

/** A line's weight is in CSS pixels, so that it looks the same however large the picture is shown. */
function paint(canvas, labels, colours, lines) {
  const { width, height, places } = labels;
  if (image.width !== width || image.height !== height) image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const table = Uint32Array.from(colours);
  for (let i = 0; i < pixels.length; i++) pixels[i] = table[places[i]];
  for (const { groups, colour, weight } of lines) {
    const thickness = Math.round((weight * width) / (canvas.clientWidth || width));
    drawBorders(pixels, labels, groups, colour, Math.max(1, thickness));
  }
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
