// The dashboard's own types, and short names for parts of the generated `protocol.d.ts`.

type ToolName = keyof Tools;
type Input<T extends ToolName> = Tools[T]["input"];
/** REST adds `base64` to the result of `session_peek` for an image, where MCP sends an image block. */
type Output<T extends ToolName> = Tools[T]["output"] & (T extends "session_peek" ? { base64?: string } : unknown);
type ErrorCode = ErrorBody["error"]["code"];

type Identity = Output<"host_whoami">;
type Status = Output<"session_status">;
type Row = Output<"session_list">["sessions"][number];
type Approval = NonNullable<Status["pending_approval"]>;
type TerminalRow = Status["terminals"][number];
type Frame = NonNullable<Output<"terminal_view">["frame"]>;
type LiveText = NonNullable<Output<"session_follow">["text"]>;

/** Calls a tool. The tool's name decides the types of the arguments and of the result. */
type Call = <T extends ToolName>(tool: T, input: Input<T>, signal?: AbortSignal) => Promise<Output<T>>;

/** The tools that take a `session_id`. */
type SessionTool = { [T in ToolName]: Input<T> extends { session_id: string } ? T : never }[ToolName];

/** A JSON object of unknown shape. */
type Fields = Record<string, unknown>;

type Overview = Output<"host_overview">;
type EntryOf<T extends Entry["type"]> = Extract<Entry, { type: T }>;

declare module "*.css";
