// The JSON that the server sends. Only fields named `html` hold markup.

export interface Me { user: string; agent: string; role: string | null; canWrite: boolean; project: string | null }

export interface Listed {
  sessionId: string; kind: string; title?: string; topic: string; status: string; busy: boolean; agents: string[];
  startedAt: string; scope: string; cost: string; format?: string; summary?: string; origin?: string;
  parent?: string; waitingFor?: string; pauseReason?: string; isOverBudget: boolean; owesSummary: boolean; lastError?: string; damaged?: string;
  interrupted?: boolean; snippet?: [string, boolean][];
}

export interface Seat { name: string; persona: string | null; model: string; speaking: boolean; left: boolean }

export interface Entry {
  seq?: number; speaker?: string; seat?: number; model?: string; at?: string; html?: string; section?: string;
  isSummary?: boolean; hasPrompt?: boolean; isColumn?: boolean; bill?: string; notes?: string[]; diff?: string;
  isStep?: boolean; steps?: string[];
}

export interface Page { from: number; entries: Entry[] }

export interface State extends Listed {
  noun: string; isGroup: boolean; hasIndependentSeats: boolean; takesQuestions: boolean;
  seats: Seat[]; partials: Entry[]; turns: number; events: number;
  round?: number; maxRounds?: number; turnsLeft?: number; budget?: string; hasFloor?: boolean;
  ranking?: { standings: { agent: string; mean_place: number }[]; note: string };
}

export interface Snapshot { state: State; page: Page; isFresh?: boolean; event?: { type: string; at: string } }

export interface Side { speaker: string; seat: number | null; model: string | null; runs: [string, boolean][] }

export interface Comparison { topic: string; sharedMessages: number; total: number; rows: (Side | null)[][] }

export interface Persona { name: string; source: string; description?: string; html?: string }

export interface Item { id: string; from: string; at: string; about: string; html: string; expired?: boolean }

export interface Inbox { agent: string; total: number; items: Item[] }

export interface Ticket {
  mockups?: { title: string; file: string }[];
  ticket_id: string; title: string; status: string; blocked: boolean; assignee?: string; reviewer?: string; session_id?: string;
}

export interface Spend {
  calls: number; inputTokens: number; outputTokens: number; cacheHitRate?: number; costUsd?: number;
  unknownCostCalls?: number; model?: string; persona?: string;
}

export interface Cell { day: string; model: string; usd: number; tokens: number }

export interface Usage { total: Spend; byModel: Spend[]; byPersona: Spend[]; cells: Cell[] }

/** What a page is given. `signal` aborts when the visitor leaves it. */
export interface Route { main: HTMLElement; me: Me; path: string[]; query: URLSearchParams; signal: AbortSignal }

export type Child = Node | string | false | null | undefined | Child[];
