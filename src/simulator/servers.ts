import { EventEmitter } from 'node:events';
import { HOUR, SECOND, type Clock } from '../time/clock.ts';
import { Actions, type Action, type Command } from './actions.ts';
import { ApiError, found } from './api-error.ts';
import { getBilledCost } from './billing.ts';
import { lookUp, type Image, type Project } from './project.ts';
import { isLocked, type Attachment, type Order, type Server } from './server.ts';

interface ActionFault {
  /** Default: `action_failed`. */
  readonly code?: string;
  /** The server goes with the failure. Otherwise it stays, off and billed. */
  readonly vanish?: boolean;
  /** The action never ends, and neither do those that follow it. */
  readonly hang?: boolean;
}

export interface Timing {
  /** From a create or a rebuild until the server runs. Default: 17 s. */
  readonly createTime?: number;
  /** For attaching, powering on and deleting. Default: 1 s, or less with a short `createTime`. */
  readonly actionTime?: number;
}

interface ServerEvents {
  /** A rebuild has powered the server off, so its kubelet stops. */
  rebuildStarted: [server: Server];
  /** The server runs from its new disk, so a new kubelet registers. */
  rebuilt: [server: Server];
}

type ByHand = Partial<
  Pick<
    Server,
    | 'name'
    | 'labels'
    | 'status'
    | 'protected'
    | 'created'
    | 'userData'
    | 'monthlyPrice'
    | 'hasSshKey'
  >
> & {
  type?: string;
  location?: string;
  image?: string | number;
  placementGroup?: Server['placementGroup'];
  primaryIp?: Server['primaryIp'];
};

/** The project's servers, from create to bill. Every read first catches up with the clock. */
export class Servers {
  /** The most servers that the account may have. */
  quota = Infinity;
  /** A server takes one for each of its public IPv4 and IPv6. */
  primaryIpQuota = Infinity;
  sharedCoreQuota = Infinity;
  dedicatedCoreQuota = Infinity;
  createTime: number;
  actionTime: number;
  /** Asked as each action starts. */
  actionFault?: (command: Command, server: Server) => ActionFault | undefined;
  readonly actions: Actions;
  /** `rebuilt` is emitted by the first read or request after the action is due. */
  readonly events = new EventEmitter<ServerEvents>();
  readonly #clock: Clock;
  readonly #project: Project;
  readonly #live = new Map<number, Server>();
  readonly #ever: Server[] = [];
  readonly #nextFaults: (ActionFault & { command: Command })[] = [];
  #lastId: number;

  constructor(clock: Clock, project: Project, options: Timing & { seed?: number }) {
    this.#clock = clock;
    this.#project = project;
    this.actions = new Actions(clock);
    this.createTime = options.createTime ?? 17 * SECOND;
    this.actionTime = options.actionTime ?? Math.min(SECOND, this.createTime / 4);
    this.#lastId = 100_000_000 + (Math.abs(options.seed ?? 0) % 10_000) * 10_000;
  }

  all(): Server[] {
    this.actions.settle();
    return [...this.#live.values()];
  }

  get(id: number): Server | undefined {
    this.actions.settle();
    return this.#live.get(id);
  }

  /** Every server that there has been, with its started hours and their cost at its own price. */
  ledger(): (Server & { hours: number; cost: number })[] {
    this.actions.settle();
    return this.#ever.map((server) => {
      const age = (server.deleted ?? this.#clock.now()) - server.created;
      const hours = Math.max(1, Math.ceil(age / HOUR));
      return { ...server, hours, cost: getBilledCost(server.monthlyPrice, hours) };
    });
  }

  /** A finished server, as if someone else had made it. */
  add({
    type = 'cx23',
    location = 'fsn1',
    image = 'ubuntu-24.04',
    ...fields
  }: ByHand = {}): Server {
    const serverType = found(lookUp(this.#project.serverTypes, type), type);
    const images = this.#project.images.filter(
      (each) => each.architecture === serverType.architecture,
    );
    const offering = this.#project.offering(type, location);
    const server = this.#insert({
      name: `server-${this.#lastId + 1}`,
      labels: {},
      type: serverType,
      location: offering.location,
      image: found(lookUp(images, image), 'image'),
      ipv4: true,
      ipv6: true,
      firewalls: [],
      userData: '',
      monthlyPrice: offering.monthlyPrice,
      hasSshKey: true,
      ...fields,
    });
    server.status = fields.status ?? 'running';
    server.booted = server.status === 'running' ? server.created : undefined;
    return server;
  }

  /** Relabels, protects, locks or stops a server at once. `labels` replaces all of them. */
  update(
    id: number,
    change: Partial<
      Pick<
        Server,
        'labels' | 'protected' | 'locked' | 'status' | 'firewalls' | 'loadBalancers' | 'volumes'
      >
    >,
  ): Server {
    return Object.assign(found(this.get(id), 'server'), change);
  }

  /** At once, whatever protects it. */
  remove(id: number): void {
    const server = this.get(id);
    if (server) this.#drop(server, this.#clock.now());
  }

  failNextAction(command: Command, fault: ActionFault = {}): void {
    this.#nextFaults.push({ command, ...fault });
  }

  /** When one of its actions fails, so do those that follow. */
  create(
    order: Order,
    steps: { attachments: Attachment[]; start: boolean; fault?: ActionFault },
  ): Server {
    const server = this.#insert(order);
    const runsAt = this.#clock.now() + (order.image.createTime ?? this.createTime);
    const builtAt = Math.max(this.#clock.now(), runsAt - this.actionTime);
    const built = (): void => void (server.status = steps.start ? 'starting' : 'off');
    let last = this.#act(server, 'create_server', builtAt, built, steps.fault);
    const inherited = (): ActionFault | undefined =>
      last.failure ? { code: last.failure, hang: last.due === Infinity } : undefined;
    for (const attachment of steps.attachments) {
      last = this.#attach(server, attachment, builtAt, inherited());
    }
    if (steps.start) this.#start(server, runsAt, inherited());
    return server;
  }

  attach(server: Server, attachment: Attachment): Action {
    return this.#attach(server, attachment, this.#beginChange(server));
  }

  powerOn(server: Server): Action {
    const due = this.#beginChange(server);
    if (server.status === 'off') server.status = 'starting';
    return this.#start(server, due);
  }

  setFirewall(server: Server, firewall: number, attach: boolean): Action {
    const change = (): void => {
      const others = server.firewalls.filter((id) => id !== firewall);
      server.firewalls = attach ? [...others, firewall] : others;
    };
    const command = attach ? 'apply_firewall' : 'remove_firewall';
    return this.#act(
      server,
      command,
      this.#beginChange(server),
      change,
      undefined,
      () => undefined,
    );
  }

  /** It needs no stock and no quota. After a failed action the server is off, with its old image. */
  rebuild(server: Server, image: Image, userData: string): Action {
    if (server.protected) throw new ApiError('protected', 'server rebuild is protected');
    const due = this.#beginChange(server, image.createTime ?? this.createTime);
    server.status = 'rebuilding';
    server.booted = undefined;
    const action = this.#act(server, 'rebuild_server', due, () => {
      server.image = image;
      server.userData = userData;
      server.status = 'running';
      server.booted = due;
      server.rebuildCount++;
      this.events.emit('rebuilt', server);
    });
    this.events.emit('rebuildStarted', server);
    return action;
  }

  delete(server: Server): Action {
    if (server.protected) throw new ApiError('protected', 'server deletion is protected');
    const due = this.#beginChange(server);
    const { status } = server;
    server.status = 'deleting';
    const restore = (): void => void (server.status = status);
    return this.#act(
      server,
      'delete_server',
      due,
      () => this.#drop(server, due),
      undefined,
      restore,
    );
  }

  #beginChange(server: Server, duration = this.actionTime): number {
    if (isLocked(server)) throw new ApiError('locked', 'an action is running on the server');
    return this.#clock.now() + duration;
  }

  #start(server: Server, due: number, fault?: ActionFault): Action {
    const run = (): void => {
      server.status = 'running';
      server.booted ??= due;
    };
    return this.#act(server, 'start_server', due, run, fault);
  }

  #attach(server: Server, attachment: Attachment, due: number, fault?: ActionFault): Action {
    const { network } = attachment;
    network.servers.add(server.id);
    const join = (): void => void server.attachments.push(attachment);
    return this.#act(server, 'attach_to_network', due, join, fault, () =>
      network.servers.delete(server.id),
    );
  }

  #act(
    server: Server,
    command: Command,
    due: number,
    succeed: () => void,
    given?: ActionFault,
    fail: () => void = () => (server.status = 'off'),
  ): Action {
    const fault = given ?? this.#takeFault(command, server);
    const failure = fault && (fault.code ?? 'action_failed');
    const fields = { command, serverId: server.id, due: fault?.hang ? Infinity : due, failure };
    const action = this.actions.start(fields, () => {
      if (server.deleted !== undefined) return;
      if (!fault) succeed();
      else if (fault.vanish) this.#drop(server, due);
      else fail();
    });
    server.actions.push(action);
    return action;
  }

  #takeFault(command: Command, server: Server): ActionFault | undefined {
    const index = this.#nextFaults.findIndex((fault) => fault.command === command);
    return index < 0 ? this.actionFault?.(command, server) : this.#nextFaults.splice(index, 1)[0];
  }

  #insert(order: Order): Server {
    const server: Server = {
      id: ++this.#lastId,
      created: this.#clock.now(),
      status: 'initializing',
      protected: false,
      rebuildCount: 0,
      attachments: [],
      actions: [],
      ...order,
    };
    server.placementGroup?.servers.add(server.id);
    if (server.primaryIp) server.primaryIp.assignee = server.id;
    this.#live.set(server.id, server);
    this.#ever.push(server);
    return server;
  }

  #drop(server: Server, at: number): void {
    server.deleted = at;
    this.#live.delete(server.id);
    server.placementGroup?.servers.delete(server.id);
    for (const network of this.#project.networks) network.servers.delete(server.id);
    const { primaryIps } = this.#project;
    const address = primaryIps.find(({ assignee }) => assignee === server.id);
    if (address?.autoDelete) primaryIps.splice(primaryIps.indexOf(address), 1);
    else if (address) address.assignee = undefined;
  }
}
