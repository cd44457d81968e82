// One pool under the autoscaler's timers, second by second, with the real Node sync holding Nodes.
import { pino } from 'pino';
import { startNodeSync } from '../src/nodes/sync.ts';
import { HOUR, MINUTE, SECOND } from '../src/time/clock.ts';
import {
  HOLD,
  aNode,
  aServer,
  createFakeKubernetes,
  createFakeSource,
} from '../test/support/fake-kubernetes.ts';
import { createSteppedClock } from '../test/support/stepped-clock.ts';

// The autoscaler's defaults.
const SCAN_INTERVAL = 10 * SECOND;
const DELAY_AFTER_ADD = 10 * MINUTE;
const DELAY_AFTER_TAINT = 5 * SECOND;
const DELETE_PARALLELISM = 10;

const BOOT_TIME = 84 * SECOND;
const DELETE_TIME = 10 * SECOND;
const TO_BE_DELETED = { key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' };

export interface Job {
  /** From the start of the day. */
  readonly at: number;
  readonly duration: number;
  /** It makes another pool grow, and does not run in this one. */
  readonly elsewhere?: boolean;
}

export interface Policy {
  readonly unneededTime: number;
  readonly keepPaidHour: boolean;
  /** --scale-down-delay-type-local: a scale-up then also restarts its group's unneeded timers. */
  readonly localDelay: boolean;
}

/** Runs until the last server has gone. A job fills a Node, and takes any free one. */
export async function runDay(jobs: readonly Job[], policy: Policy, random: () => number) {
  const clock = createSteppedClock(0);
  const kubernetes = createFakeKubernetes();
  const source = createFakeSource();
  const sync = startNodeSync({
    kubernetes,
    source,
    owner: 'bench',
    clock,
    log: pino({ level: 'silent' }),
  });
  const keepPaidHour = policy.keepPaidHour ? { unneededTime: policy.unneededTime } : undefined;

  const future = jobs.toSorted((a, b) => a.at - b.at);
  const pending = [];
  const machines = new Set();
  const totals = { jobs: 0, billedHours: 0, servers: 0, coldStarts: 0, extraHours: 0, waited: 0 };
  let lastScaleUp = -Infinity;

  const bill = ({ server, busyUntil }, now) => {
    const hours = Math.ceil((now - server.createdAt) / HOUR);
    totals.billedHours += hours;
    // The server's last hour began, and no job ran in it.
    if (hours > 1 && busyUntil <= server.createdAt + (hours - 1) * HOUR) totals.extraHours += 1;
  };

  const bootAndRetire = (now) => {
    for (const machine of machines) {
      if (now === machine.server.createdAt + BOOT_TIME) {
        machine.ready = true;
        kubernetes.add(aNode(machine.server));
      }
      if (now === machine.goneAt) {
        bill(machine, now);
        machines.delete(machine);
        kubernetes.remove(machine.server.name);
        source.forget(machine.server.name);
      }
    }
  };

  const isFree = (machine, now) => machine.ready && !machine.goneAt && machine.busyUntil <= now;

  const schedule = (now) => {
    while (future[0]?.at <= now) {
      const job = future.shift();
      if (!job.elsewhere) pending.push(job);
      else if (!policy.localDelay) lastScaleUp = now;
    }
    while (pending.length > 0) {
      const free = [...machines].filter((machine) => isFree(machine, now));
      if (free.length === 0) return;
      const job = pending.shift();
      const machine = free[Math.floor(random() * free.length)];
      machine.busyUntil = now + job.duration;
      totals.jobs += 1;
      totals.waited += now - job.at;
      if (now > job.at) totals.coldStarts += 1;
    }
  };

  const scaleUp = (now) => {
    const wanted = pending.length - [...machines].filter(({ ready }) => !ready).length;
    for (let i = 0; i < wanted; i++) {
      const server = aServer({ id: ++totals.servers, createdAt: now, keepPaidHour });
      machines.add({ server, ready: false, busyUntil: 0 });
      source.put(server);
      lastScaleUp = now;
    }
  };

  const scaleDown = (now) => {
    const isCoolingDown = now < lastScaleUp + DELAY_AFTER_ADD;
    for (const machine of machines) {
      const isUnneeded =
        isFree(machine, now) &&
        !(policy.localDelay && isCoolingDown) &&
        kubernetes.get(machine.server.name).metadata.annotations[HOLD] !== 'true';
      machine.unneededSince = isUnneeded ? (machine.unneededSince ?? now) : undefined;
    }
    if (isCoolingDown) return;
    const due = [...machines].filter((each) => each.unneededSince + policy.unneededTime < now);
    for (const machine of due.slice(0, DELETE_PARALLELISM)) {
      machine.goneAt = now + DELAY_AFTER_TAINT + DELETE_TIME;
      kubernetes.edit(machine.server.name, { spec: { taints: [TO_BE_DELETED] } });
    }
  };

  while (future.length + pending.length + machines.size > 0) {
    const now = clock.now();
    bootAndRetire(now);
    schedule(now);
    // One second ahead of Node sync's sweep, so that a release is seen as late as it can be.
    if ((now + SECOND) % SCAN_INTERVAL === 0) {
      scaleUp(now);
      scaleDown(now);
    }
    await clock.advance(SECOND);
  }
  await clock.run(sync.stop());
  return totals;
}
