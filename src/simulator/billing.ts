/** The monthly price is reached after this many hours. */
const HOURS_TO_CAP = 624;
const HOURS_PER_MONTH = 730;

export function getHourlyPrice(monthlyPrice: number): number {
  return Number((monthlyPrice / HOURS_TO_CAP).toFixed(4));
}

/** Months count from the order, not by the calendar. Each costs at most `monthlyPrice`. */
export function getBilledCost(monthlyPrice: number, hours: number): number {
  const lastMonthCost = (hours % HOURS_PER_MONTH) * getHourlyPrice(monthlyPrice);
  return Math.floor(hours / HOURS_PER_MONTH) * monthlyPrice + Math.min(lastMonthCost, monthlyPrice);
}
