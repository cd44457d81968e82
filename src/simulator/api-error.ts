export const STATUS_BY_CODE = {
  json_error: 400,
  unauthorized: 401,
  token_readonly: 401,
  forbidden: 403,
  maintenance: 403,
  resource_limit_exceeded: 403,
  not_found: 404,
  firewall_resource_not_found: 404,
  conflict: 409,
  uniqueness_error: 409,
  deprecated_api_endpoint: 410,
  resource_unavailable: 412,
  primary_ip_version_mismatch: 412,
  primary_ip_assigned: 422,
  primary_ip_datacenter_mismatch: 422,
  invalid_input: 422,
  placement_error: 422,
  service_error: 422,
  no_subnet_available: 422,
  server_already_attached: 422,
  resource_in_use: 422,
  firewall_already_applied: 422,
  private_net_only_server: 422,
  locked: 423,
  protected: 423,
  rate_limit_exceeded: 429,
  server_error: 500,
  unavailable: 503,
  timeout: 504,
};

export type ErrorCode = keyof typeof STATUS_BY_CODE;

/** A refusal, which becomes one of Hetzner's error replies. */
export class ApiError extends Error {
  readonly code: ErrorCode;
  readonly details: object | null;

  constructor(code: ErrorCode, message = code.replaceAll('_', ' '), details: object | null = null) {
    super(message);
    this.code = code;
    this.details = details;
  }

  get status(): number {
    return STATUS_BY_CODE[this.code];
  }
}

export function invalidInput(field: string, message: string): ApiError {
  return new ApiError('invalid_input', message, { fields: [{ name: field, messages: [message] }] });
}

export function limitReached(name: string, what: string): ApiError {
  return new ApiError('resource_limit_exceeded', `${what} limit exceeded`, { limits: [{ name }] });
}

export function found<T>(resource: T | undefined, kind: string): T {
  if (resource === undefined) throw new ApiError('not_found', `${kind} not found`);
  return resource;
}
