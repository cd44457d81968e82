import type { TypeListing, TypeRow } from '../../operations/server-types.ts';
import { formatTable } from './table.ts';

type Column = [header: string, formatCell: (row: TypeRow) => string];

const POOL_COLUMN: Column = ['POOL', ({ pool = '' }) => pool];

const SIZE_COLUMNS: Column[] = [
  ['TYPE', ({ serverType }) => serverType],
  ['LOCATION', ({ location }) => location],
  ['ARCH', ({ architecture }) => architecture],
  ['CPU', ({ cpuType = '-' }) => cpuType],
  ['CORES', ({ cores }) => String(cores)],
  ['MEMORY', ({ memoryGb }) => `${memoryGb} GB`],
  ['DISK', ({ diskGb }) => `${diskGb} GB`],
];

export function formatTypes({ source, currency = '', types }: TypeListing): string {
  const liveColumns: Column[] = [
    [`${currency}/HOUR`, ({ hourlyPrice }) => hourlyPrice?.toFixed(4) ?? '-'],
    [`${currency}/MONTH`, ({ monthlyPrice }) => monthlyPrice?.toFixed(2) ?? '-'],
    ['STOCK', ({ inStock }) => (inStock ? 'available' : 'none')],
  ];
  const columns = [
    ...(types.some(({ pool }) => pool) ? [POOL_COLUMN] : []),
    ...SIZE_COLUMNS,
    ...(source === 'hetzner' ? liveColumns : []),
  ];
  const table = formatTable([
    columns.map(([header]) => header),
    ...types.map((row) => columns.map(([, formatCell]) => formatCell(row))),
  ]);
  return source === 'hetzner'
    ? table
    : `${table}\nThis is the built-in table. Set HCLOUD_TOKEN for Hetzner's catalog, with prices and stock.`;
}
