import type { Logger } from 'pino';
import type { ExpansionOption } from '../autoscaler/candidate.ts';
import { parseAddress } from './address.ts';
import type { TlsFiles } from './certificates.ts';
import { readExpansionOptions } from './expander-request.ts';
import { listen, type Listener } from './listener.ts';
import { expander } from './schema.ts';
import { createStreamingServer } from './streaming-server.ts';

interface ExpanderServerOptions {
  readonly listen: string;
  /** The autoscaler insists on TLS here, and shows no certificate of its own. */
  readonly tls: TlsFiles;
  readonly bestOptions: (options: ExpansionOption[]) => string[];
  readonly log: Logger;
}

/** A larger request would not be read within the autoscaler's timeout of 5 s. */
const MAX_REQUEST_BYTES = 1024 ** 3;

/** Serves the autoscaler's gRPC expander and nothing else, since any client may call this port. */
export function startExpanderServer(options: ExpanderServerOptions): Promise<Listener> {
  const { tls, bestOptions, log } = options;
  const address = parseAddress('--expander-listen', options.listen);
  const { path, responseSerialize } = expander.BestOptions;
  const server = createStreamingServer({
    path,
    maxRequestBytes: MAX_REQUEST_BYTES,
    async handle(request, length) {
      const groupIds = bestOptions(await readExpansionOptions(request, length));
      return responseSerialize({ options: groupIds.map((nodeGroupId) => ({ nodeGroupId })) });
    },
    // The autoscaler logs a failed call only at --v=4.
    onError: ({ message }) =>
      log.warn(`Cannot rank the options: ${message}. The autoscaler's next expander decides`),
  });
  return listen(server, { address, tls, log });
}
