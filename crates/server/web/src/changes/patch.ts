// Loading a session's diff, and taking its patch apart.

import { call } from "../state/api";

export type Subject = Pick<Input<"session_diff">, "session_id" | "turn_id" | "pending" | "onwards" | "path">;
export type Line = { kind: "added" | "removed" | "same" | "hunk"; text: string; old?: number; new?: number };
export type FilePatch = {
  path: string;
  status: "added" | "modified" | "deleted";
  lines: Line[];
  isBinary: boolean;
  /** The ids of the content before and after. */
  version: string;
  note?: string;
  /** True if only the start of its patch has been loaded. */
  isCut?: boolean;
};
export type Diff = Omit<Output<"session_diff">, "files" | "patch"> & { files: FilePatch[]; hasMore: boolean };

const BASE_85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

/** The path in a patch's `a/PATH b/PATH`, in which unusual bytes are escaped in octal. */
function pathOf(pair: string): string {
  const second = pair.slice(Math.ceil(pair.length / 2));
  if (!second.startsWith('"')) return second.slice(2);
  const pieces = second.slice(3, -1).match(/\\[0-7]{3}|./gu) ?? [];
  const bytes = pieces.flatMap((it) =>
    /^\\./.test(it) ? [parseInt(it.slice(1), 8)] : [...new TextEncoder().encode(it)],
  );
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

function parseFile(part: string): FilePatch {
  const all = part.replace(/\n$/, "").split("\n");
  const start = all.findIndex((line) => line.startsWith("@@"));
  const header = (start < 0 ? all : all.slice(0, start)).slice(1).join("\n");
  let [oldLine, newLine] = [0, 0];
  const lines = (start < 0 ? [] : all.slice(start)).map((line): Line => {
    const [hunk, text] = [/^@@ -(\d+)\S* \+(\d+)/.exec(line), line.slice(1)];
    if (hunk) [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
    if (hunk || line.startsWith("\\")) return { kind: "hunk", text: line };
    if (line.startsWith("+")) return { kind: "added", text, new: newLine++ };
    return line.startsWith("-")
      ? { kind: "removed", text, old: oldLine++ }
      : { kind: "same", text, old: oldLine++, new: newLine++ };
  });
  const modes = /^old mode \d*(\d{3})\nnew mode \d*(\d{3})/m.exec(header);
  return {
    path: pathOf(all[0]),
    status: /^new file/m.test(header) ? "added" : /^deleted file/m.test(header) ? "deleted" : "modified",
    lines,
    isBinary: /^(Binary files|GIT binary)/m.test(header),
    version: /^index .*/m.exec(header)?.[0] ?? "",
    note: modes ? `The mode changed from ${modes[1]} to ${modes[2]}.` : undefined,
  };
}

/** Reads pages until the patch has `limit` characters. The revision is that of the first page. */
async function loadPatch(
  input: Input<"session_diff">,
  limit: number,
  signal: AbortSignal,
): Promise<Output<"session_diff">> {
  const all = await call("session_diff", input, signal);
  while (all.next_cursor && all.patch.length < limit) {
    const { files, patch, next_cursor } = await call("session_diff", { ...input, cursor: all.next_cursor }, signal);
    [all.files, all.patch, all.next_cursor] = [[...all.files, ...files], all.patch + patch, next_cursor];
  }
  return all;
}

/** Every changed file, however large the changes are. */
export const loadNames = (subject: Subject, signal: AbortSignal): Promise<Output<"session_diff">> =>
  loadPatch({ ...subject, names_only: true }, Infinity, signal);

export async function loadDiff(subject: Subject, limit: number, signal: AbortSignal): Promise<Diff> {
  const all = await loadPatch({ ...subject, text_only: true }, limit, signal);
  const parts = `\n${all.patch}`.split("\ndiff --git ").slice(1);
  // A file that becomes a link is deleted by one part of the patch, and added by the next.
  const files = [...Map.groupBy(parts.map(parseFile), (file) => file.path).values()].map(([file, link]): FilePatch =>
    link ? { ...link, status: "modified", lines: [...file.lines, ...link.lines] } : file,
  );
  if (all.next_cursor) files[files.length - 1].isCut = true;
  return { ...all, files, hasMore: Boolean(all.next_cursor) };
}

/** The new content of a binary file, from git's binary patch: zlib's bytes in lines of base 85. */
export async function loadBinary(subject: Subject, path: string, signal: AbortSignal): Promise<ArrayBuffer> {
  const { patch } = await loadPatch({ ...subject, path }, Infinity, signal);
  const lines = patch
    .split(/^literal \d+\n/m)[1]
    .split("\n")
    .filter(Boolean);
  const chunks = lines.map((line) => {
    const bytes = new DataView(new ArrayBuffer(((line.length - 1) / 5) * 4));
    line
      .slice(1)
      .match(/.{5}/g)
      ?.forEach((digits, at) => {
        bytes.setUint32(
          at * 4,
          [...digits].reduce((number, digit) => number * 85 + BASE_85.indexOf(digit), 0),
        );
      });
    return bytes.buffer.slice(0, BASE_85.indexOf(line[0]) - 9);
  });
  return new Response(new Blob(chunks).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}
