import type { Call, Connection } from '../autoscaler/connection.ts';
import { FleetError } from '../fleet/errors.ts';
import type { ReplyOf, RequestOf, RpcName } from './messages.ts';
import { decodeOptions, detectVersion, encodeOptions } from './options.ts';
import { durationOf, requestsOf } from './pricing.ts';
import { encodeInstance, encodeTemplate } from './replies.ts';

/** The in-tree provider's label, which GPU Nodes may already have. */
const GPU_LABEL = 'hcloud/gpu-node';

/** Undefined answers UNIMPLEMENTED. */
type Reply<Name extends RpcName> = ReplyOf<Name> | undefined;

/** `call` resolves once the fleet's state is known, and only the RPCs that need that ask for it. */
type Method<Name extends RpcName> = (
  request: RequestOf<Name>,
  call: () => Promise<Call>,
  connection: Connection,
) => Reply<Name> | Promise<Reply<Name>>;

/** Every RPC, from its decoded request to its reply. */
export const METHODS: { [Name in RpcName]: Method<Name> } = {
  async Refresh(_, call) {
    await (await call()).refresh();
    return {};
  },
  Cleanup(_request, _call, connection) {
    connection.end();
    return {};
  },

  NodeGroups: async (_, call) => ({ nodeGroups: (await call()).groups() }),
  NodeGroupForNode: async ({ node }, call) => ({
    nodeGroup: (await call()).groupOf(required(node)) ?? {},
  }),
  NodeGroupTargetSize: async ({ id }, call) => ({ targetSize: (await call()).targetSize(id) }),
  NodeGroupNodes: async ({ id }, call) => ({
    instances: (await call()).instances(id).map(encodeInstance),
  }),
  NodeGroupTemplateNodeInfo: async ({ id }, call) => encodeTemplate((await call()).template(id)),
  async NodeGroupGetOptions({ id, defaults }, call) {
    const options = (await call()).options(id, decodeOptions(defaults), detectVersion(defaults));
    return options && { nodeGroupAutoscalingOptions: encodeOptions(options, defaults) };
  },

  async NodeGroupIncreaseSize({ id, delta }, call) {
    (await call()).increase(id, delta);
    return {};
  },
  async NodeGroupDecreaseTargetSize({ id, delta }, call) {
    (await call()).decreaseTarget(id, delta);
    return {};
  },
  async NodeGroupDeleteNodes({ id, nodes }, call) {
    await (await call()).deleteNodes(id, nodes);
    return {};
  },

  PricingNodePrice: async (request, call) => ({
    price: (await call()).nodePrice(required(request.node), durationOf(request)),
  }),
  PricingPodPrice: async (request, call) => ({
    price: (await call()).podPrice(requestsOf(request), durationOf(request)),
  }),
  GPULabel: () => ({ label: GPU_LABEL }),
  GetAvailableGPUTypes: () => ({ gpuTypes: {} }),
};

function required<T>(node: T | null): T {
  if (!node) throw new FleetError('invalid', 'the request has no node');
  return node;
}
