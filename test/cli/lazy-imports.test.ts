import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';

// It takes half a second and 45 MB to load, which `serve` without Kubernetes must not pay.
it('importing serve does not load the Kubernetes library', () => {
  const script = `
    const specifiers = [];
    (await import('node:module')).registerHooks({
      resolve: (specifier, context, next) => (specifiers.push(specifier), next(specifier, context)),
    });
    await import('./dist/cli/commands/serve.js');
    console.log(JSON.stringify(specifiers));`;
  const args = ['--input-type=module', '--eval', script];
  const specifiers = JSON.parse(spawnSync(process.execPath, args, { encoding: 'utf8' }).stdout);
  expect(specifiers).toContain('@grpc/grpc-js');
  expect(specifiers).not.toContain('@kubernetes/client-node');
});
