// One unary gRPC method over node:http2. grpc-js holds a whole request in memory twice before its
// handler sees a byte, and a request to the expander can be larger than the provider's memory limit.
import { createServer, type ServerHttp2Session, type ServerHttp2Stream } from 'node:http2';
import { status } from '@grpc/grpc-js';
import type { ConnectionHandler } from './listener.ts';
import { MessageStream } from './message-stream.ts';

/** A compression flag, and the length of the message as a big-endian uint32. */
const PREFIX_BYTES = 5;
/** With HTTP/2's default of 64 KiB, a large request would wait for thousands of round trips. */
const FLOW_CONTROL_WINDOW_BYTES = 4 * 1024 ** 2;
const RESPONSE_HEADERS = { ':status': 200, 'content-type': 'application/grpc' };

interface StreamingMethod {
  readonly path: string;
  readonly maxRequestBytes: number;
  /** Reads a request of `length` bytes, and resolves to the encoded reply. */
  handle(request: MessageStream, length: number): Promise<Buffer>;
  /** Called for a request that gets an error status. */
  onError(error: Error): void;
}

class StatusError extends Error {
  readonly code: status;

  constructor(code: status, message: string) {
    super(message);
    this.code = code;
  }
}

export function createStreamingServer(method: StreamingMethod): ConnectionHandler {
  const server = createServer({ settings: { initialWindowSize: FLOW_CONTROL_WINDOW_BYTES } });
  const sessions = new Set<ServerHttp2Session>();
  server.on('session', (session) => {
    session.setLocalWindowSize(FLOW_CONTROL_WINDOW_BYTES);
    sessions.add(session.once('close', () => sessions.delete(session)));
  });
  server.on('stream', (stream: ServerHttp2Stream, { ':path': path = '' }) => {
    // A reset by the client also fails the read, which reports it.
    stream.on('error', () => undefined);
    if (path !== method.path) {
      sendError(stream, new StatusError(status.UNIMPLEMENTED, `only ${method.path} is served`));
      return;
    }
    handleRequest(stream, method).then(
      (reply) => sendReply(stream, reply),
      (error: unknown) => {
        method.onError(error as Error);
        sendError(stream, error as Error);
      },
    );
  });
  return {
    accept: (socket) => void server.emit('connection', socket),
    shutDown: () => sessions.forEach((session) => session.close()),
  };
}

async function handleRequest(stream: ServerHttp2Stream, method: StreamingMethod): Promise<Buffer> {
  const chunks = stream.iterator({ destroyOnReturn: false }) as AsyncGenerator<Buffer, undefined>;
  try {
    const request = new MessageStream(chunks);
    const prefix = await request.readBytes(PREFIX_BYTES);
    if (prefix.readUInt8(0) !== 0) {
      throw new StatusError(status.UNIMPLEMENTED, 'a compressed request is not supported');
    }
    const length = prefix.readUInt32BE(1);
    if (length > method.maxRequestBytes) {
      const message = `the request has ${length} bytes, over the limit of ${method.maxRequestBytes}`;
      throw new StatusError(status.RESOURCE_EXHAUSTED, message);
    }
    return await method.handle(request, length);
  } finally {
    await chunks.return(undefined);
  }
}

function sendReply(stream: ServerHttp2Stream, reply: Buffer): void {
  if (stream.closed || stream.destroyed) return;
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(reply.length, 1);
  stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': status.OK }));
  stream.resume().end(Buffer.concat([prefix, reply]));
}

function sendError(stream: ServerHttp2Stream, error: Error): void {
  if (stream.closed || stream.destroyed) return;
  const trailers = {
    'grpc-status': error instanceof StatusError ? error.code : status.INVALID_ARGUMENT,
    'grpc-message': encodeURIComponent(error.message),
  };
  stream.resume().respond({ ...RESPONSE_HEADERS, ...trailers }, { endStream: true });
}
