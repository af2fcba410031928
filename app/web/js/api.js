// Requests to the public API. URLs are relative, so the page also works under a proxy's prefix.

import { watchForRecovery } from "./connection.js";
import { askForKey, currentKey, noteAccepted } from "./key.js";
import { sleep } from "./time.js";

const UNREACHABLE = "The service cannot be reached. Check that it is running.";
const LINK_SECONDS = 3600;
const TRIES = 4;
const RETRY_MS = 1000;
const SAME_ORDER_MS = 3000;

/** A refusal by the service. Status 0 means that there was no answer. */
export class ApiError extends Error {
  /** `fields` is the problem's `errors`: `{field, message}` for each value at fault. */
  constructor(status, message, fields = []) {
    super(message);
    this.status = status;
    this.fields = fields;
    if (this.temporary) watchForRecovery();
  }

  get temporary() {
    return [0, 502, 503, 504].includes(this.status);
  }
}

export const jobPath = (id, rest = "") => `v1/jobs/${encodeURIComponent(id)}${rest}`;

export const isActive = (job) => job.status === "queued" || job.status === "running";

/** Sends JSON, if there is a body, and gives the response. */
export function send(method, path, { body, headers, ...options } = {}) {
  const type = body && { "Content-Type": "application/json" };
  return withKey(async (key) => {
    const all = { ...key, ...type, ...headers };
    try {
      return await fetch(path, { method, headers: all, body: JSON.stringify(body), ...options });
    } catch (error) {
      throw error.name === "AbortError" ? error : new ApiError(0, UNREACHABLE);
    }
  });
}

/** Like `send`, and gives the JSON of the answer. */
export async function call(method, path, options) {
  const response = await send(method, path, options);
  return response.status === 204 ? null : response.json();
}

let lastOrder = null;

/**
 * Posts a request that makes a job. A double click, or a repeat after a lost reply, carries the
 * same Idempotency-Key, and so makes no second job.
 */
export async function order(path, body) {
  const text = JSON.stringify([path, body]);
  if (lastOrder?.text !== text || lastOrder.answered < Date.now() - SAME_ORDER_MS) {
    // randomUUID() is missing from pages that are served over plain HTTP.
    lastOrder = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  const own = lastOrder;
  for (let tries = 1; ; tries++) {
    try {
      const job = await call("POST", path, { body, headers: { "Idempotency-Key": own.key } });
      own.answered = Date.now();
      return job;
    } catch (error) {
      if (!error.temporary) own.answered = 0;
      if (!error.temporary || tries === TRIES) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Deletes a job. Ordering the same again then makes a new one. */
export function deleteJob(id) {
  lastOrder = null;
  return call("DELETE", jobPath(id));
}

/** Posts a form. fetch() cannot say how much of it has gone, so this is an XMLHttpRequest. */
export async function upload(path, form, onProgress, signal) {
  const post = (headers) =>
    new Promise((resolve, reject) => {
      const xhr = new XMLHttpRequest();
      xhr.open("POST", path);
      for (const header of Object.entries(headers)) xhr.setRequestHeader(...header);
      xhr.upload.onprogress = (event) => onProgress(event.loaded / event.total);
      xhr.onload = () => resolve(new Response(xhr.response, { status: xhr.status }));
      xhr.onerror = () => reject(new Error("The upload broke off. Check the file and try again."));
      signal.onabort = () => {
        xhr.abort();
        reject(signal.reason);
      };
      xhr.send(form);
    });
  return (await withKey(post)).json();
}

const links = new Map();

/** A URL under one job that needs no key, for events, videos and downloads. */
export async function readUrl(id, rest) {
  if (!currentKey()) return jobPath(id, rest);
  if (!(links.get(id)?.renewAt > Date.now())) {
    const answer = call("POST", jobPath(id, "/links"), { body: { expires_in: LINK_SECONDS } });
    links.set(id, { answer, renewAt: Date.now() + (LINK_SECONDS / 2) * 1000 });
    answer.catch(() => links.delete(id));
  }
  const { token } = await links.get(id).answer;
  return `${jobPath(id, rest)}?${new URLSearchParams({ token })}`;
}

/** The address of a job's file. A link cannot tell the page that it failed, so it is tried first. */
export async function fileUrl(id, name) {
  const rest = `/artefacts/${encodeURIComponent(name)}`;
  const options = { headers: { Range: "bytes=0-0" }, redirect: "manual", cache: "no-store" };
  const { type } = await send("GET", jobPath(id, rest), options);
  // The page may not ask the bucket itself, but the service knows whether it answers.
  if (type === "opaqueredirect") await send("GET", "readyz");
  links.delete(id);
  return readUrl(id, rest);
}

async function withKey(request) {
  for (;;) {
    const key = currentKey();
    const response = await request(key ? { Authorization: `Bearer ${key}` } : {});
    if (response.ok || response.type === "opaqueredirect") {
      noteAccepted();
      return response;
    }
    // A proxy's refusal is not a problem document.
    const problem = await response.json().catch(() => ({}));
    const message = problem.detail ?? `The service answered with status ${response.status}.`;
    if (response.status !== 401) throw new ApiError(response.status, message, problem.errors);
    if (key === currentKey()) await askForKey(key ? message : "");
  }
}
