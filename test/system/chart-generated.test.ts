// deploy/chart/values.schema.json and deploy/manifests are generated here.
// After a change: npx vitest run test/system/chart-generated.test.ts --update
import { format } from 'prettier';
import { describe, expect, test } from 'vitest';
import { valuesSchema } from '../../deploy/values-schema.ts';
import { CHART_KEYS } from '../../src/config/chart-keys.ts';
import { configSchema } from '../../src/config/schema.ts';
import { CHART, helm, valuesWith } from '../support/chart.ts';
import { hasPrograms } from '../support/programs.ts';

const KUBERNETES = '1.34.0';
const HEADER = `# Generated from deploy/chart. Before you apply it, see "Plain manifests" in docs/guides/install.md.\n`;

test('the committed values schema is current', async () => {
  const text = await format(JSON.stringify(valuesSchema), { parser: 'json', printWidth: 100 });
  await expect(text).toMatchFileSnapshot(`${CHART}/values.schema.json`);
});

test('the config knows every value of the chart', () => {
  const known = [...CHART_KEYS, ...Object.keys(configSchema.shape)];
  expect(Object.keys(valuesSchema.properties).sort()).toEqual(known.sort());
});

describe.runIf(hasPrograms('helm'))('the committed manifests', () => {
  test.each(['sidecar', 'standalone'])('are current for %s mode', async (mode) => {
    const values = {
      mode,
      image: valuesWith().image,
      existingConfigMap: 'hcloud-pools',
      userDataSecret: 'hcloud-pools-user-data',
    };
    const flags = ['--namespace=kube-system', `--kube-version=${KUBERNETES}`, '--no-hooks'];
    const output = await helm(['template', 'hcloud-pools', CHART, ...flags], [values]);
    // Helm's releases differ in the blank lines that they leave.
    const manifests = `${HEADER}${output.replace(/\n+/g, '\n')}`;
    await expect(manifests).toMatchFileSnapshot(`../../deploy/manifests/${mode}.yaml`);
  });
});
