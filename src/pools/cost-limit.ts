// The arithmetic of `maxMonthlyCost`.

/** Prices have at most four decimals. Integers keep a sum that equals the limit within it. */
const toUnits = (amount: number): number => Math.round(amount * 10_000);

/** The servers that a pool lacks for its `min`, and the lowest monthly price of one. */
export interface Deficit {
  readonly count: number;
  readonly lowestPrice: number;
}

/**
 * How many servers at `price` fit in `budget`, and leave enough of it to fill `deficit`. It is
 * negative only if `budget` is.
 */
export function countAffordableServers(budget: number, price: number, deficit?: Deficit): number {
  const count = Math.floor(toUnits(budget) / Math.max(1, toUnits(price)));
  if (!deficit || count >= deficit.count || price <= deficit.lowestPrice) return count;
  const slack = toUnits(budget - deficit.count * deficit.lowestPrice);
  return Math.min(count, Math.max(0, Math.floor(slack / toUnits(price - deficit.lowestPrice))));
}
