// Pool keys whose user-data tells the rig how the server's Node behaves.
import { SECOND } from '../../../src/time/clock.ts';

const buildImage = (command) => ({
  userData: Buffer.from(`#cloud-config\nruncmd: [${command}]\n`),
});

export const buildWorkingImage = (version = 2) => buildImage(`join, version-${version}`);
export const NEVER_JOINING_IMAGE = buildImage('never-join');
/** Its Nodes become Ready, and stop reporting after `seconds`. */
export const buildDyingImage = (seconds) => buildImage(`join, die-after-${seconds}s`);

export const neverJoins = ({ userData }) => userData?.includes('never-join') ?? false;

export function getNodeLifetimeMs({ userData }) {
  const [, seconds] = /die-after-(\d+)s/.exec(userData) ?? [];
  return seconds === undefined ? undefined : seconds * SECOND;
}
