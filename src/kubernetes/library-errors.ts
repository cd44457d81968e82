// Apart from errors.ts, so that code which only catches our errors does not load the library.
import { ApiException, type V1Status } from '@kubernetes/client-node';
import { KubernetesError, createStatusError } from './errors.ts';

export function toKubernetesError(error: unknown): KubernetesError {
  if (error instanceof KubernetesError) return error;
  if (error instanceof ApiException)
    return createStatusError(error.code, readStatusMessage(error.body));
  return new KubernetesError(`Kubernetes cannot be reached: ${describeCause(error as Error)}`);
}

/** A load balancer's error page is no Status, and has no message. */
function readStatusMessage(body: unknown): string | undefined {
  try {
    return (JSON.parse(body as string) as V1Status).message;
  } catch {
    return undefined;
  }
}

/** The JSON parser and fetch quote what they refuse, which may be a credential. */
function describeCause(error: NodeJS.ErrnoException): string {
  // fetch itself reports only "fetch failed".
  if (error.cause instanceof Error) return describeCause(error.cause);
  if (error instanceof SyntaxError) return 'the server or the exec plugin answered with no JSON';
  if (/invalid.* header|ByteString/.test(error.message))
    return 'the token has an invalid character';
  return error.message || String(error.code);
}
