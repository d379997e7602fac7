// The parts of the tools' results that the pages read. `docs/tools.md` has them whole.

type Fields = Record<string, unknown>;
type Child = Node | string | false | null | undefined | Child[];
type Usage = { input_tokens: number; output_tokens: number; cached_input_tokens: number };
type Approval = { approval_id: string; tool: string; arguments: Fields };
type Identity = { name: string; role: string; roots: string[]; tools: string[]; models: string[]; agents: string[] };
type Summary = {
  session_id: string;
  name: string;
  owner: string;
  workspace: string;
  source?: string;
  busy: boolean;
  closed: boolean;
  pending_approval?: Approval;
};
type Row = Summary & { updated_at: string; failed?: boolean };
type TerminalRow = { terminal_id: string; command: string; interactive: boolean; running: boolean };
type Frame = { number: number; lines: string[]; state: string };

type Status = Summary & {
  access: "read" | "write" | "own";
  shares: { with: string; access: string }[];
  entry_count: number;
  approval: string;
  model?: string;
  agent?: string;
  usage: Usage;
  last_turn?: { stop_reason: string; activity?: string };
  terminals: TerminalRow[];
  sandbox: { enforced: boolean; reason?: string };
};

type Part =
  | { type: "text"; text: string }
  | { type: "tool_call"; id: string; name: string; arguments: string }
  | { type: "reasoning" };

type Entry = { seq: number; at: string; turn_id?: string; by?: string } & (
  | { type: "turn_started" | "steered"; text: string }
  | { type: "notice"; text: string; through: number }
  | { type: "reply"; parts: Part[]; fell_back?: string; warnings?: string[] }
  | { type: "tool_started"; tool: string; call_id?: string; arguments: Fields }
  | {
      type: "tool_finished";
      call_id?: string;
      started?: number;
      text: string;
      is_error: boolean;
      image?: { mime_type: string; base64: string };
    }
  | { type: "approval_requested"; call_id: string }
  | { type: "approval_decided"; allow: boolean }
  | { type: "turn_ended"; stop_reason: string; usage: Usage; error?: string }
  | { type: "restore_started"; to?: string }
  | { type: "restore_finished"; error?: string }
  | { type: "shared"; with: string; access: string }
  | { type: "compacted" | "turn_resumed" | "closed" | "checkpoint" }
);

type Results = {
  host_templates: { templates: { name: string }[] };
  host_whoami: Identity;
  session_list: { sessions: Row[]; next_cursor?: string };
  session_status: Status;
  session_new: { session_id: string };
  session_fork: { session_id: string };
  session_history: { entries: Entry[]; next_after?: number };
  session_diff: {
    patch: string;
    total_files: number;
    next_cursor?: string;
    left_out?: string[];
    checkpoint_error?: string;
  };
  session_rewind: { total_files: number };
  session_apply: { total_files: number };
  list_files: { files: string[]; next_cursor?: string };
  read_file: { content: string; next_cursor?: string; base64?: string; mime_type?: string };
  terminal_open: { terminal_id: string };
  terminal_read: { screen: string; running: boolean; output?: string; next_cursor?: string };
  terminal_view: { frame?: Frame; ended?: string };
};

type Call = <T extends string>(
  tool: T,
  input?: Fields,
  signal?: AbortSignal,
) => Promise<T extends keyof Results ? Results[T] : unknown>;

/** The session on show, as its tabs know it. */
type OpenSession = {
  status: Status;
  /** The newest entries, oldest first. */
  entries: Entry[];
  /** The reply that is being written. */
  speech: string;
  call: Call;
  /** Whether this principal may call the tool on it. */
  may(tool: string): boolean;
  loadEarlier(): Promise<void>;
  refresh(): Promise<void>;
};

/** `update` is called whenever the session has changed. */
type Tab = { element: HTMLElement; update(): void };
