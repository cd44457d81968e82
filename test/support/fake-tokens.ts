import { createStatusError } from '../../src/kubernetes/errors.ts';

const LATENCY = 10;

/** The token in a simulated server's plain user-data, as `[id, secret]`. */
export const tokenOf = ({ userData }) => /\b([a-z\d]{6})\.([a-z\d]{16})\b/.exec(userData)?.slice(1);

/** An API server's bootstrap tokens. `fault` may return `{ status, afterEffect }` for a request. */
export function createFakeTokens(clock) {
  const request = async (method, effect) => {
    const fault = tokens.fault?.(method);
    const result = !fault || fault.afterEffect ? effect() : undefined;
    await clock.sleep(LATENCY);
    if (fault) throw createStatusError(fault.status);
    return result;
  };
  const stored = (id) => tokens.all.find((each) => each.id === id && !each.revokedAt);
  const tokens = {
    /** Every token that there has been. */
    all: [],
    fault: undefined,
    valid: () => tokens.all.filter((each) => !each.revokedAt && each.expiresAt > clock.now()),
    create: (token) =>
      request('create', () => !stored(token.id) && tokens.all.push({ ...token }) > 0),
    delete: (id) =>
      request('delete', () => void Object.assign(stored(id) ?? {}, { revokedAt: clock.now() })),
  };
  return tokens;
}
