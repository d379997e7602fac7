// Generated from wharfd-protocol's schemas. Do not edit: run UPDATE_DOCS=1 cargo test docs

type Tools = {
  session_new: {
    input: {
      cwd?: string;
      scratch?: boolean;
      template?: string;
      isolate?: boolean;
      base?: string;
      setup?: string;
      check?: string;
      title?: string;
      name?: string;
      model?: string;
      agent?: string;
      system?: string;
      approval?: "auto" | "ask" | "read_only";
      env?: string[];
      egress?: string[];
      max_cost?: number;
      idempotency_key?: string;
    };
    output: {
      session_id: string;
      name: string;
      workspace: string;
      branch?: string;
      setup?: {
        running: boolean;
        exit_code?: number;
        terminal_id: string;
      };
      warnings?: string[];
    };
  };
  session_list: {
    input: {
      include_closed?: boolean;
      search?: string;
      needs_approval?: boolean;
      limit?: number;
      cursor?: string;
    };
    output: {
      sessions: {
        session_id: string;
        name: string;
        owner: string;
        own: boolean;
        workspace: string;
        source?: string;
        title: string;
        branch?: string;
        changes: {
          files: number;
          added: number;
          removed: number;
        };
        conflicts?: string[];
        landed?: string;
        setup?: {
          running: boolean;
          exit_code?: number;
          terminal_id: string;
        };
        check?: {
          passed: boolean;
          current: boolean;
          running: boolean;
          conclusive: boolean;
          terminal_id: string;
        };
        cost?: number;
        running_command?: boolean;
        stop_reason?: string;
        busy: boolean;
        paused_until?: string;
        failed?: boolean;
        closed: boolean;
        updated_at: string;
        pending_approval?: {
          approval_id: string;
          tool: string;
          arguments: Record<string, unknown>;
        };
      }[];
      next_cursor?: string;
      unreadable?: {
        file: string;
        reason: string;
      }[];
    };
  };
  session_status: {
    input: {
      session_id: string;
    };
    output: {
      session_id: string;
      name: string;
      workspace: string;
      branch?: string;
      setup?: {
        running: boolean;
        exit_code?: number;
        terminal_id: string;
      };
      warnings?: string[];
      owner: string;
      access: "read" | "write" | "own";
      shares: ({
        with: string;
        access: "none" | "read" | "write";
      })[];
      template?: string;
      source?: string;
      title: string;
      changes: {
        files: number;
        added: number;
        removed: number;
      };
      conflicts?: string[];
      landed?: string;
      check_command?: string;
      check?: {
        passed: boolean;
        current: boolean;
        running: boolean;
        conclusive: boolean;
        terminal_id: string;
      };
      unsaved: boolean;
      behind?: number;
      overlaps: {
        name: string;
        paths: string[];
      }[];
      entry_count: number;
      busy: boolean;
      closed: boolean;
      approval: "auto" | "ask" | "read_only";
      allowed_tools?: string[];
      model?: string;
      agent?: string;
      usage: {
        input_tokens: number;
        output_tokens: number;
        cached_input_tokens: number;
        cost?: number;
      };
      last_turn?: {
        session_id: string;
        name: string;
        turn_id: string;
        stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
        final_text: string;
        usage: {
          input_tokens: number;
          output_tokens: number;
          cached_input_tokens: number;
          cost?: number;
        };
        started_at: string;
        updated_at: string;
        activity?: string;
        paused_until?: string;
        error?: string;
        approval?: {
          approval_id: string;
          tool: string;
          arguments: Record<string, unknown>;
        };
        fell_back?: string;
        checkpoint_error?: string;
        warnings?: string[];
      };
      pending_approval?: {
        approval_id: string;
        tool: string;
        arguments: Record<string, unknown>;
      };
      terminals: {
        terminal_id: string;
        command: string;
        interactive: boolean;
        sandboxed: boolean;
        running: boolean;
        exit_code?: number;
        lost?: boolean;
      }[];
      ports: {
        port: number;
        url: string;
      }[];
      sandbox: {
        enforced: boolean;
        reason?: string;
        namespaces: boolean;
        landlock: boolean;
        signals_confined: boolean;
        sockets_confined: boolean;
        network: boolean;
        limits: boolean;
        limits_reason?: string;
        egress?: string[];
        hide?: string[];
        refused_hosts: string[];
      };
      checkpoint_error?: string;
    };
  };
  session_prompt: {
    input: {
      session_id: string;
      text: string;
      images?: string[];
      until_check?: boolean;
      wait_seconds?: number;
      idempotency_key?: string;
    };
    output: {
      session_id: string;
      name: string;
      turn_id: string;
      stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
      final_text: string;
      usage: {
        input_tokens: number;
        output_tokens: number;
        cached_input_tokens: number;
        cost?: number;
      };
      started_at: string;
      updated_at: string;
      activity?: string;
      paused_until?: string;
      error?: string;
      approval?: {
        approval_id: string;
        tool: string;
        arguments: Record<string, unknown>;
      };
      fell_back?: string;
      checkpoint_error?: string;
      warnings?: string[];
    };
  };
  session_wait: {
    input: {
      session_id: string;
      turn_id?: string;
      wait_seconds?: number;
    };
    output: {
      session_id: string;
      name: string;
      turn_id: string;
      stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
      final_text: string;
      usage: {
        input_tokens: number;
        output_tokens: number;
        cached_input_tokens: number;
        cost?: number;
      };
      started_at: string;
      updated_at: string;
      activity?: string;
      paused_until?: string;
      error?: string;
      approval?: {
        approval_id: string;
        tool: string;
        arguments: Record<string, unknown>;
      };
      fell_back?: string;
      checkpoint_error?: string;
      warnings?: string[];
    };
  };
  session_wait_any: {
    input: {
      session_ids: string[];
      commands?: boolean;
      wait_seconds?: number;
    };
    output: {
      settled: ({
        session_id: string;
        name: string;
        turn_id: string;
        stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
        final_text: string;
        usage: {
          input_tokens: number;
          output_tokens: number;
          cached_input_tokens: number;
          cost?: number;
        };
        started_at: string;
        updated_at: string;
        activity?: string;
        paused_until?: string;
        error?: string;
        approval?: {
          approval_id: string;
          tool: string;
          arguments: Record<string, unknown>;
        };
        fell_back?: string;
        checkpoint_error?: string;
        warnings?: string[];
      })[];
      running: string[];
      ended?: {
        session_id: string;
        name: string;
        terminal_id: string;
        setup: boolean;
        exit_code?: number;
      }[];
    };
  };
  session_steer: {
    input: {
      session_id: string;
      text: string;
      idempotency_key?: string;
    };
    output: {
      turn_id: string;
    };
  };
  session_cancel: {
    input: {
      session_id: string;
      turn_id?: string;
    };
    output: {
      cancelled: boolean;
      turn_id?: string;
    };
  };
  session_approve: {
    input: {
      session_id: string;
      approval_id: string;
      allow: boolean;
      remember?: boolean;
      reason?: string;
      wait_seconds?: number;
    };
    output: {
      session_id: string;
      name: string;
      turn_id: string;
      stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
      final_text: string;
      usage: {
        input_tokens: number;
        output_tokens: number;
        cached_input_tokens: number;
        cost?: number;
      };
      started_at: string;
      updated_at: string;
      activity?: string;
      paused_until?: string;
      error?: string;
      approval?: {
        approval_id: string;
        tool: string;
        arguments: Record<string, unknown>;
      };
      fell_back?: string;
      checkpoint_error?: string;
      warnings?: string[];
    };
  };
  session_check: {
    input: {
      session_id: string;
      wait_seconds?: number;
    };
    output: {
      passed: boolean;
      exit_code?: number;
      output: string;
      truncated: boolean;
      timed_out: boolean;
      running: boolean;
      terminal_id?: string;
      hint?: string;
    };
  };
  session_history: {
    input: {
      session_id: string;
      after?: number;
      limit?: number;
    };
    output: {
      entries: Entry[];
      next_after?: number;
      gaps?: {
        after: number;
        damaged_bytes: number;
      }[];
    };
  };
  session_diff: {
    input: {
      session_id: string;
      turn_id?: string;
      onwards?: boolean;
      text_only?: boolean;
      names_only?: boolean;
      seq?: number;
      path?: string;
      pending?: boolean;
      cursor?: string;
    };
    output: {
      files: ({
        path: string;
        status: "added" | "modified" | "deleted";
      })[];
      total_files: number;
      patch: string;
      revision: string;
      next_cursor?: string;
      left_out?: string[];
      checkpoint_error?: string;
    };
  };
  session_fork: {
    input: {
      session_id: string;
      turn_id?: string;
      seq?: number;
      name?: string;
      model?: string;
      agent?: string;
    };
    output: {
      session_id: string;
      name: string;
      workspace: string;
      branch?: string;
      setup?: {
        running: boolean;
        exit_code?: number;
        terminal_id: string;
      };
      warnings?: string[];
      left_out?: string[];
      conversation?: "continued" | "agent_fork" | "transcript";
    };
  };
  session_rewind: {
    input: {
      session_id: string;
      turn_id: string;
      revision?: string;
    };
    output: {
      undo_turn_id: string;
      files: ({
        path: string;
        status: "added" | "modified" | "deleted";
      })[];
      total_files: number;
      left_out?: string[];
      checkpoint_error?: string;
      conversation?: "continued" | "agent_fork" | "transcript";
    };
  };
  session_apply: {
    input: {
      session_id: string;
      paths?: string[];
      require_check?: boolean;
      revision?: string;
    };
    output: {
      source: string;
      files: ({
        path: string;
        status: "added" | "modified" | "deleted";
      })[];
      total_files: number;
      left_out?: string[];
      hint?: string;
    };
  };
  session_sync: {
    input: {
      session_id: string;
      from?: string;
    };
    output: {
      from: string;
      commits: number;
      conflicts: string[];
      undo_turn_id: string;
      warnings?: string[];
      checkpoint_error?: string;
    };
  };
  session_land: {
    input: {
      session_id: string;
      branch?: string;
      message?: string;
      require_check?: boolean;
      revision?: string;
      idempotency_key?: string;
    };
    output: {
      source: string;
      branch: string;
      commit: string;
      commits: number;
      warnings?: string[];
      checkpoint_error?: string;
    };
  };
  session_close: {
    input: {
      session_id: string;
      delete?: boolean;
      revision?: string;
    };
    output: {
      session_id: string;
      closed: boolean;
      deleted: boolean;
    };
  };
  session_share: {
    input: {
      session_id: string;
      with: string;
      access: "none" | "read" | "write";
    };
    output: {
      shares: ({
        with: string;
        access: "none" | "read" | "write";
      })[];
      hint?: string;
    };
  };
  read_file: {
    input: {
      session_id: string;
      path: string;
      offset?: number;
      limit?: number;
      cursor?: string;
    };
    output: {
      content: string;
      next_cursor?: string;
      encoding?: string;
      mime_type?: string;
    };
  };
  write_file: {
    input: {
      session_id: string;
      path: string;
      content: string;
    };
    output: {
      bytes: number;
      replaced?: boolean;
      encoding?: string;
      checkpoint_error?: string;
    };
  };
  edit_file: {
    input: {
      session_id: string;
      path: string;
      old_text: string;
      new_text: string;
      replace_all?: boolean;
    };
    output: {
      replacements: number;
      diff: string;
      checkpoint_error?: string;
    };
  };
  list_files: {
    input: {
      session_id: string;
      path?: string;
      glob?: string;
      limit?: number;
      cursor?: string;
    };
    output: {
      files: string[];
      next_cursor?: string;
      hint?: string;
    };
  };
  search_files: {
    input: {
      session_id: string;
      pattern: string;
      path?: string;
      glob?: string;
      ignore_case?: boolean;
      context?: number;
      limit?: number;
    };
    output: {
      matches: {
        path: string;
        line: number;
        text: string;
        before?: string[];
        after?: string[];
      }[];
      truncated: boolean;
      hint?: string;
    };
  };
  move_file: {
    input: {
      session_id: string;
      from: string;
      to: string;
    };
    output: {
      path: string;
      checkpoint_error?: string;
    };
  };
  delete_file: {
    input: {
      session_id: string;
      path: string;
      recursive?: boolean;
    };
    output: {
      deleted: string;
      checkpoint_error?: string;
    };
  };
  git: {
    input: {
      session_id: string;
      args: string[];
    };
    output: {
      exit_code?: number;
      output: string;
      truncated: boolean;
      timed_out: boolean;
      running: boolean;
      terminal_id?: string;
      hint?: string;
      checkpoint_error?: string;
    };
  };
  run_command: {
    input: {
      session_id: string;
      command: string;
      stdin?: string;
      timeout_seconds?: number;
      wait_seconds?: number;
      idempotency_key?: string;
    };
    output: {
      exit_code?: number;
      output: string;
      truncated: boolean;
      timed_out: boolean;
      running: boolean;
      terminal_id?: string;
      hint?: string;
      checkpoint_error?: string;
    };
  };
  terminal_open: {
    input: {
      session_id: string;
      command?: string;
      wait_for?: string;
      wait_seconds?: number;
      rows?: number;
      cols?: number;
    };
    output: {
      terminal_id: string;
      screen: string;
      running: boolean;
      exit_code?: number;
      matched?: boolean;
      output?: string;
      next_cursor?: string;
      hint?: string;
      checkpoint_error?: string;
    };
  };
  terminal_send: {
    input: {
      session_id: string;
      terminal_id: string;
      text?: string;
      keys?: string[];
      wait_for?: string;
      wait_seconds?: number;
    };
    output: {
      terminal_id: string;
      screen: string;
      running: boolean;
      exit_code?: number;
      matched?: boolean;
      output?: string;
      next_cursor?: string;
      hint?: string;
      checkpoint_error?: string;
    };
  };
  terminal_read: {
    input: {
      session_id: string;
      terminal_id: string;
      wait_for?: string;
      wait_for_exit?: boolean;
      wait_seconds?: number;
      cursor?: string;
      rows?: number;
      cols?: number;
    };
    output: {
      terminal_id: string;
      screen: string;
      running: boolean;
      exit_code?: number;
      matched?: boolean;
      output?: string;
      next_cursor?: string;
      hint?: string;
    };
  };
  terminal_close: {
    input: {
      session_id: string;
      terminal_id: string;
    };
    output: {
      closed: string;
      checkpoint_error?: string;
    };
  };
  terminal_view: {
    input: {
      session_id: string;
      terminal_id: string;
      after?: number;
    };
    output: {
      frame?: {
        number: number;
        lines: string[];
        state: string;
      };
      ended?: string;
    };
  };
  terminal_type: {
    input: {
      session_id: string;
      terminal_id: string;
      input?: number[];
      rows?: number;
      cols?: number;
    };
    output: {
      frame?: {
        number: number;
        lines: string[];
        state: string;
      };
      ended?: string;
    };
  };
  session_follow: {
    input: {
      session_id: string;
      cursor?: string;
      wait_seconds?: number;
    };
    output: {
      entries: Entry[];
      text?: {
        turn_id: string;
        first: boolean;
        text: string;
      };
      cursor: string;
    };
  };
  session_outline: {
    input: {
      session_id: string;
    };
    output: {
      entries: Entry[];
      inherited: number;
    };
  };
  session_browse: {
    input: {
      session_id: string;
      path?: string;
      glob?: string;
      limit?: number;
      cursor?: string;
    };
    output: {
      files: string[];
      next_cursor?: string;
      hint?: string;
    };
  };
  session_peek: {
    input: {
      session_id: string;
      path: string;
      offset?: number;
      limit?: number;
      cursor?: string;
    };
    output: {
      content: string;
      next_cursor?: string;
      encoding?: string;
      mime_type?: string;
    };
  };
  host_overview: {
    input: {
      search?: string;
      include_closed?: boolean;
      limit?: number;
      after?: number;
    };
    output: {
      version: number;
      groups: {
        repository: string;
        total: number;
        needs_approval: number;
        running: number;
        sessions: {
          session_id: string;
          name: string;
          owner: string;
          own: boolean;
          workspace: string;
          source?: string;
          title: string;
          branch?: string;
          changes: {
            files: number;
            added: number;
            removed: number;
          };
          conflicts?: string[];
          landed?: string;
          setup?: {
            running: boolean;
            exit_code?: number;
            terminal_id: string;
          };
          check?: {
            passed: boolean;
            current: boolean;
            running: boolean;
            conclusive: boolean;
            terminal_id: string;
          };
          cost?: number;
          running_command?: boolean;
          stop_reason?: string;
          busy: boolean;
          paused_until?: string;
          failed?: boolean;
          closed: boolean;
          updated_at: string;
          pending_approval?: {
            approval_id: string;
            tool: string;
            arguments: Record<string, unknown>;
          };
        }[];
      }[];
      total: number;
      needs_approval: number;
      running: number;
    };
  };
  session_withdraw: {
    input: {
      session_id: string;
      tool: string;
    };
    output: {
      allowed_tools: string[];
    };
  };
  session_set_servers: {
    input: {
      session_id: string;
      servers: Record<string, {
        command?: string;
        args?: string[];
        env?: Record<string, string>;
        url?: string;
        headers?: Record<string, string>;
      }>;
    };
    output: {
      changed: boolean;
    };
  };
  session_disk_use: {
    input: {
      session_id: string;
      verify?: boolean;
    };
    output: {
      bytes?: number;
      in_use: boolean;
      unsaved: boolean;
    };
  };
  session_prune: {
    input: {
      session_id: string;
      force?: boolean;
    };
    output: {
      session_id: string;
      closed: boolean;
      deleted: boolean;
    };
  };
  session_login: {
    input: {
      session_id: string;
      arguments?: string[];
      rows?: number;
      cols?: number;
    };
    output: {
      terminal_id: string;
      full_screen: boolean;
      hint?: string;
    };
  };
  host_login: {
    input: {
      agent: string;
      remove?: boolean;
    };
    output: {
      agent: string;
      signed_in: boolean;
    };
  };
  host_disk_use: {
    input: Record<string, never>;
    output: {
      cache_bytes: number;
      shared_bytes?: number;
    };
  };
  host_clear_caches: {
    input: Record<string, never>;
    output: {
      bytes: number;
    };
  };
  host_diagnose: {
    input: {
      variables: Record<string, string>;
    };
    output: {
      findings: {
        check: string;
        found: string;
        fix?: string;
        failed: boolean;
      }[];
    };
  };
  host_templates: {
    input: Record<string, never>;
    output: {
      templates: {
        name: string;
        description: string;
      }[];
    };
  };
  host_whoami: {
    input: Record<string, never>;
    output: {
      name: string;
      role: string;
      roots: string[];
      tools: string[];
      models: string[];
      agents: string[];
      ready_agents: string[];
      lacks_default_engine: boolean;
    };
  };
};

type Entry = {
  seq: number;
  at: string;
  turn_id?: string;
  by?: string;
} & ({
  type: "turn_started";
  text: string;
  images?: {
    mime_type: string;
    base64: string;
  }[];
  role?: string;
  idempotency?: {
    key: string;
    fingerprint: string;
  };
  until_check?: boolean;
  notify?: {
    needs_approval: string[];
    turn_ended: string[];
  };
} | {
  type: "steered";
  text: string;
  idempotency?: {
    key: string;
    fingerprint: string;
  };
} | {
  type: "notice";
  text: string;
  through: number;
} | {
  type: "reply";
  saw: number;
  provider: string;
  model: string;
  parts: ({
    type: "text";
    text: string;
    native?: Record<string, unknown>;
  } | {
    type: "reasoning";
    native: Record<string, unknown>;
  } | {
    type: "tool_call";
    id: string;
    name: string;
    arguments: string;
    native?: Record<string, unknown>;
  })[];
  finish: "complete" | "max_tokens" | "refusal" | "stopped";
  usage: {
    input_tokens: number;
    output_tokens: number;
    cached_input_tokens: number;
    cost?: number;
  };
  fell_back?: string;
  fallback?: string;
  briefing?: {
    workspace: string;
    date: string;
    read_only: boolean;
    rules?: string;
    subfolder_rules?: Record<string, string>;
    skills?: {
      name: string;
      description: string;
      path: string;
    }[];
    surroundings?: string;
  };
  request_hash?: string;
  gave_up?: {
    reasoning?: boolean;
    images?: string[];
    results?: string[];
    messages?: number[];
    tools?: string[];
  };
  warnings?: string[];
  tape_line?: number;
} | {
  type: "tool_started";
  tool: string;
  call_id?: string;
  arguments: Record<string, unknown>;
  idempotency?: {
    key: string;
    fingerprint: string;
  };
} | {
  type: "tool_finished";
  tool: string;
  call_id?: string;
  started?: number;
  text: string;
  is_error: boolean;
  image?: {
    mime_type: string;
    base64: string;
  };
  result?: unknown;
  file_versions?: ({
    path: string;
    version?: string;
    page?: "first" | "middle" | "last";
  })[];
  tape_line?: number;
} | {
  type: "approval_requested";
  call_id: string;
  approval_id: string;
  tool: string;
  arguments: Record<string, unknown>;
  tape_line?: number;
} | {
  type: "approval_decided";
  approval_id: string;
  allow: boolean;
  remember: boolean;
  reason?: string;
} | {
  type: "approval_withdrawn";
  tool: string;
} | {
  type: "compacted";
  summary: string;
  keep_from: number;
  usage: {
    input_tokens: number;
    output_tokens: number;
    cached_input_tokens: number;
    cost?: number;
  };
} | {
  type: "agent_prompted";
  agent_session: string;
  terminal_id?: string;
  conversation?: "continued" | "agent_fork" | "transcript";
} | {
  type: "agent_finished";
  stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
  saw: number;
  point: {
    session_id: string;
    agent_session: string;
    cursor?: string;
    cost?: number;
  };
} | {
  type: "rate_limited";
  until: string;
  error: string;
} | {
  type: "cancel_requested";
} | {
  type: "turn_paused";
} | {
  type: "turn_resumed";
  crashed: boolean;
} | {
  type: "turn_ended";
  stop_reason: "end_turn" | "running" | "needs_approval" | "cancelled" | "max_steps" | "max_tokens" | "max_cost" | "check_failed" | "refusal" | "interrupted" | "error";
  final_text: string;
  usage: {
    input_tokens: number;
    output_tokens: number;
    cached_input_tokens: number;
    cost?: number;
  };
  error?: string;
} | {
  type: "checkpoint";
  from?: string;
  tree: string;
  own: boolean;
  due?: number;
  disputed?: string[];
  missed?: {
    due: number;
    error: string;
    changed?: Record<string, string>;
    incomplete?: boolean;
  };
  standing?: {
    changes: {
      files: number;
      added: number;
      removed: number;
    };
    digest: string;
    head?: {
      branch?: string;
      commit?: string;
      merging?: string;
    };
    base?: {
      tree: string;
      commit: string;
      files: string;
    };
    base_error?: string;
    conflicts?: string[];
  };
  as_checked?: boolean;
} | {
  type: "check_started";
  command: string;
  tree: string;
} | {
  type: "check_finished";
  started: number;
  command: string;
  passed: boolean;
  exit_code?: number;
  output: string;
  truncated?: boolean;
  changed?: string[];
  round?: number;
} | {
  type: "notified";
  of: number;
  receiver: string;
  delivered: boolean;
} | {
  type: "setup_started";
  command: string;
} | {
  type: "setup_finished";
  exit_code?: number;
  output?: string;
} | {
  type: "sync_started";
  from: string;
  commit: string;
} | {
  type: "synced";
  from: string;
  conflicts: string[];
} | {
  type: "landed";
  branch: string;
  commit: string;
  onto?: string;
} | {
  type: "restore_started";
  plan: string;
} & ({
  purpose: "rewind";
  to: string;
  context: unknown[][];
  untold_calls: number[];
  head?: {
    branch?: string;
    commit?: string;
    merging?: string;
  };
  rewound_commits?: string[];
  agent_point?: {
    session_id: string;
    agent_session: string;
    cursor?: string;
    cost?: number;
  };
} | {
  purpose: "apply";
  tree: string;
  partial?: boolean;
}) | {
  type: "restore_finished";
  error?: string;
} | {
  type: "shared";
  with: string;
  access: "none" | "read" | "write";
} | {
  type: "closed";
} | {
  type: "reopened";
});

type ErrorBody = {
  error: {
    code: "invalid_argument" | "session_required" | "not_text" | "unauthorized" | "forbidden" | "outside_workspace" | "session_not_found" | "not_found" | "session_busy" | "name_taken" | "edit_conflict" | "check_required" | "too_large" | "quota_exceeded" | "internal" | "storage_failed" | "model_not_configured" | "unavailable";
    status: number;
    message: string;
  };
};
