// Works on JSON as bytes. Parsing and writing it again would round a 64-bit seed.

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];

const SPACE = 0x20;
/** Its first byte. */
const BYTE_ORDER_MARK = 0xef;

interface Member {
  name: string;
  /** Where its value starts and ends. */
  start: number;
  end: number;
}

/** Copies no bytes. */
export function bytesOf(body: string | Uint8Array): Buffer {
  return typeof body === "string"
    ? Buffer.from(body)
    : Buffer.from(body.buffer, body.byteOffset, body.length);
}

/** `json` must be a valid object, and each value JSON text. Every other byte stays as it was. */
export function withFields(json: Buffer, fields: Readonly<Record<string, string>>): Buffer {
  const members = membersOf(json);
  const pieces: (Buffer | string)[] = [];
  let copied = 0;
  for (const { name, start, end } of members) {
    if (!Object.hasOwn(fields, name)) continue;
    pieces.push(json.subarray(copied, start), fields[name] as string);
    copied = end;
  }

  const close = json.lastIndexOf(CLOSE_OBJECT);
  const added = Object.entries(fields)
    .filter(([name]) => !members.some((member) => member.name === name))
    .map(
      ([name, value], index) => `${members.length + index > 0 ? "," : ""}${JSON.stringify(name)}:${value}`,
    );
  pieces.push(json.subarray(copied, close), ...added, json.subarray(close));
  return Buffer.concat(pieces.map((piece) => (typeof piece === "string" ? Buffer.from(piece) : piece)));
}

/** Each member's value as JSON text. Of two with one name the last counts. A value that is no object has none. */
export function membersIn(json: Buffer | undefined): Map<string, Buffer> {
  const first = json?.find((byte) => byte > SPACE);
  if (!json || (first !== OPEN_OBJECT && first !== BYTE_ORDER_MARK)) return new Map();
  return new Map(membersOf(json).map(({ name, start, end }) => [name, json.subarray(start, end)]));
}

function membersOf(json: Buffer): Member[] {
  const members: Member[] = [];
  let open: Member | undefined;
  let depth = 0;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      const end = endOfString(json, at);
      open ??= { name: JSON.parse(json.toString("utf8", at, end + 1)), start: 0, end: 0 };
      at = end;
    } else if (open && depth === 1 && byte === COLON) {
      open.start = at + 1;
    } else if (open && depth === 1 && (byte === COMMA || byte === CLOSE_OBJECT)) {
      members.push({ ...open, end: at });
      open = undefined;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return members;
}

/** Where the closing quote is, or the end of the text. */
function endOfString(json: Buffer, start: number): number {
  // `indexOf` skips a base64 image at once. With escaped quotes, a byte loop is cheaper than repeated searches.
  const quote = json.indexOf(QUOTE, start + 1);
  if (quote < 0) return json.length;
  if (json[quote - 1] !== BACKSLASH) return quote;
  let at = start + 1;
  while (at < json.length && json[at] !== QUOTE) at += json[at] === BACKSLASH ? 2 : 1;
  return at;
}
