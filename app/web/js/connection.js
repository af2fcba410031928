// Noticing that an outage is over, so that its messages go and what failed is fetched again.

const CHECK_MS = 1500;

/** Fires `recovered` when the service answers again. */
export const connection = new EventTarget();
let watching = false;

export function watchForRecovery() {
  if (watching) return;
  watching = true;
  const check = async () => {
    const answer = await fetch("readyz").catch(() => null);
    if (!answer?.ok) return setTimeout(check, CHECK_MS);
    watching = false;
    connection.dispatchEvent(new Event("recovered"));
  };
  setTimeout(check, CHECK_MS);
}
