// Label PNGs are decoded here and not through a canvas: browsers that resist fingerprinting add
// noise to what a canvas gives back, and a colour that is off by one is another region's id.

const HEADER = 16;

/** An 8-bit RGB PNG as `{width, height, idAt(x, y)}`. */
export async function decodeLabels(buffer) {
  const file = new DataView(buffer);
  const [width, height] = [file.getUint32(HEADER), file.getUint32(HEADER + 4)];
  const [depth, colourType, , , interlaced] = new Uint8Array(buffer, HEADER + 8, 5);
  if (depth !== 8 || colourType !== 2 || interlaced)
    throw new Error("The labels are not 8-bit RGB.");

  const chunks = [];
  for (let at = 8; at < buffer.byteLength; at += file.getUint32(at) + 12) {
    const type = String.fromCharCode(...new Uint8Array(buffer, at + 4, 4));
    if (type === "IDAT") chunks.push(new Uint8Array(buffer, at + 8, file.getUint32(at)));
  }
  const inflated = new Blob(chunks).stream().pipeThrough(new DecompressionStream("deflate"));
  const data = new Uint8Array(await new Response(inflated).arrayBuffer());

  const stride = 3 * width + 1;
  let above = new Uint8Array(stride - 1);
  for (let start = 0; start < height * stride; start += stride) {
    const row = data.subarray(start + 1, start + stride);
    unfilter(data[start], row, above);
    above = row;
  }
  const idAt = (x, y) => {
    const at = y * stride + 1 + 3 * x;
    return data[at] | (data[at + 1] << 8) | (data[at + 2] << 16);
  };
  return { width, height, idAt };
}

/** Undoes one of the five row filters of the PNG specification, in place. */
function unfilter(filter, row, above) {
  if (filter === 2) {
    for (let i = 0; i < row.length; i++) row[i] += above[i];
  } else if (filter) {
    for (let i = 0; i < row.length; i++) {
      const [left, corner] = i < 3 ? [0, 0] : [row[i - 3], above[i - 3]];
      if (filter === 1) row[i] += left;
      else row[i] += filter === 3 ? (left + above[i]) >> 1 : paeth(left, above[i], corner);
    }
  }
}

function paeth(left, up, corner) {
  const toLeft = Math.abs(up - corner);
  const toUp = Math.abs(left - corner);
  const toCorner = Math.abs(left + up - 2 * corner);
  if (toLeft <= toUp && toLeft <= toCorner) return left;
  return toUp <= toCorner ? up : corner;
}
