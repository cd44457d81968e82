import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { matchesSelector } from '../../src/hetzner/label-selector.ts';
import { compileSelector } from '../../src/simulator/labels.ts';

const key = fc.constantFrom('a', 'abc.io/b', 'in', 'domain', 'constructor');
const value = fc.constantFrom('', 'x', 'in', '1.10');
const term = fc.oneof(
  fc.tuple(fc.constantFrom('', '!'), key),
  fc.tuple(key, fc.constantFrom('=', '==', '!=', ' = '), value),
  fc.tuple(
    key,
    fc.constantFrom(' in (', ' notin (', ' in('),
    value,
    fc.constantFrom(',', ', '),
    value,
    fc.constant(')'),
  ),
);
const selector = fc
  .array(term, { minLength: 1, maxLength: 3 })
  .map((terms) => terms.map((parts) => parts.join('')).join(','));

it('check --live and the simulator, which share no code, read a selector alike', async () => {
  await fc.assert(
    fc.property(selector, fc.dictionary(key, value), (text, labels) => {
      expect(matchesSelector(text, labels)).toBe(compileSelector(text)(labels));
    }),
    { seed: 1, numRuns: 1000 },
  );
});
