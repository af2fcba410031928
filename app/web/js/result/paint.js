// Painting a label map. Each function takes a value for each of the map's regions.

const CLEAR = 0;
const WHITE = pack([255, 255, 255]);
const CASING = pack([20, 16, 32], 90);
const MATTE = [255, 45, 125];

/** RGBA as one pixel of a Uint32Array over ImageData, in the machine's byte order. */
export function pack([red, green, blue], alpha = 255) {
  return new Uint32Array(Uint8Array.of(red, green, blue, alpha).buffer)[0];
}

const XYZ_TO_RGB = [
  [3.240479, -1.53715, -0.498535],
  [-0.969256, 1.875991, 0.041556],
  [0.055648, -0.204043, 1.057311],
];

/** The [r, g, b] that an id has in the service's `ids` style. */
export function distinctColour(id) {
  const [hue, lightness, chroma] = [1, 2, 3].map((power) => (id / 1.2207440846 ** power) % 1);
  const [a, b] = [Math.cos, Math.sin].map((wave) => (22 + 26 * chroma) * wave(2 * Math.PI * hue));
  return fromLab(46 + 42 * lightness, a, b);
}

/** CIELAB as sRGB, for colours that are not very dark. */
function fromLab(lightness, a, b) {
  const root = (lightness + 16) / 116;
  const [x, y, z] = [0.950456 * (root + a / 500) ** 3, root ** 3, 1.088754 * (root - b / 200) ** 3];
  return XYZ_TO_RGB.map((row) => {
    const light = Math.min(Math.max(row[0] * x + row[1] * y + row[2] * z, 0), 1);
    const code = light > 0.0031308 ? 1.055 * light ** (1 / 2.4) - 0.055 : 12.92 * light;
    return Math.round(255 * code);
  });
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
