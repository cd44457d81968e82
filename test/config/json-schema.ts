import { z } from 'zod';
import { EXTENSION_KEY, configSchema } from '../../src/config/schema.ts';

export const jsonSchema = {
  title: 'hcloud-pools config',
  ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }),
  patternProperties: { [EXTENSION_KEY.source]: { description: 'Ignored. A place for anchors.' } },
};
