// The recipe in docs/guides/recipes.md, with this test in the place of the CronJob controller.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { valuesWith } from '../support/chart.ts';
import { CONTROL_PLANE_PROGRAMS } from '../support/control-plane.ts';
import { hasPrograms } from '../support/programs.ts';
import { NAMESPACE, prepareRelease } from '../support/release.ts';

const RECIPE = /in office hours\n.*?```yaml\n(.*?)```/s.exec(
  readFileSync('docs/guides/recipes.md', 'utf8'),
)[1];

test.runIf(hasPrograms('helm', 'kubectl', 'kube-scheduler', ...CONTROL_PLANE_PROGRAMS))(
  'the CronJobs scale the spare with their own account, and an upgrade leaves their number',
  async () => {
    const cluster = await prepareRelease();
    const install = (max) => cluster.install(valuesWith({ web: { max } }, parse(RECIPE)));
    const list = async (group, kind) =>
      (await cluster.request('GET', `/apis/${group}/v1/namespaces/${NAMESPACE}/${kind}`)).items;
    await install(3);

    const replicasBySchedule = {};
    for (const [index, { spec }] of (await list('batch', 'cronjobs')).entries()) {
      const { serviceAccountName, containers } = spec.jobTemplate.spec.template.spec;
      const account = `--as=system:serviceaccount:${NAMESPACE}:${serviceAccountName}`;
      await cluster.kubectl([...containers[0].args, account, `--namespace=${NAMESPACE}`]);
      await install(4 + index);
      replicasBySchedule[spec.schedule] = (await list('apps', 'statefulsets'))[0].spec.replicas;
    }
    expect(replicasBySchedule).toEqual({ '45 7 * * 1-5': 3, '0 18 * * *': 0 });
  },
);
