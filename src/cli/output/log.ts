import { pino, type Logger } from 'pino';

/** On standard error: readable on a terminal, and JSON otherwise. */
export async function createLogger(level: string): Promise<Logger> {
  // A log reader that has gone must not end the provider.
  process.stderr.on('error', () => undefined);
  const options = {
    level,
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
  };
  if (!process.stderr.isTTY) return pino(options, process.stderr);
  const { default: pretty } = await import('pino-pretty');
  return pino(options, pretty({ destination: 2, sync: true, singleLine: true }));
}
