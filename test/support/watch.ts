/**
 * Calls `onEvent(type, object)` for each change from now on to the collection at `path`. Existing
 * objects cause no event. A failed watch ends the process, since it would falsify a measurement.
 */
export async function startWatch({ request, watch }, path, onEvent, signal) {
  const { metadata } = await request('GET', `${path}?limit=1`);
  const dispatchEvents = async () => {
    for await (const { type, object } of watch(path, metadata.resourceVersion, signal)) {
      onEvent(type, object);
    }
  };
  void dispatchEvents().catch((error) => {
    if (!signal.aborted) throw error;
  });
}

/** For a write in response to an event: the object has since changed or gone, or `signal` aborted. */
export const ignoreStaleWrite = (signal) => (error) => {
  if (!signal.aborted && error.status !== 404 && error.status !== 409) throw error;
};
