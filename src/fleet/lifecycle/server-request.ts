import type { CreateServer } from '../../hetzner/client.ts';
import type { ResolvedOffering } from '../../hetzner/resolve-pool.ts';
import { OperationCancelledError } from '../errors.ts';
import type { Machine } from '../state/machine.ts';
import type { PoolState } from '../state/pool.ts';
import { launchLabels, type Owner } from '../stored-labels.ts';
import { withRecord } from '../stored-record.ts';

export function serverRequest(
  machine: Machine,
  { plan, revision, resolved, entries }: PoolState,
  { serverType, location, image }: ResolvedOffering,
  owner: Owner,
): CreateServer {
  if (!image) throw new OperationCancelledError();
  const { network } = resolved;
  const { subnet, publicIPv4, publicIPv6 } = plan.pool;
  // A create cannot pick a subnet, so such a server is made stopped, attached, and then started.
  const attachment = network !== undefined && subnet ? { network, subnet } : undefined;
  return {
    name: machine.name,
    server_type: serverType,
    location,
    image: image.id,
    labels: {
      ...withRecord(launchLabels(owner, plan, revision, attachment), entries),
      ...(!machine.server && machine.purposeLabels),
    },
    user_data: plan.userData,
    ssh_keys: resolved.sshKeys,
    firewalls: resolved.firewalls.map((firewall) => ({ firewall })),
    networks: network === undefined || attachment ? [] : [network],
    placement_group: resolved.placementGroup,
    public_net: { enable_ipv4: publicIPv4, enable_ipv6: publicIPv6 },
    start_after_create: !attachment,
  };
}
