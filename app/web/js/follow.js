// Following a job to its end, through restarts of the service and expired links.

import { call, isActive, jobPath, readUrl } from "./api.js";
import { sleep } from "./time.js";

const RETRY_MS = 1500;

/** Calls `onChange` with each state of the job, and resolves with the last. */
export async function follow(id, { onChange, onOutage, signal }) {
  for (;;) {
    try {
      // An EventSource never says why it failed. This request does.
      const job = await call("GET", jobPath(id), { signal });
      onChange(job);
      if (!isActive(job)) return job;
      const ended = await listen(await readUrl(id, "/events"), onChange, signal);
      if (ended) return ended;
    } catch (error) {
      if (!error.temporary) throw error;
      onOutage(error);
    }
    await sleep(RETRY_MS, signal);
  }
}

/** Resolves with the ended job, or with null if the stream breaks first. */
function listen(url, onChange, signal) {
  signal.throwIfAborted();
  const events = new EventSource(url);
  return new Promise((resolve) => {
    const receive = ({ type, data }) => {
      const job = JSON.parse(data);
      onChange(job);
      if (type === "end") resolve(job);
    };
    events.addEventListener("progress", receive);
    events.addEventListener("end", receive);
    events.addEventListener("error", () => resolve(null));
    signal.addEventListener("abort", () => resolve(null));
  }).finally(() => events.close());
}
