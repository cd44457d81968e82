import { loadConfig } from '../../src/config/load.ts';
import { writeConfig } from '../support/cli.ts';

export const USER_DATA = '#cloud-config\nruncmd: [join]\n';

const indent = (text) => text.replace(/^/gm, '    ');

/** A config whose pool `p` has `keys`. Without `defaults`, the first of them is on line 13. */
export const configWith = (keys, defaults = '') => `cluster: prod
defaults:
    max: 10
    serverType: cx23
    location: fsn1
    image: ubuntu-24.04
    bootstrap: k3s
    userDataFile: join.yaml
${indent(defaults)}

pools:
  p:
${indent(keys)}
`;

export const write = (yaml, files = {}) => writeConfig(yaml, { 'join.yaml': USER_DATA, ...files });

export const load = (yaml, files = {}) => loadConfig(write(yaml, files)).config;

export const poolWith = (keys, defaults = '') => load(configWith(keys, defaults)).pools[0];

/** The lines of the error, without the folder. None for a valid config. */
export function problemsOf(yaml, files = {}, loader = loadConfig) {
  const file = write(yaml, files);
  try {
    loader(file);
    return [];
  } catch (error) {
    if (error.constructor !== Error) throw error;
    return error.message.replaceAll(file.replace('pools.yaml', ''), '').split('\n');
  }
}
