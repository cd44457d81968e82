import { quotasNamedIn, type Quota } from './quotas.ts';

/** Named for what the caller should do, for HTTP replies and failed actions alike. */
export type ErrorKind =
  | 'soldOut'
  | 'quota'
  | 'groupFull'
  | 'config'
  | 'token'
  | 'transient'
  | 'notFound'
  | 'nameTaken'
  | 'protected';

const KIND_BY_CODE = new Map<string, ErrorKind>([
  ['resource_unavailable', 'soldOut'],
  ['placement_error', 'soldOut'],
  ['resource_limit_exceeded', 'quota'],
  ['unauthorized', 'token'],
  ['token_readonly', 'token'],
  ['forbidden', 'token'],
  ['conflict', 'transient'],
  ['locked', 'transient'],
  ['maintenance', 'transient'],
  ['service_error', 'transient'],
  ['not_found', 'notFound'],
  ['uniqueness_error', 'nameTaken'],
  ['protected', 'protected'],
]);

/** The fields of a create that do not come from the catalog. */
const OWN_FIELDS = ['name', 'labels', 'user_data'];

/** Hetzner has no error code for a full placement group: it sends `service_error` with this message. */
const GROUP_FULL_MESSAGE = /placement group .*contains already/i;

function classifyError(code: string, message: string, status: number | undefined): ErrorKind {
  if (code === 'service_error' && GROUP_FULL_MESSAGE.test(message)) return 'groupFull';
  if (status !== undefined && (status >= 500 || status === 429)) return 'transient';
  // A 4xx without one of Hetzner's codes comes from a proxy, and says nothing about the resource.
  const fallback = status === undefined || code === 'bad_reply' ? 'transient' : 'config';
  return KIND_BY_CODE.get(code) ?? fallback;
}

export class HetznerError extends Error {
  override readonly name = 'HetznerError';
  readonly kind: ErrorKind;
  readonly code: string;
  readonly status?: number;
  /** The fields of the request that Hetzner objects to. */
  readonly fields: readonly string[];

  /** `status` is absent for a failed action, and when no usable reply came. */
  constructor(code: string, message: string, status?: number, fields: readonly string[] = []) {
    super(`${message} (${code})`);
    this.code = code;
    this.status = status;
    this.fields = fields;
    this.kind = classifyError(code, message, status);
  }

  /** The quotas that were hit. Empty when Hetzner named none that we know. */
  get quotas(): Quota[] {
    return this.kind === 'quota' ? quotasNamedIn(this.message) : [];
  }

  /** Whether a create may have been refused for something that has changed since we cached it. */
  get suggestsStaleCatalog(): boolean {
    const isOwnFault = this.fields.some((field) => OWN_FIELDS.includes(field));
    return this.kind === 'notFound' || (this.kind === 'config' && !isOwnFault);
  }

  /** Whether the request may have been carried out all the same. */
  get unclear(): boolean {
    return this.status === undefined || this.status >= 500;
  }
}

export function isKind(error: unknown, kind: ErrorKind): error is HetznerError {
  return error instanceof HetznerError && error.kind === kind;
}
