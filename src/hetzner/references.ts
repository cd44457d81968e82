import type { Architecture } from '../pools/pool.ts';
import type { HetznerClient } from './client.ts';
import type { Image, Named } from './schemas.ts';

const isId = (reference: string): boolean => /^\d+$/.test(reference);

/** Image names hold letters, digits, dots and dashes. Anything else is a label selector. */
export function isImageSelector(reference: string): boolean {
  return /[^\w.-]/.test(reference);
}

/** A bare word proves to be a selector only by what was `found` for it. */
export function selectsSnapshots(reference: string, found: readonly Image[] = []): boolean {
  return isImageSelector(reference) || (!isId(reference) && found.some(({ name }) => !name));
}

/** A name wins over an id, since a name may be all digits. */
export function findNamed<T extends Named>(all: readonly T[], reference: string): T | undefined {
  return (
    all.find(({ name }) => name === reference) ?? all.find(({ id }) => String(id) === reference)
  );
}

/** The usable images that a name, an id or a selector stands for, for any architecture. */
export async function findImages(client: HetznerClient, reference: string): Promise<Image[]> {
  const found = await candidates(client, reference);
  return found.filter((image) => image.status === 'available');
}

async function candidates(client: HetznerClient, reference: string): Promise<Image[]> {
  if (isId(reference)) {
    const image = await client.getImage(Number(reference));
    return image ? [image] : [];
  }
  if (isImageSelector(reference)) {
    return client.images({ type: 'snapshot', label_selector: reference });
  }
  const named = await client.images({ name: reference, include_deprecated: 'true' });
  // A bare word is also a selector: "has this label".
  return named.length > 0 ? named : client.images({ type: 'snapshot', label_selector: reference });
}

export function newestImage(
  images: readonly Image[],
  architecture: Architecture,
): Image | undefined {
  return images
    .filter((image) => image.architecture === architecture)
    .sort((a, b) => b.created - a.created || b.id - a.id)[0];
}
