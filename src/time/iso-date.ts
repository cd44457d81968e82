import { z } from 'zod';

/** A date that is stored as text, and used as milliseconds since the epoch. */
export const isoDate = z.codec(z.iso.datetime(), z.number(), {
  decode: (text) => Date.parse(text),
  encode: (time) => new Date(time).toISOString(),
});
