// Image files in the form that the API takes them: base64.

export function base64(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").at(-1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

/** A photograph no larger than it takes to cover the frame, since it is sent with every frame. */
export async function covering(file, { width, height }) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not an image that this browser can read.`);
  });
  const scale = Math.min(1, Math.max(width / picture.width, height / picture.height));
  const size = [picture.width, picture.height].map((side) => Math.ceil(side * scale));
  const canvas = new OffscreenCanvas(...size);
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(picture, 0, 0, ...size);
  return base64(await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 }));
}
