import { round, type Figure } from './figure.ts';

const COLUMNS = 2;
const CELL = { width: 420, height: 78 };
const BAR = { longest: 300, height: 16 };
const MARGIN = 20;
const LEGEND_HEIGHT = 44;
const SERIES = [
  { key: 'ours', name: 'hcloud-pools', colour: '#0b6bcb' },
  { key: 'inTree', name: 'in-tree provider', colour: '#a8adb4' },
] as const;

const text = (x: number, y: number, content: string) => `<text x="${x}" y="${y}">${content}</text>`;
const bar = (x: number, y: number, width: number, colour: string) =>
  `<rect x="${x}" y="${y}" width="${width}" height="${BAR.height}" fill="${colour}"/>`;

function cell(figure: Figure, index: number): string[] {
  const x = MARGIN + (index % COLUMNS) * CELL.width;
  const y = MARGIN + LEGEND_HEIGHT + Math.floor(index / COLUMNS) * CELL.height;
  const scale = BAR.longest / (Math.max(figure.ours, figure.inTree) || 1);
  const bars = SERIES.flatMap(({ key, colour }, row) => {
    const width = Math.max(1, Math.round(figure[key] * scale));
    const top = y + 8 + row * (BAR.height + 3);
    const label = `${round(figure[key])} ${figure.unit}`.trim();
    return [bar(x, top, width, colour), text(x + width + 6, top + 13, label)];
  });
  return [`<g font-weight="bold">${text(x, y, figure.name)}</g>`, ...bars];
}

/** A pair of bars for each figure, each pair on a scale of its own. */
export function drawChart(figures: readonly Figure[]): string {
  const width = 2 * MARGIN + COLUMNS * CELL.width;
  const height = MARGIN + LEGEND_HEIGHT + Math.ceil(figures.length / COLUMNS) * CELL.height;
  const legend = SERIES.flatMap(({ name, colour }, i) => [
    bar(MARGIN + i * 140, MARGIN - 4, BAR.height, colour),
    text(MARGIN + i * 140 + 22, MARGIN + 9, name),
  ]);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...legend,
    text(MARGIN + CELL.width, MARGIN + 9, 'Shorter is better. Each pair has its own scale.'),
    ...figures.flatMap(cell),
    '</svg>\n',
  ].join('\n');
}
