import type { Hardware } from './capacity.ts';

export interface ListedType extends Hardware {
  /** Where it is sold. Absent when that is not known. */
  readonly locations?: readonly string[];
}

const EUROPE = ['fsn1', 'nbg1', 'hel1'];
const AMERICA = ['ash', 'hil'];
export const PUBLISHED_LOCATIONS: readonly string[] = [...EUROPE, ...AMERICA, 'sin'];

function listLocations(name: string): readonly string[] {
  if (name.startsWith('ccx')) return PUBLISHED_LOCATIONS;
  if (/^cpx[1-9]1$/.test(name)) return AMERICA;
  return /^cpx[1-9]2$/.test(name) ? [...EUROPE, 'sin'] : EUROPE;
}

const SIZES: Record<string, readonly [cores: number, memoryGb: number, diskGb: number]> = {
  cx23: [2, 4, 40],
  cx33: [4, 8, 80],
  cx43: [8, 16, 160],
  cx53: [16, 32, 320],
  cax11: [2, 4, 40],
  cax21: [4, 8, 80],
  cax31: [8, 16, 160],
  cax41: [16, 32, 320],
  cpx11: [2, 2, 40],
  cpx21: [3, 4, 80],
  cpx31: [4, 8, 160],
  cpx41: [8, 16, 240],
  cpx51: [16, 32, 360],
  cpx02: [1, 1, 20],
  cpx12: [1, 2, 40],
  cpx22: [2, 4, 80],
  cpx32: [4, 8, 160],
  cpx42: [8, 16, 320],
  cpx52: [12, 24, 480],
  cpx62: [16, 32, 640],
  ccx13: [2, 8, 80],
  ccx23: [4, 16, 160],
  ccx33: [8, 32, 240],
  ccx43: [16, 64, 360],
  ccx53: [32, 128, 600],
  ccx63: [48, 192, 960],
};

/** Hetzner's server types as it advertises them, for when there is no token to ask it with. */
export const PUBLISHED_TYPES: readonly Required<ListedType>[] = Object.entries(SIZES).map(
  ([name, [cores, memoryGb, diskGb]]) => ({
    name,
    architecture: name.startsWith('cax') ? 'arm64' : 'amd64',
    cpuType: name.startsWith('ccx') ? 'dedicated' : 'shared',
    cores,
    memoryGb,
    diskGb,
    locations: listLocations(name),
  }),
);
