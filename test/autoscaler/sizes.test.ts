import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { groupLimits } from '../../src/autoscaler/sizes.ts';

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

it("no group alone can take a pool past its limits, and any can use all of a pool's slack", async () => {
  const sizes = fc.array(fc.record({ size: fc.nat(9), isOpen: fc.boolean() }), { minLength: 1 });
  await fc.assert(
    fc.property(sizes, fc.nat(20), fc.nat(20), (sized, min, extra) => {
      const total = sum(sized.map(({ size }) => size));
      const room = Math.max(0, min + extra - total);
      const groups = sized.map(({ size, isOpen }) => ({ size, room: isOpen ? room : 0 }));
      const limits = groupLimits(
        groups,
        groups.reduce((sum, { size }) => sum + size, -min),
        true,
      );
      for (const [i, { minSize, maxSize }] of limits.entries()) {
        const { size } = groups[i];
        expect(maxSize - size).toBe(groups[i].room);
        expect(Math.max(0, size - minSize)).toBe(Math.min(size, Math.max(0, total - min)));
      }
      const canRefill = groups.some((group) => group.room > 0);
      if (total <= min) expect(sum(limits.map((l) => l.minSize))).toBe(canRefill ? min : total);
    }),
    { seed: 1 },
  );
});
