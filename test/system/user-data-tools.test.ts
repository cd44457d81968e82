import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { MERGE_LIBRARY } from '../../src/userdata/merge-library.ts';
import { tempDir } from '../support/cli.ts';
import { hasPrograms } from '../support/programs.ts';
import { decodeUserData, filesIn, registrationIn } from '../support/read-user-data.ts';
import { render } from '../userdata/pool.ts';
import { talosModule, terraformYaml } from '../userdata/shapes.ts';

const run = (command, args, options) =>
  execFileSync(command, args, { encoding: 'utf8', stdio: 'pipe', ...options });

function saved(text) {
  const file = join(tempDir(), 'file');
  writeFileSync(file, text);
  return file;
}

describe.runIf(hasPrograms('talosctl'))('talosctl', () => {
  const validate = (userData) =>
    run('talosctl', [
      'validate',
      '--mode=cloud',
      '--strict',
      '--config',
      saved(decodeUserData(userData)),
    ]);
  const generate = (...args) =>
    run('talosctl', [
      'gen',
      'config',
      'prod',
      'https://10.0.0.2:6443',
      '-t',
      'worker',
      '-o',
      '-',
      ...args,
    ]);

  it('accepts its own worker config, comments and all, once it is edited', () => {
    const rendered = render('talos', generate());
    expect(registrationIn(rendered).labels.tier).toBe('db');
    expect(validate(rendered)).toContain('is valid');
  });

  it("accepts one with a Terraform module's patch, once it is edited", () => {
    const patch = talosModule.slice(
      talosModule.indexOf('machine:'),
      talosModule.indexOf('cluster:'),
    );
    const rendered = render('talos', generate('--with-docs=false', '--config-patch', patch));
    expect(registrationIn(rendered).labels).toMatchObject({ own: 'label', tier: 'db' });
    expect(validate(rendered)).toContain('is valid');
  });
});

describe.runIf(hasPrograms('ignition-validate'))('ignition-validate', () => {
  const versions = ['3.0.0', '3.1.0', '3.2.0', '3.3.0'];
  it.each(versions)("accepts spec %s with our files beside the user's", (version) => {
    const files = ['/etc/own', '/etc/hcloud-pools/pool.env'].map((path) => ({ path, mode: 384 }));
    const rendered = render(
      'kubeadm',
      JSON.stringify({ ignition: { version }, storage: { files } }),
    );
    expect(run('ignition-validate', [saved(rendered)])).toBe('');
    expect(JSON.parse(rendered)).toMatchObject({ ignition: { version } });
    expect(JSON.parse(rendered).storage.files[0]).toEqual(files[0]);
  });
});

describe.runIf(hasPrograms('shellcheck'))('shellcheck', () => {
  it.each(['kubeadm', 'k3s'])('finds nothing in the scripts for %s', (bootstrap) => {
    const rendered = render(bootstrap, '#cloud-config\nruncmd: [join]');
    const [hook] = /^#!\/bin\/sh$[^]*?(?=^--hcloud-pools)/m.exec(rendered);
    const scripts = [hook, filesIn(rendered)['/etc/hcloud-pools/merge.sh']].map(saved);
    expect(
      run('shellcheck', [
        '--shell=sh',
        '--exclude=SC1091',
        ...scripts,
        'examples/k0s/user-data.sh',
      ]),
    ).toBe('');
  });
});

const STYLES = [
  stringify,
  terraformYaml,
  (value) => JSON.stringify(value).replaceAll('<', '\\u003c'),
  (value) => JSON.stringify(value, null, '\t'),
  (value) => stringify(value, { collectionStyle: 'flow' }),
  (value) =>
    stringify(value, { defaultStringType: 'QUOTE_SINGLE', defaultKeyType: 'PLAIN', indent: 4 }),
  (value) => `\ufeff${stringify(value).replaceAll('\n', '\r\n')}`,
  (value) =>
    `---\n${stringify(value).replaceAll('\n', " # it's a, node-taint: note\n\n# node-taint: [no]\n")}`,
];

describe.each([['mawk'], ['gawk'], ['busybox', 'awk']])('the merge step under %s', (...awk) => {
  const evaluate = (statements, text) =>
    run(
      awk[0],
      [
        ...awk.slice(1),
        `${MERGE_LIBRARY} function emit(name, value) {} BEGIN { file = "${saved(text)}"; ${statements} }`,
      ],
      {
        env: { PATH: process.env.PATH, LC_ALL: 'C' },
      },
    ).trim();

  describe.runIf(hasPrograms(awk[0]))('reads', () => {
    it('a list of k3s options in any YAML style', async () => {
      const item = fc.constantFrom(
        'a:NoSchedule',
        'x.io/b=1.10:NoExecute',
        'eviction-hard=a<1%,b<2Gi',
        '--v=2',
      );
      const value = fc.oneof(item, fc.array(item, { maxLength: 4 }));
      const property = fc.property(
        value,
        fc.constantFrom(...STYLES),
        fc.boolean(),
        (taints, style, first) => {
          const others = { 'not-node-taint': ['x'], token: 'a[b#c' };
          const config = first
            ? { 'node-taint': taints, ...others }
            : { ...others, 'node-taint': taints };
          const read = evaluate('print read_key(file, "node-taint", "\\nreplaced")', style(config));
          expect(read).toBe([taints].flat().join('\n'));
        },
      );
      await fc.assert(property, { seed: 1, numRuns: 100 });
    });

    it.each(STYLES)("a kubelet's config file in style %#", (style) => {
      const config = {
        evictionHard: { 'memory.available': '5%', 'nodefs.available': '1Gi' },
        registerWithTaints: [
          { key: 'a', effect: 'NoSchedule' },
          { value: '', effect: 'NoExecute', key: 'key' },
          { effect: 'NoExecute', key: 'c', value: 'v' },
        ],
        maxPods: 5,
      };
      const statements = `flags["config"] = file; read_kubelet_config(flags)
        print merge(flags["eviction-hard"]), merge(flags["register-with-taints"])`;
      expect(evaluate(statements, style(config))).toBe(
        'memory.available<5%,nodefs.available<1Gi a=:NoSchedule,key=:NoExecute,c=v:NoExecute',
      );
    });
  });
});
