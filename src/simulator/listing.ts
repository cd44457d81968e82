import { invalidInput } from './api-error.ts';
import { compileSelector, type Labels } from './labels.ts';

const MAX_PER_PAGE = 50;

export interface Listed {
  readonly id: number;
  readonly name?: string | null;
  readonly status?: string;
  readonly created?: number;
  readonly labels?: Labels;
}

// Hetzner's times are whole seconds.
const second = ({ created = 0 }: Listed): number => Math.floor(created / 1000);

const ORDERS = new Map<string, (a: Listed, b: Listed) => number>([
  ['id', () => 0],
  ['name', (a, b) => (a.name ?? '').localeCompare(b.name ?? '', 'en')],
  ['created', (a, b) => second(a) - second(b)],
]);

/** Filters, sorts and cuts a list as the query asks. */
export function pageOf<T extends Listed>(
  all: readonly T[],
  query: URLSearchParams,
  knowsLastPage: boolean,
): { items: T[]; meta: object } {
  const matching = sort(filter(all, query), query.get('sort') ?? 'id');
  const page = positive(query, 'page', 1);
  const perPage = Math.min(MAX_PER_PAGE, positive(query, 'per_page', 25));
  const lastPage = Math.max(1, Math.ceil(matching.length / perPage));
  const pagination = {
    page,
    per_page: perPage,
    previous_page: page > 1 ? page - 1 : null,
    next_page: page < lastPage ? page + 1 : null,
    last_page: knowsLastPage ? lastPage : null,
    total_entries: matching.length,
  };
  return { items: matching.slice((page - 1) * perPage, page * perPage), meta: { pagination } };
}

function filter<T extends Listed>(all: readonly T[], query: URLSearchParams): T[] {
  const name = query.get('name');
  const statuses = query.getAll('status');
  const selector = query.get('label_selector');
  const matches = selector ? compileSelector(selector) : () => true;
  return all.filter(
    (item) =>
      (!name || item.name === name) &&
      (statuses.length === 0 || statuses.includes(item.status ?? '')) &&
      matches(item.labels ?? {}),
  );
}

function sort<T extends Listed>(items: T[], by: string): T[] {
  const [, field = '', direction] = /^(\w+)(?::(asc|desc))?$/.exec(by) ?? [];
  const compare = ORDERS.get(field);
  if (!compare) throw invalidInput('sort', 'unknown sort order');
  items.sort((a, b) => compare(a, b) || a.id - b.id);
  return direction === 'desc' ? items.reverse() : items;
}

function positive(query: URLSearchParams, name: string, fallback: number): number {
  const value = Number(query.get(name) ?? fallback);
  if (!Number.isInteger(value) || value < 1) throw invalidInput(name, 'must be a positive integer');
  return value;
}
