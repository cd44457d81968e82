// What the built-in table of server types says about a pool. Only Hetzner's catalog is certain.
import { nearMiss } from '../../config/issues.ts';
import type { Pool } from '../../pools/pool.ts';
import { PUBLISHED_LOCATIONS, PUBLISHED_TYPES } from '../../pools/published-types.ts';
import { describeNoMatch, meetsRequirements } from '../../pools/requirements.ts';

export function describeUnknownNames(
  key: string,
  names: readonly string[],
  knownNames: readonly string[],
  source: string,
): string[] {
  return names
    .filter((name) => !knownNames.includes(name))
    .map((name) => {
      const suggestion = nearMiss(name, knownNames);
      return `${key} "${name}" is not in ${source}.${suggestion ? ` Did you mean "${suggestion}"?` : ''}`;
    });
}

export function listUnpublishedNames({ serverTypes, requirements, locations }: Pool): string[] {
  const typeNames = PUBLISHED_TYPES.map(({ name }) => name);
  const source = 'the built-in table';
  return [
    ...describeUnknownNames('serverType', serverTypes, typeNames, source),
    ...describeUnknownNames('serverType.exclude', requirements?.exclude ?? [], typeNames, source),
    ...describeUnknownNames('location', locations, PUBLISHED_LOCATIONS, source),
  ];
}

/** The error for a pool whose requirements no published type meets. */
export function findPublishedMismatch({ requirements, locations }: Pool): string | undefined {
  // A location that is newer than the table may sell any type.
  const isUnknown = locations.some((each) => !PUBLISHED_LOCATIONS.includes(each));
  const types = PUBLISHED_TYPES.filter(
    (type) => isUnknown || type.locations.some((each) => locations.includes(each)),
  );
  if (!requirements || types.some((type) => meetsRequirements(type, requirements)))
    return undefined;
  return describeNoMatch(requirements, locations, types);
}
