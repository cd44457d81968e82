import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { loadPlan } from '../../src/operations/load-plan.ts';
import { NO_SETTINGS } from '../../src/pools/kubelet.ts';
import { SKIPPED, TAKEN } from './cloud-configs.ts';
import { plan, render } from './pool.ts';
import * as shapes from './shapes.ts';

const script = (text) => `#!/bin/sh\n${text}\n`;
const ignition = (source, more) =>
  JSON.stringify({
    ignition: { version: '3.4.0' },
    storage: { files: [{ path: '/a', contents: { source } }] },
    ...more,
  });
const talos = (kubelet) => `machine:\n  type: worker\n  kubelet: ${kubelet}\n`;

describe('a cloud-config', () => {
  it.each([
    ...TAKEN,
    ['jinja', '## template: jinja\n#cloud-config\n{% if a %}\nruncmd: [{{ b }}]\n{% endif %}'],
    ['an archive', '#cloud-config-archive\n- content: "#!/bin/sh"'],
  ])('is taken with %s', (_, userData) => {
    expect(plan('k3s', userData).description.delivery).toBe('everything');
  });

  it.each(SKIPPED)('is refused with %s, and is not quoted', (_, userData, cause) => {
    expect(() => render('k3s', userData)).toThrow(cause);
    expect(() => render('k3s', userData)).not.toThrow(/join-secret/);
  });

  it('is refused, not overflowed, by deep nesting', () => {
    expect(() => render('k3s', `#cloud-config\na: ${'['.repeat(400_000)}`)).toThrow('valid YAML');
  });

  it('is read once however often its aliases repeat a part', () => {
    const levels = Array.from({ length: 60 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`);
    const userData = `#cloud-config\na0: &a0 [--max-pods=7]\n${levels.join('\n')}`;
    expect(plan('k3s', userData).description.ownKubelet.maxPods).toBe(7);
  });
});

describe("the user's own kubelet settings", () => {
  const running = (bootstrap, userData, kubelet = NO_SETTINGS) =>
    plan(bootstrap, userData, { kubelet }).description.effectiveKubelet;
  const FLAGS = '--max-pods=250 --kube-reserved cpu=500m,memory=1Gi';
  const CONFIG = 'maxPods: 250\nkubeReserved:\n  cpu: "500m" # why\n\n  memory: 1Gi\ncpu: 1\n';

  it.each([
    ['talos', talos('{extraConfig: {maxPods: 250, kubeReserved: {cpu: 500m, memory: 1Gi}}}')],
    [
      'talos',
      talos(`{extraArgs: {max-pods: 250, kube-reserved: "cpu=500m,memory=1Gi"},
        extraConfig: {maxPods: 9, kubeReserved: {pid: 9}}}`),
    ],
    ['talos', talos('{<<: {extraConfig: {maxPods: 250, kubeReserved: {cpu: 500m, memory: 1Gi}}}}')],
    ['kubeadm', script(`echo 'KUBELET_EXTRA_ARGS="${FLAGS}"' >/etc/default/kubelet`)],
    ['kubeadm', script(`cat >/etc/kubelet.conf.d/a.conf <<EOF\n${CONFIG}EOF`)],
    ['kubeadm', script(`cat >a <<EOF\n${CONFIG}EOF`).replaceAll('\n', '\r\n')],
    ['kubeadm', script('echo \'{"maxPods":250,"kubeReserved":{"cpu":"500m","memory":"1Gi"}}\'')],
    [
      'kubeadm',
      script('kubeletExtraArgs:\n  max-pods: "250"\n  kube-reserved: cpu=500m,memory=1Gi'),
    ],
    [
      'kubeadm',
      script(
        `- name: max-pods\n  value: "250"\n- {name: kube-reserved, value: 'cpu=500m,memory=1Gi'}`,
      ),
    ],
    [
      'k3s',
      shapes.hetznerK3s(
        '--kubelet-arg max-pods=250 --kubelet-arg="kube-reserved=cpu=500m,memory=1Gi"',
      ),
    ],
    ['k3s', shapes.cloudConfig({ runcmd: [['kubelet', ...FLAGS.split(' ')]] })],
    [
      'k3s',
      shapes.multipart(shapes.cloudConfig({ write_files: [{ path: '/a', content: CONFIG }] })),
    ],
    ['k3s', ignition(`data:,${encodeURIComponent(CONFIG)}`)],
    ['k3s', ignition(`data:;base64,${shapes.base64(gzipSync(CONFIG))}`)],
    [
      'k3s',
      ignition('', { systemd: { units: [{ contents: `ExecStart=/bin/kubelet ${FLAGS}` }] } }),
    ],
  ])('reach the template (%s, %#)', (bootstrap, userData) => {
    const { maxPods, kubeReserved } = running(bootstrap, userData);
    expect([maxPods, kubeReserved]).toEqual([250, { cpu: '500m', memory: '1Gi' }]);
  });

  it.each([
    `# ${FLAGS}`,
    `join # ${FLAGS}`,
    '--max-pods=$PODS --kube-reserved=memory=${MEMORY}Mi,cpu=50% --kube-reserved-cgroup=/a',
    'echo raising max-pods 250',
    `kind: JoinConfiguration\n---\nkind: KubeletConfiguration\n${CONFIG}`,
  ])('are not read from %j', (text) => {
    expect(running('kubeadm', script(text))).toEqual(running('kubeadm', script('join')));
  });

  it("replace the distribution's whole map, as in the kubelet", () => {
    const userData = script('--eviction-hard=memory.available\\<1Gi');
    expect(running('k3s', userData).evictionHard).toEqual({ 'memory.available': '1Gi' });
    const reserving = talos('{extraConfig: {systemReserved: {cpu: 1}}}');
    expect(running('talos', reserving).systemReserved).toEqual({ cpu: '1' });
  });

  it("yield to the pool's key by key, unless the pool's are not sent", () => {
    const kubelet = { ...NO_SETTINGS, kubeReserved: { memory: '1Gi' } };
    const own = { cpu: '50m', memory: '300Mi', 'ephemeral-storage': '1Gi' };
    const full = shapes.filledTo(32_768, shapes.kubeHetznerWith);
    expect(running('k3s', shapes.kubeHetzner, kubelet).kubeReserved).toEqual({
      ...own,
      memory: '1Gi',
    });
    expect(running('k3s', full, kubelet).kubeReserved).toEqual(own);
  });
});

describe('a bootstrap that contradicts the user-data', () => {
  it.each([
    ['k3s', script('kubeadm join 10.0.0.2:6443'), /joins with kubeadm.*`bootstrap: kubeadm`/],
    ['kubeadm', script('./nodeup --conf=kube_env.yaml'), /kOps.*`bootstrap: custom`/],
    ['kubeadm', shapes.hetznerK3s(''), /`bootstrap: k3s`/],
    ['rke2', shapes.kubeHetzner, /`bootstrap: k3s`/],
    ['k3s', script('systemctl enable --now rke2-agent'), /`bootstrap: rke2`/],
    ['k3s', ignition('data:,k0s%20install%20worker'), /k0s/],
    ['custom', script('join # pool.env'), /never names \/etc\/hcloud-pools\/pool.env/],
    ['custom', script('. /etc/nodepool.env'), /never names/],
    ['custom', script('kubeadm join 10.0.0.2:6443'), /never names .*`bootstrap: kubeadm`/],
    [
      'custom',
      shapes.filledTo(32_768, (padding) => script(`. /etc/hcloud-pools/pool.env\n# ${padding}`)),
      /pool.env, which is not written/,
    ],
  ])('is pointed out (%s, %#)', (bootstrap, userData, message) => {
    expect(plan(bootstrap, userData).mismatch).toMatch(message);
  });

  it.each([
    script('/opt/join-from-the-image'),
    script('# once: kubeadm join\njoin'),
    script('echo Before=k3s.service rke2-agent.service'),
    script('command -v kubeadm && kubeadm join || k3s agent'),
  ])('is not guessed from %j', (userData) => {
    expect(plan('k3s', userData).mismatch).toBeUndefined();
  });

  it.each(['kubeadm', 'k3s', 'rke2', 'k0s', 'talos', 'ignition'])(
    'is not in example %s',
    (name) => {
      expect(loadPlan(`examples/${name}/pools.yaml`).pools[0].mismatch).toBeUndefined();
    },
  );
});

it.each([
  ['machine: {type: controlplane}', /control plane/],
  ['machine: {network: {hostname: worker-1}}', /one named machine.*`machine.network.hostname`/],
  ['machine: {}\n---\nkind: HostnameConfig\nhostname: worker-1', /one named machine/],
  [talos('{extraArgs: {hostname-override: worker-1}}'), /extraArgs.hostname-override/],
  [talos('{extraArgs: {provider-id: "hcloud://1"}}'), /extraArgs.provider-id/],
])('a Talos config that cannot serve a pool of workers is refused: %j', (config, cause) => {
  expect(() => render('talos', config)).toThrow(cause);
});
