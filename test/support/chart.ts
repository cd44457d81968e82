import { execFile } from 'node:child_process';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import { tempDir } from './cli.ts';

export const CHART = fileURLToPath(new URL('../../deploy/chart', import.meta.url));

export const JOIN = '#cloud-config\nruncmd:\n  - K3S_TOKEN=join-secret sh /opt/install-k3s.sh\n';

/** The least that the chart needs, with `pools` and `others` added. */
export const valuesWith = (pools = { workers: { max: 3 } }, others = {}) => ({
  image: { repository: 'registry.example.com/hcloud-pools' },
  cluster: 'prod',
  defaults: {
    image: 'ubuntu-24.04',
    location: 'fsn1',
    serverType: 'cx23',
    bootstrap: 'k3s',
    userData: JOIN,
  },
  pools,
  ...others,
});

/** Each of `values` is a values file, as an object or as YAML text. Resolves with the output. */
export async function helm(args, values = [], kubeconfig = '/dev/null') {
  const folder = tempDir();
  const files = values.flatMap((content, index) => {
    const file = join(folder, `values-${index}.yaml`);
    writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
    return ['--values', file];
  });
  const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG: kubeconfig };
  return (await promisify(execFile)('helm', [...args, ...files], { env })).stdout;
}

/** The folder of a chart that depends on ours. `values` is its own values.yaml. */
export function umbrellaChart(values, dependency = {}) {
  const folder = tempDir();
  cpSync(CHART, join(folder, 'charts/hcloud-pools'), { recursive: true });
  const dependencies = [{ name: 'hcloud-pools', version: '*', ...dependency }];
  const chart = { apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies };
  writeFileSync(join(folder, 'Chart.yaml'), JSON.stringify(chart));
  writeFileSync(join(folder, 'values.yaml'), JSON.stringify(values));
  return folder;
}

export async function renderChart(values, args = [], chart = CHART) {
  const text = await helm(
    ['template', 'hcloud-pools', chart, '--namespace=kube-system', ...args],
    [values].flat(),
  );
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  const find = (kind, name) =>
    objects.find((object) => object.kind === kind && (!name || object.metadata.name === name));
  const { template } = find('Deployment').spec;
  const containers = [...(template.spec.initContainers ?? []), ...template.spec.containers];
  return {
    objects,
    find,
    template,
    ...Object.fromEntries(containers.map((container) => [container.name, container])),
  };
}
