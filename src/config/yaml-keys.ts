// YAML 1.2 allows two kinds of key that cloud-init (PyYAML) and kubectl (go-yaml) refuse: an empty
// one, as in `: x`, and one inside braces that spans lines, as after a missing comma.
import { COLLECTION_STYLE, EVENT_ID, type Event, type ScalarEvent } from 'js-yaml';

/** Returns the offset in `source` of the first such key. */
export function findUnsupportedKey(events: readonly Event[], source: string): number | undefined {
  const parents: { readonly event: Event; childCount: number }[] = [];
  let previousEnd = 0;
  for (const event of events) {
    if (event.type === EVENT_ID.POP) {
      parents.pop();
      continue;
    }
    const parent = parents.at(-1);
    if (event.type === EVENT_ID.SCALAR) {
      if (parent?.event.type === EVENT_ID.MAPPING && parent.childCount % 2 === 0) {
        // The event of an empty key has no offset, so its colon is searched for.
        if (isEmpty(event)) {
          return previousEnd + Math.max(0, source.slice(previousEnd).search(/(?<![^\s[{,]):/));
        }
        const isInBraces = parent.event.style === COLLECTION_STYLE.FLOW;
        if (isInBraces && isMultilineKey(event, source)) return event.valueStart;
      }
      previousEnd = Math.max(previousEnd, event.valueEnd);
    } else if (event.type !== EVENT_ID.ALIAS) parents.push({ event, childCount: 0 });
    if (parent) parent.childCount++;
  }
  return undefined;
}

function isEmpty({ valueStart, anchorStart, tagStart }: ScalarEvent): boolean {
  return Math.max(valueStart, anchorStart, tagStart) < 0;
}

/** A key may span lines if it follows `?`, or has no colon. */
function isMultilineKey({ valueStart, valueEnd }: ScalarEvent, source: string): boolean {
  const separator = /^["']?\s*:/.exec(source.slice(valueEnd))?.[0];
  if (!separator || !(source.slice(valueStart, valueEnd) + separator).includes('\n')) return false;
  return !/\?\s+["']?$/.test(source.slice(0, valueStart));
}
