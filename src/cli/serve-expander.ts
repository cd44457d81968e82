import type { Logger } from 'pino';
import { Expander } from '../autoscaler/expander.ts';
import type { Provider } from '../autoscaler/provider.ts';
import { completeTlsFiles, type TlsFiles, type TlsPaths } from '../grpc/certificates.ts';
import { startExpanderServer } from '../grpc/expander.ts';
import type { Listener } from '../grpc/listener.ts';
import { ensureCertificate } from '../grpc/self-signed.ts';

export interface ExpanderOptions {
  readonly expanderListen?: string;
  readonly expanderCert?: string;
}

/** Undefined when the expander is not asked for. `providerTls` is what the --tls flags say. */
export async function serveExpander(
  { expanderListen, expanderCert }: ExpanderOptions,
  providerTls: TlsPaths,
  { fleet, scaleUpLimits }: Provider,
  log: Logger,
): Promise<Listener | undefined> {
  if (expanderListen === undefined) {
    if (expanderCert !== undefined) throw new Error('--expander-cert needs --expander-listen.');
    return undefined;
  }
  const expander = new Expander(fleet.state, scaleUpLimits, log);
  return startExpanderServer({
    listen: expanderListen,
    tls: expanderCert
      ? await ensureCertificate({ flag: '--expander-cert', path: expanderCert })
      : withoutClientCa(providerTls),
    bestOptions: (options) => expander.bestOptions(options),
    log,
  });
}

function withoutClientCa(paths: TlsPaths): TlsFiles {
  const files = completeTlsFiles(paths);
  if (files) return { cert: files.cert, key: files.key };
  throw new Error(
    'The autoscaler calls an expander only over TLS. Give --expander-cert FILE, ' +
      'where a certificate is written if there is none, or --tls-cert.',
  );
}
