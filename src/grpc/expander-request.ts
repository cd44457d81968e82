import type { ExpansionOption, PendingPod } from '../autoscaler/candidate.ts';
import type { MessageStream } from './message-stream.ts';
import { decodePodRequests, decodePodUid } from './pod.ts';

/** The field numbers of expander.proto. */
const REQUEST_FIELD = { options: 1 };
const OPTION_FIELD = { nodeGroupId: 1, nodeCount: 2, pod: 4, podBytes: 5 };

/** Above the 3 MiB that the API server accepts for one object. */
const MAX_FIELD_BYTES = 4 * 1024 ** 2;

/**
 * Reads a BestOptionsRequest of `length` bytes as it arrives. Each option repeats every pod that it
 * would place, so memory grows with the number of pods, and not with the size of the request.
 */
export async function readExpansionOptions(
  stream: MessageStream,
  length: number,
): Promise<ExpansionOption[]> {
  const podsByUid = new Map<string, PendingPod>();
  const options: ExpansionOption[] = [];
  for await (const { number, value } of stream.readFields(length)) {
    if (number === REQUEST_FIELD.options) options.push(await readOption(stream, value, podsByUid));
  }
  return options;
}

async function readOption(
  stream: MessageStream,
  length: number,
  podsByUid: Map<string, PendingPod>,
): Promise<ExpansionOption> {
  const option = { groupId: '', nodeCount: 0, pods: [] as PendingPod[] };
  let podField: number | undefined;
  for await (const { number, value } of stream.readFields(length)) {
    if (number === OPTION_FIELD.nodeCount) {
      option.nodeCount = value;
    } else if (number === OPTION_FIELD.nodeGroupId) {
      option.groupId = (await readFieldBytes(stream, value)).toString();
    } else if (number === OPTION_FIELD.pod || number === OPTION_FIELD.podBytes) {
      // Autoscaler 1.34 sends every pod in both fields.
      podField ??= number;
      if (number !== podField) continue;
      option.pods.push(decodePendingPod(await readFieldBytes(stream, value), podsByUid));
    }
  }
  return option;
}

function readFieldBytes(stream: MessageStream, length: number): Promise<Buffer> {
  if (length <= MAX_FIELD_BYTES) return stream.readBytes(length);
  throw new Error(`a pod or nodeGroupId has ${length} bytes, over the limit of ${MAX_FIELD_BYTES}`);
}

function decodePendingPod(bytes: Buffer, podsByUid: Map<string, PendingPod>): PendingPod {
  const uid = decodePodUid(bytes);
  const decode = (): PendingPod => ({ uid, requests: decodePodRequests(bytes) });
  return uid ? podsByUid.getOrInsertComputed(uid, decode) : decode();
}
