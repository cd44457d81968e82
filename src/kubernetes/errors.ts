import { STATUS_CODES } from 'node:http';

export class KubernetesError extends Error {
  override readonly name = 'KubernetesError';
  /** Absent when the API server gave no answer. */
  readonly status?: number;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

export function createStatusError(
  status = 0,
  message = STATUS_CODES[status] ?? '',
): KubernetesError {
  return new KubernetesError(`Kubernetes answered ${status}: ${message}`, status);
}

/** The object was deleted, or a precondition on its uid or resourceVersion failed. */
export function isGoneOrChanged(error: unknown): boolean {
  const { status } = error as KubernetesError;
  return status === 404 || status === 409;
}
