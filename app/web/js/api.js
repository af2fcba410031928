// Requests to the public API. URLs are relative, so the page also works under a proxy's prefix.

import { askForKey, currentKey } from "./key.js";

const UNREACHABLE = "The service cannot be reached. Check that it is running.";
const LINK_SECONDS = 3600;

/** A refusal by the service. Status 0 means that there was no answer. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get temporary() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export const jobPath = (id, rest = "") => `v1/jobs/${encodeURIComponent(id)}${rest}`;

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** Sends JSON, if there is a body, and gives the JSON of the answer. */
export async function call(method, path, { body, signal } = {}) {
  const response = await withKey((headers) =>
    request(path, {
      method,
      signal,
      headers: body ? { ...headers, "Content-Type": "application/json" } : headers,
      body: JSON.stringify(body),
    }),
  );
  return response.status === 204 ? null : response.json();
}

/** Posts a form. fetch() cannot say how much of it has gone, so this is an XMLHttpRequest. */
export async function upload(path, form, onProgress, signal) {
  const send = (headers) =>
    new Promise((resolve, reject) => {
      const xhr = new XMLHttpRequest();
      xhr.open("POST", path);
      for (const header of Object.entries(headers)) xhr.setRequestHeader(...header);
      xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
      xhr.onload = () => resolve(new Response(xhr.response, { status: xhr.status }));
      xhr.onerror = () =>
        reject(new ApiError(0, "The upload broke off. Check the file and the connection."));
      signal.onabort = () => {
        xhr.abort();
        reject(signal.reason);
      };
      xhr.send(form);
    });
  return (await withKey(send)).json();
}

const links = new Map();

/** A URL under one job that needs no key, for events, pictures and downloads. */
export async function readUrl(id, rest, query = {}) {
  const search = new URLSearchParams(query);
  if (currentKey()) {
    if (!(links.get(id)?.renewAt > Date.now())) {
      const answer = call("POST", jobPath(id, "/links"), { body: { expires_in: LINK_SECONDS } });
      links.set(id, { answer, renewAt: Date.now() + (LINK_SECONDS / 2) * 1000 });
      answer.catch(() => links.delete(id));
    }
    search.set("token", (await links.get(id).answer).token);
  }
  return `${jobPath(id, rest)}?${search}`;
}

/** The response from a job's read URL. */
export async function read(id, rest, query, signal) {
  return withKey(async () => {
    const response = await request(await readUrl(id, rest, query), { signal });
    if (response.status === 401) links.delete(id);
    return response;
  });
}

/** Has the browser save a job's file. It streams to disk, however large it is. */
export async function download(id, name) {
  const link = document.createElement("a");
  link.href = await readUrl(id, `/artefacts/${encodeURIComponent(name)}`);
  link.download = name;
  link.click();
}

async function request(url, options) {
  try {
    return await fetch(url, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new ApiError(0, UNREACHABLE);
  }
}

async function withKey(send) {
  for (;;) {
    const key = currentKey();
    const response = await send(key ? { Authorization: `Bearer ${key}` } : {});
    if (response.ok) return response;
    // A proxy's refusal is not a problem document.
    const problem = await response.json().catch(() => ({}));
    const message = problem.detail ?? `The service answered with status ${response.status}.`;
    if (response.status !== 401) throw new ApiError(response.status, message);
    const aboutLink = ["invalid_token", "token_expired"].includes(problem.code);
    if (!aboutLink && key === currentKey()) await askForKey(key ? message : "");
  }
}
