/** Resolves after a while, or rejects as soon as the signal aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => reject(signal.reason);
    signal?.addEventListener("abort", stop, { once: true });
    setTimeout(() => {
      signal?.removeEventListener("abort", stop);
      resolve();
    }, milliseconds);
  });
}

/**
 * Wraps an async task so that its runs never overlap. Calls that come during a run lead to one more
 * run, so the last call always has its effect.
 */
export function coalesced(task) {
  let running = null;
  let due = false;
  const drain = async () => {
    try {
      while (due) {
        due = false;
        await task();
      }
    } finally {
      running = null;
    }
  };
  return () => {
    due = true;
    return (running ??= drain());
  };
}
