import type { ZodType } from 'zod';

/** User-data that cannot be used. The message names the cause, and never quotes the user-data. */
export class UserDataError extends Error {
  override readonly name = 'UserDataError';
}

/** Our part cannot be added to user-data that may be good on its own. */
export class CannotAddError extends UserDataError {}

/** Checks a part of the user-data. zod's messages name types, never values. */
export function parseAs<T>(schema: ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  throw new UserDataError(`${what} is not valid: ${problems.join('; ')}`);
}
