// The kinds of value in a config. Every scalar arrives as the text that was typed.
import { z } from 'zod';

/** To an editor that checks the JSON Schema, an unquoted `1.10` or `true` is not a string. */
const ANY_SCALAR = { type: ['string', 'number', 'boolean'] };

export const LABEL_VALUE = /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/;
export const LABEL_VALUE_RULE =
  'at most 63 letters, digits, "-", "_" and ".", with a letter or digit at each end';

export function text(hint: string, pattern?: RegExp): z.ZodString {
  const schema = z.string(hint);
  return (pattern ? schema.regex(pattern, hint) : schema).meta(ANY_SCALAR);
}

/** A map with fixed keys. The message of an unknown key lists the known ones, for issues.ts. */
export function fields<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<Shape, z.core.$strict> {
  const keys = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: ({ code }) => (code === 'unrecognized_keys' ? keys : `Write a map with any of ${keys}.`),
  });
}

function numeric(schema: z.ZodNumber): z.ZodType<number> {
  const isNumber = (value: unknown): boolean =>
    typeof value === 'string' && /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(value);
  return z.preprocess((value) => (isNumber(value) ? Number(value) : value), schema);
}

export function wholeNumber(min: number, max: number): z.ZodType<number> {
  return numeric(z.int(`Write a whole number from ${min} to ${max}.`).min(min).max(max));
}

export const share = numeric(z.number('Write a number from 0 to 1, such as 0.5.').min(0).max(1));

export const money = numeric(
  z.number('Write an amount above zero with no currency, such as 400.').positive().max(1e9),
);

const BOOLEAN_WORDS = z.stringbool({
  truthy: ['true', 'yes', 'on'],
  falsy: ['false', 'no', 'off'],
});

export const flag = z.preprocess(
  (value) => BOOLEAN_WORDS.safeParse(value).data ?? value,
  z.boolean('Write true or false.'),
);

const MILLISECONDS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** In Go's notation, as in the autoscaler's flags. Gives milliseconds. */
export const duration = text(
  'Write a duration with its unit, such as 90s, 10m or 1h30m.',
  /^(0|(\d{1,6}(\.\d+)?(ms|s|m|h)){1,4})$/,
).transform((value) =>
  [...value.matchAll(/([\d.]+)([a-z]+)/g)].reduce(
    (sum, [, amount, unit = '']) => sum + Math.round(Number(amount) * (MILLISECONDS[unit] ?? 0)),
    0,
  ),
);

const NUMBER = String.raw`\d+(\.\d+)?`;
// Kubernetes also takes `300m`, as 0.3 bytes, which nobody means.
const BYTES = String.raw`${NUMBER}([kMGT]|[KMGT]i|[eE]\d)?`;

export const cpu = text('Write a CPU amount such as 250m or 0.5.', new RegExp(`^${NUMBER}m?$`));
export const bytes = text('Write a size such as 300Mi or 1.5Gi.', new RegExp(`^${BYTES}$`));
export const count = text('Write a whole number.', /^\d+$/);
export const threshold = text(
  'Write an amount above zero such as 200Mi, or a percentage up to 100%.',
  new RegExp(String.raw`^((?=[\d.]*[1-9])${BYTES}|(100|\d\d?(\.\d+)?)%)$`),
);

/** Gives the range as Hetzner lists it: `10.0.1.5/24` is `10.0.1.0/24`. */
export const ipRange = z.cidrv4('Write a range such as 10.0.1.0/24.').transform((range) => {
  const [address = '', bits] = range.split('/');
  const masked = address
    .split('.')
    .map((octet, i) => Number(octet) & (0xff00 >> Math.min(8, Math.max(0, Number(bits) - 8 * i))));
  return `${masked.join('.')}/${Number(bits)}`;
});

/** A Hetzner resource's name or id. */
export const reference = text('Write a name or an id.', /^\S.{0,254}$/);

export function oneOrMany(item: z.ZodString, hint: string, max: number): z.ZodType<string[]> {
  return z
    .union([item, z.array(item).min(1, hint).max(max, `List at most ${max}.`)], hint)
    .transform((value) => [value].flat());
}
