import { expect, it } from 'vitest';
import { refusalOf } from '../../src/hetzner/refusal.ts';

const sent = {
  what: 'POST /servers',
  token: 'Zq8vLw3kT0pRx7YbN5mHs2JdCf9GaUe4',
  userData: 'taints: dedicated=db\nlocation: internal\npassword: opensesame\ntoken: abc123.def456',
};
const refusal = (code, message, details) => refusalOf({ code, message, details }, 403, sent);
const invalid = (name, ...messages) =>
  refusal('invalid_input', 'invalid input', { fields: [{ name, messages }] }).message;

it.each([
  ['dedicated core limit exceeded', undefined, ['dedicatedCores']],
  ['shared core limit exceeded', undefined, ['sharedCores']],
  ['Primary IP limit exceeded', undefined, ['primaryIps']],
  ['server limit reached', undefined, ['servers']],
  ['limit exceeded', 'primary_ip_limit', ['primaryIps']],
  ['limit exceeded', 'project_limit', ['servers']],
  ['limit exceeded', 'network_server_limit', []],
])('reads "%s" (%s) as %j, and hides none of it', (message, name, quotas) => {
  const error = refusal('resource_limit_exceeded', message, name && { limits: [{ name }] });
  expect(error.quotas).toEqual(quotas);
  expect(error.message).toContain(name ? `${message} [${name}]` : message);
});

it('names each field, with its reasons', () => {
  expect(invalid('server_type', 'unsupported location for server type')).toBe(
    'POST /servers: invalid input [server_type: unsupported location for server type] (invalid_input)',
  );
});

it('hides quoted user-data', () => {
  expect(invalid('user_data', 'bad line: opensesame')).toContain(
    '[user_data: bad line: [redacted]]',
  );
  expect(refusal('server_error', 'internal error near abc123.def456').message).toContain(
    'internal error near [redacted]',
  );
});
