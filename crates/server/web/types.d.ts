// The dashboard's own types, and short names for parts of the generated `protocol.d.ts`.

type ToolName = keyof Tools;
type Input<T extends ToolName> = Tools[T]["input"];
/** REST adds `base64` to the result of `read_file` for an image, where MCP sends an image block. */
type Output<T extends ToolName> = Tools[T]["output"] & (T extends "read_file" ? { base64?: string } : unknown);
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

/** Like `Call`, but it adds the `session_id` itself. */
type SessionCall = <T extends SessionTool>(
  tool: T,
  input: Omit<Input<T>, "session_id"> & { session_id?: never },
  signal?: AbortSignal,
) => Promise<Output<T>>;

/** A JSON object of unknown shape. */
type Fields = Record<string, unknown>;

/** The content of an element. False, null, undefined and the empty string are skipped. */
type Child = Node | string | false | null | undefined | Child[];

/** The session that the page shows, as it is passed to each tab. */
type OpenSession = {
  me: Identity;
  status: Status;
  /** The newest entries, oldest first. */
  entries: Entry[];
  /** The text so far of the reply that the model is writing. */
  liveText: string;
  call: SessionCall;
  /** Whether the signed-in principal may call the tool on this session. */
  mayCall(tool: SessionTool): boolean;
  loadEarlier(): Promise<void>;
  refresh(): Promise<void>;
};

/** `update` is called whenever the session has changed. */
type Tab = { element: HTMLElement; update(): void };
