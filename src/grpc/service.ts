import {
  status,
  type handleUnaryCall,
  type ServerUnaryCall,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js';
import type { Logger } from 'pino';
import type { Call, Connection } from '../autoscaler/connection.ts';
import { FleetError } from '../fleet/errors.ts';
import { SECOND } from '../time/clock.ts';
import type { RequestOf, RpcName } from './messages.ts';
import { METHODS } from './methods.ts';

export interface ServiceOptions {
  readonly log: Logger;
  readonly onCall?: (method: string, statusName: string, seconds: number) => void;
}

type GrpcCall<Name extends RpcName> = ServerUnaryCall<RequestOf<Name>, object>;
type Outcome = { code: status.OK; reply: object } | { code: status; details: string };

const CODES: Record<FleetError['reason'], status> = {
  unavailable: status.UNAVAILABLE,
  notFound: status.NOT_FOUND,
  invalid: status.INVALID_ARGUMENT,
  refused: status.FAILED_PRECONDITION,
};
const NO_OVERRIDES = { code: status.UNIMPLEMENTED, details: "use the autoscaler's defaults" };
const ABANDONED = { code: status.CANCELLED, details: 'the call was cancelled or timed out' };

class Abandoned extends Error {}

/** Wraps each method in what all have in common: its connection, status codes and timing. */
export function createService(
  connectionOf: (peer: string) => Connection | undefined,
  { log, onCall }: ServiceOptions,
): UntypedServiceImplementation {
  async function answer<Name extends RpcName>(name: Name, call: GrpcCall<Name>): Promise<Outcome> {
    const connection = connectionOf(call.getPeer());
    if (!connection) return ABANDONED;
    const beginCall = async (): Promise<Call> => {
      const begun = await connection.beginCall(Number(call.getDeadline()) < Infinity);
      // The autoscaler counts such a call as failed, and would buy the same servers elsewhere.
      if (call.cancelled || Number(call.getDeadline()) <= Date.now()) throw new Abandoned();
      return begun;
    };
    try {
      const reply = await METHODS[name](call.request, beginCall, connection);
      return reply ? { code: status.OK, reply } : NO_OVERRIDES;
    } catch (error) {
      if (error instanceof Abandoned) return ABANDONED;
      if (error instanceof FleetError) {
        log.debug({ method: name, reason: error.message }, 'refused a call');
        return { code: CODES[error.reason], details: error.message };
      }
      log.error({ method: name, err: error }, 'a call failed');
      return { code: status.INTERNAL, details: "internal error; see the provider's log" };
    }
  }

  const handlerOf =
    (name: RpcName): handleUnaryCall<RequestOf<RpcName>, object> =>
    (call, respond) => {
      const startedAt = performance.now();
      void answer(name, call).then((outcome) => {
        if ('reply' in outcome) respond(null, outcome.reply);
        else respond(outcome);
        onCall?.(name, status[outcome.code], (performance.now() - startedAt) / SECOND);
      });
    };

  return Object.fromEntries(Object.keys(METHODS).map((name) => [name, handlerOf(name as RpcName)]));
}
