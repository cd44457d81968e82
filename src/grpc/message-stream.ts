const WIRE_TYPE = { varint: 0, fixed64: 1, lengthDelimited: 2, fixed32: 5 };
const MAX_VARINT_BYTES = 10;

/** `value` is the number of a varint field, or else the length of the bytes that follow. */
interface Field {
  readonly number: number;
  readonly value: number;
}

/** Reads protobuf fields from a stream, and holds one chunk of it at a time. */
export class MessageStream {
  readonly #chunks: AsyncIterator<Buffer, unknown>;
  #chunk: Buffer = Buffer.alloc(0);
  #chunkOffset = 0;
  #position = 0;

  constructor(chunks: AsyncIterator<Buffer, unknown>) {
    this.#chunks = chunks;
  }

  /** The fields in the next `length` bytes. Whatever the caller leaves unread of one is skipped. */
  async *readFields(length: number): AsyncGenerator<Field> {
    const messageEnd = this.#position + length;
    while (this.#position < messageEnd) {
      const tag = await this.#readVarint();
      const wireType = tag & 7;
      const value = await this.#readValue(wireType);
      const fieldEnd = this.#position + (wireType === WIRE_TYPE.varint ? 0 : value);
      if (fieldEnd > messageEnd) throw new Error(`field ${tag >>> 3} ends after its message`);
      yield { number: tag >>> 3, value };
      if (this.#position > fieldEnd) throw new Error(`field ${tag >>> 3} has type ${wireType}`);
      while (this.#position < fieldEnd) await this.#readChunk(fieldEnd - this.#position);
    }
  }

  /** The result may share memory with a whole chunk, so the caller must not keep it. */
  async readBytes(length: number): Promise<Buffer> {
    const end = this.#position + length;
    const parts: Buffer[] = [];
    while (this.#position < end) parts.push(await this.#readChunk(end - this.#position));
    return parts[0]?.length === length ? parts[0] : Buffer.concat(parts);
  }

  async #readValue(wireType: number): Promise<number> {
    if (wireType === WIRE_TYPE.fixed64) return 8;
    if (wireType === WIRE_TYPE.fixed32) return 4;
    if (wireType === WIRE_TYPE.varint || wireType === WIRE_TYPE.lengthDelimited) {
      return this.#readVarint();
    }
    throw new Error(`wire type ${wireType} at byte ${this.#position} is not valid`);
  }

  async #readVarint(): Promise<number> {
    let value = 0;
    for (let index = 0; index < MAX_VARINT_BYTES; index++) {
      if (this.#chunkOffset === this.#chunk.length) await this.#loadChunk();
      const byte = this.#chunk.readUInt8(this.#chunkOffset++);
      this.#position++;
      value += (byte & 0x7f) * 128 ** index;
      if (byte < 0x80) return value;
    }
    throw new Error(`a varint is longer than ${MAX_VARINT_BYTES} bytes`);
  }

  async #readChunk(maxLength: number): Promise<Buffer> {
    if (this.#chunkOffset === this.#chunk.length) await this.#loadChunk();
    const bytes = this.#chunk.subarray(this.#chunkOffset, this.#chunkOffset + maxLength);
    this.#chunkOffset += bytes.length;
    this.#position += bytes.length;
    return bytes;
  }

  async #loadChunk(): Promise<void> {
    const next = await this.#chunks.next();
    if (next.done) throw new Error(`the request is truncated at byte ${this.#position}`);
    this.#chunk = next.value;
    this.#chunkOffset = 0;
  }
}
