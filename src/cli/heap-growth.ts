import { setFlagsFromString } from 'node:v8';

/**
 * With V8's default heap growth, garbage from gRPC calls doubles the resident memory. Call it before
 * large modules are loaded, since a young generation that has grown does not shrink.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=25');
}
