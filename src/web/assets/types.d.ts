// The JSON that the server sends. Only fields whose names end in `html` hold markup.

export type { Child } from "./view.js";

export interface Me {
  user: string; agent: string; role: string | null; project: string | null; waiting: number;
  canWrite: boolean; canManage: boolean; isOperator: boolean;
}

/** What a page is given. */
export interface Route { me: Me; path: string[]; query: URLSearchParams }

export interface Listed {
  sessionId: string; kind: string; title?: string; topic: string; status: string; busy: boolean; failed: boolean; agents: string[];
  startedAt: string; scope: string; cost: string; format?: string; summary?: string; origin?: string;
  parent?: string; waitingFor?: string; pauseReason?: string; lastError?: string; damaged?: string;
  interrupted?: boolean; snippet?: [string, boolean][];
}

export interface Seat { name: string; persona: string | null; label: string | null; model: string; speaking: boolean; left: boolean }

export interface Entry {
  seq?: number; speaker?: string; seat?: number; model?: string; at?: string; html?: string; section?: string;
  isSummary?: boolean; hasPrompt?: boolean; isColumn?: boolean; bill?: string; notes?: string[]; diff?: string;
  isStep?: boolean; steps?: string[]; isCut?: boolean; files?: string[];
}

export interface Page { from: number; entries: Entry[] }

export type Flag = string | number | boolean;

export interface Graph {
  nodes: { id: string; seat?: string; table?: string; prompt?: string; check_command?: string; check_flag?: string }[];
  edges?: { from: string; to: string; when?: Record<string, Flag> }[];
}

export interface Team extends Graph { state: string; step: string | null; steps: string[] }

export interface State extends Listed {
  noun: string; isGroup: boolean; hasIndependentSeats: boolean; takesQuestions: boolean; isOverBudget: boolean; owesSummary: boolean;
  seats: Seat[]; partials: Entry[]; turns: number; events: number; unanswered: string[]; canRetry: boolean; pending?: string; feedsBoard: boolean;
  round?: number; maxRounds?: number; turnsLeft?: number; budget?: string; team?: Team;
  floor?: { seat: number; until: string | null; closes: boolean; reason: string | null };
  ranking?: { standings: { agent: string; mean_place: number }[]; note: string };
}

export interface Snapshot { state: State; page: Page; isFresh?: boolean; event?: { type: string; at: string } }

export interface Side { speaker: string; seat: number | null; model: string | null; html: string }

export interface Comparison { topic: string; sharedMessages: number; total: number; pageSize: number; rows: (Side | null)[][] }

export interface Finding {
  id: string; path: string; line: number; end_line?: number; removed?: boolean; severity: string; title: string; why: string; quote: string;
  fix?: string; evidence?: string; also?: string[]; standing: string; ticket_id: string | null;
}

export interface Findings {
  findings: Finding[]; incomplete?: string; refuted?: number;
  dismissed?: { id: string; title: string; why: string }[]; left_out?: { name: string; why: string }[];
}

export interface Hunk { file: number; old: number; new: number; text: string }

export interface Change { files: { path: string }[]; hunks: Hunk[] }

export interface SavedTable {
  name: string; format: string; description: string; needsTopic: boolean;
  parameters: Record<string, string | null>; fields: Record<string, unknown> & Partial<Graph>;
}

export interface Choices {
  keys: Record<string, { about: string; input: string; options: string[]; formats: string[] }>;
  tables: SavedTable[]; personas: string[]; tools: string[]; scope: string; budget: number; notices: string[];
}

export interface Models { models: { seat: string }[]; keyVariables: string[]; envFile: string | null }

export interface Persona { name: string; source: string; description?: string; html: string; content: string; version: string }

export interface Item { id: string; from: string; at: string; about: string; html: string; expired?: boolean; isClosed: boolean; isFromViewer: boolean; sessionId?: string }

export interface Inbox { agent: string; total: number; pageSize: number; items: Item[] }

export interface Ticket {
  ticket_id: string; title: string; status: string; blocked: boolean; blocked_by: string[]; assignee?: string; reviewer?: string; team?: string;
  session_id?: string; mockups?: { title: string; file: string }[];
}

export interface WholeTicket extends Ticket {
  creator: string; created_at: string; description: string; description_html: string; comments: { by: string; at: string; html: string }[];
}

export interface Fire { at: string; cause: string; outcome: string; session_id?: string; reason?: string; missed?: number }

export interface Trigger {
  name: string; table: string; when: string; state: string; pause_reason?: string; fires_today: number; max_per_day: number; next: string[]; fires: Fire[];
}

export type Grouping = "day" | "month" | "user" | "model" | "persona";

export interface Spend extends Partial<Record<Grouping, string>> {
  calls: number; inputTokens: number; outputTokens: number; cacheHitRate?: number; costUsd?: number; unknownCostCalls?: number;
}

export interface Cell { day: string; model: string; usd: number; tokens: number; unknownCostCalls: number }

export interface Usage extends Record<`by${Capitalize<Grouping>}`, Spend[]> { total: Spend; cells: Cell[]; isWhole: boolean }

/** What is typed in a form, by field. It lasts until it is sent, even across a reload. */
export interface Draft { values: Record<string, string>; changes: Record<string, string>; set(changes: Record<string, string>): void; clear(): void }

export interface Arm {
  name: string; single: boolean; correct: number; total: number; interval: number[]; unreadable: number; calls: number; seconds: number;
  cost_usd: number | null; unknown_cost_calls: number; review?: { bugs_found: number; bugs: number; false_alarms: number };
  against_best?: {
    wins: number; losses: number; p: number;
    lost: { id: string; target: string; answer: string | null; sessions: string[]; best_seat_session: string }[];
  };
}

export interface Report { id: string; source: string; at: string; cases: number; complete: boolean; spent: string; verdict: string; notes: string[]; arms: Arm[] }
