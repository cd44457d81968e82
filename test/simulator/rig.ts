import { Simulator } from '../../src/simulator/simulator.ts';
import { createSteppedClock } from '../support/stepped-clock.ts';

/** A simulator on a stepped clock, called without our client, as any other client would. */
export function createRig(options = {}) {
  const clock = createSteppedClock();
  const simulator = new Simulator({ clock, ...options });
  let names = 0;

  const call = async (method, path, body = undefined, token = 'token') => {
    const headers = { authorization: `Bearer ${token}` };
    const init = { method, headers, body: JSON.stringify(body) };
    const reply = await simulator.fetch(simulator.endpoint + path, init);
    const text = await reply.text();
    const isJson = reply.headers.get('content-type') === 'application/json';
    return {
      status: reply.status,
      headers: reply.headers,
      ...(isJson ? JSON.parse(text) : { text }),
    };
  };
  const create = (fields = {}) =>
    call('POST', '/servers', {
      name: `server-${++names}`,
      server_type: 'cx23',
      location: 'fsn1',
      image: 'ubuntu-24.04',
      ...fields,
    });
  return { clock, simulator, project: simulator.project, servers: simulator.servers, call, create };
}
