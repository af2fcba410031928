// What the browser keeps of each job: the controls, and the images that its look is made with.
// Those are too large for localStorage.

const STORE = "kept";

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("segcore");
opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
const database = done(opening);

async function withImages(action) {
  return done(action((await database).transaction(STORE, "readwrite").objectStore(STORE)));
}

const fieldsKey = (id) => `segcore.job.${id}`;

export const keptFields = (id) => JSON.parse(localStorage.getItem(fieldsKey(id))) ?? {};

export const keepFields = (id, fields) => localStorage.setItem(fieldsKey(id), JSON.stringify(fields));

/** `{painted, backdrop}`: a Map from frames to base64 images, and one more image or null. */
export const keptImages = async (id) =>
  (await withImages((store) => store.get(id))) ?? { painted: new Map(), backdrop: null };

export const keepImages = (id, images) => withImages((store) => store.put(images, id));

export function forgetJob(id) {
  localStorage.removeItem(fieldsKey(id));
  return withImages((store) => store.delete(id));
}

export function forgetAllJobs() {
  localStorage.clear();
  return withImages((store) => store.clear());
}
