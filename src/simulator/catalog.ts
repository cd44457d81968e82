// Prices in Europe are Hetzner's list prices of December 2026. Those of cpx11 to cpx51 are estimates,
// and ash, hil and sin have the prices of fsn1.
export type Architecture = 'x86' | 'arm';

export const LOCATIONS = (
  [
    ['fsn1', 'Falkenstein', 'DE', 50.48, 12.37, 'eu-central'],
    ['nbg1', 'Nuremberg', 'DE', 49.45, 11.08, 'eu-central'],
    ['hel1', 'Helsinki', 'FI', 60.17, 24.94, 'eu-central'],
    ['ash', 'Ashburn, VA', 'US', 39.05, -77.49, 'us-east'],
    ['hil', 'Hillsboro, OR', 'US', 45.54, -122.95, 'us-west'],
    ['sin', 'Singapore', 'SG', 1.28, 103.83, 'ap-southeast'],
  ] as const
).map(([name, city, country, latitude, longitude, network_zone], index) => ({
  id: index + 1,
  name,
  description: city,
  city,
  country,
  latitude,
  longitude,
  network_zone,
}));

export type Location = (typeof LOCATIONS)[number];

/** A server type at one location. */
export interface Offering {
  readonly location: Location;
  /** The list price for a new order: net, in euros, without an IPv4. */
  monthlyPrice: number;
  /** The `available` flag, which need not be true to `remaining`. */
  announced: boolean;
  /** How many more creates succeed. */
  remaining: number;
  /** How a create fails when none remain: 412 at once, or `placement_error` in its action. */
  refusal: 'reply' | 'action';
  retiresAt?: number;
}

export interface ServerType {
  readonly id: number;
  readonly name: string;
  readonly architecture: Architecture;
  readonly isDedicated: boolean;
  readonly cores: number;
  readonly memory: number;
  readonly disk: number;
  readonly offerings: readonly Offering[];
}

const EUROPE = ['fsn1', 'nbg1', 'hel1'];
const NOT_AMERICA = [...EUROPE, 'sin'];
const EVERYWHERE = LOCATIONS.map(({ name }) => name);
const OLD_CPX_RETIRED = Date.parse('2026-01-01T00:00:00Z');

type TypeRow = [
  name: string,
  cores: number,
  memory: number,
  disk: number,
  locations: string[],
  monthlyPrice: number,
  helsinkiMonthlyPrice?: number,
];

const TYPES: TypeRow[] = [
  ['cx23', 2, 4, 40, EUROPE, 5.49],
  ['cx33', 4, 8, 80, EUROPE, 8.49],
  ['cx43', 8, 16, 160, EUROPE, 15.99],
  ['cx53', 16, 32, 320, EUROPE, 29.49],
  ['cax11', 2, 4, 40, EUROPE, 5.99],
  ['cax21', 4, 8, 80, EUROPE, 10.49],
  ['cax31', 8, 16, 160, EUROPE, 20.99],
  ['cax41', 16, 32, 320, EUROPE, 40.99],
  ['cpx11', 2, 2, 40, EVERYWHERE, 17.49],
  ['cpx21', 3, 4, 80, EVERYWHERE, 31.99],
  ['cpx31', 4, 8, 160, EVERYWHERE, 62.49],
  ['cpx41', 8, 16, 240, EVERYWHERE, 120.49],
  ['cpx51', 16, 32, 360, EVERYWHERE, 237.99],
  ['cpx02', 1, 1, 20, EUROPE, 5.99, 4.99],
  ['cpx12', 1, 2, 40, NOT_AMERICA, 11.49, 9.49],
  ['cpx22', 2, 4, 80, NOT_AMERICA, 19.49, 16.49],
  ['cpx32', 4, 8, 160, NOT_AMERICA, 35.49, 29.99],
  ['cpx42', 8, 16, 320, NOT_AMERICA, 69.49, 58.99],
  ['cpx52', 12, 24, 480, NOT_AMERICA, 100.49, 84.99],
  ['cpx62', 16, 32, 640, NOT_AMERICA, 129.99, 110.49],
  ['ccx13', 2, 8, 80, EVERYWHERE, 42.99, 36.49],
  ['ccx23', 4, 16, 160, EVERYWHERE, 85.99, 72.99],
  ['ccx33', 8, 32, 240, EVERYWHERE, 138.49, 117.49],
  ['ccx43', 16, 64, 360, EVERYWHERE, 275.99, 234.49],
  ['ccx53', 32, 128, 600, EVERYWHERE, 533.49, 452.99],
  ['ccx63', 48, 192, 960, EVERYWHERE, 853.49, 724.99],
];

export const SYSTEM_IMAGES = ['ubuntu-22.04', 'ubuntu-24.04', 'debian-12', 'debian-13'];

export function createServerTypes(): ServerType[] {
  return TYPES.map(([name, cores, memory, disk, soldAt, price, helsinkiPrice = price], index) => ({
    id: 101 + index,
    name,
    architecture: name.startsWith('cax') ? 'arm' : 'x86',
    isDedicated: name.startsWith('ccx'),
    cores,
    memory,
    disk,
    offerings: LOCATIONS.filter((location) => soldAt.includes(location.name)).map((location) => ({
      location,
      monthlyPrice: location.name === 'hel1' ? helsinkiPrice : price,
      announced: true,
      remaining: Infinity,
      refusal: 'reply',
      retiresAt:
        /^cpx\d1$/.test(name) && NOT_AMERICA.includes(location.name) ? OLD_CPX_RETIRED : undefined,
    })),
  }));
}
