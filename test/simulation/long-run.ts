// npm run simulate -- [count] [first seed]
// To split a run over processes, give each its own range: `5000 1` and `5000 5001`.
import { playHistory } from './history.ts';

const [count = 10_000, firstSeed = 1, ...rest] = process.argv.slice(2).map(Number);
if (rest.length > 0 || ![count, firstSeed].every((value) => Number.isInteger(value) && value > 0)) {
  console.error('Usage: npm run simulate -- [count] [first seed], both positive integers');
  process.exit(2);
}

const failedSeeds = [];
let requestCount = 0;
for (let seed = firstSeed; seed < firstSeed + count; seed++) {
  try {
    requestCount += (await playHistory(seed)).length;
  } catch (error) {
    failedSeeds.push(seed);
    console.error(error.message);
  }
}
console.log(`${count - failedSeeds.length} passed, ${failedSeeds.length} failed`);
if (failedSeeds.length > 0) console.log(`Failed seeds: ${failedSeeds.join(' ')}`);
console.log(`${requestCount} requests to the simulator`);
process.exitCode = failedSeeds.length > 0 ? 1 : 0;
