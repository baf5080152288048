// What the page reads. The Go types in projections, and in its picture package, say what each field means.

/** Milliseconds on the page's axis, which never jumps. */
type Time = number;
type Tone = "leftover" | "trouble" | "starting" | "closed" | "held" | "idle" | "leaving" | "busy" | "fixed";

interface Period { from: Time; to: Time }
interface Clock { from: Time; shift: number; offset: number; zone: string }
interface Blind extends Period { why: string }
interface Series { name: string; points: number[][]; grain: Time }
interface Look { state: string; reason: string; tone: Tone; closed?: string }
interface Wait extends Period {
  label: string; resource: string; reasons: Record<string, Time>; at: Time; open?: boolean;
}
interface Spending { start: Time; grain: Time; layers: number[][] }

interface Mark {
  at: Time; seq: number; kind: "launch" | "failure" | "change" | "jump"; text: string; node?: number; more?: number;
  last?: number;
}

interface Lane {
  id: number; name: string; type: string; ip?: string; spells: [Time, number][]; end?: Time; removal?: string;
  holders?: Record<string, Time>; concern?: number;
}

interface Picture {
  start: Time; end: Time; clocks: Clock[]; repeats: Period[]; blinds: Blind[]; series: Series[]; marks: Mark[];
  looks: Look[]; lanes: Lane[]; waits: Wait[]; waited: Time; unseen: Time; grain: Time;
  dropped: { lanes: number; waits: number; blinds: number }; spending: Record<string, Spending>;
}

interface Spend { hours: number; cost?: number; unpriced_hours: number; uncertain_hours?: number }
interface Share extends Spend { key: string }
interface Bill { by: string; groups: Share[] }
interface Waste extends Spend { kind: string }
interface Sighting { node: number; at: Time }

interface Finding extends Spend {
  key: string; code: string; summary: string; cause: string; cure: string; open: boolean; advisory?: boolean;
  remedy?: { commands?: string[] }; jobs: string[]; apps?: string[]; period: Period; at: Time; sightings: Sighting[];
}

interface Job extends Period, Spend {
  name: string; id: string; metadata?: Record<string, string>; ran: string; unseen?: boolean; waited_s: number;
  nodes: number[]; left_behind?: string[];
}

interface Summary extends Period {
  flags: string[]; not_known?: string; total: Spend; waste: Waste[]; bills: Bill[]; findings: Finding[]; jobs: Job[];
  more_jobs: number; leading: Record<string, string>; dearest: string;
}

interface Overview {
  log: string; version: string; cluster: string; provider: string; live: boolean; problem?: string;
  picture?: Picture; summary?: Summary;
}

interface Opening { server?: string; source_flags?: string[]; overview: Overview | null }

/** A report sets `elsewhere` on an answer that does not hold at the time that was asked for. */
interface Answer { at: Time; seq?: number; not_known?: string; elsewhere?: boolean }

interface NodeAnswer extends Answer {
  summary: string; held_by?: string[]; use?: string; price?: string; ran?: string[]; details?: string[];
  also?: string[]; next?: string; trail?: string[];
}

interface DemandAnswer { summary: string; held_by?: string[]; closed?: string; next?: string; types?: string[] }
interface WaitingAnswer extends Answer { demands: DemandAnswer[]; more?: number; lower_bound?: boolean }

interface Written extends Opening {
  whys: Record<number, NodeAnswer[]>; waitings: (WaitingAnswer & { phase: Period })[];
}

// What the page makes itself.

interface Source {
  open(version?: string): Promise<Opening>;
  detail?(from: Time, to: Time): Promise<Picture>;
  why(node: number, at: Time): Promise<NodeAnswer>;
  waiting(at: Time, all: boolean): Promise<WaitingAnswer>;
}

interface View {
  node: number | null; at: Time | null; from: Time | null; to: Time | null;
  resource: string; by: string; find: string; only: string; finding: string; job: string; group: string; sort: string;
  /** Is "yes" while the window is read in detail. */
  detail: string;
}

interface Scale extends Period {
  left: number; right: number; width: number;
  x(time: Time): number; time(x: number): Time; shows(time: Time): boolean;
}

interface Group { name: string; lanes: Lane[]; opening: "all" | "some" | "none"; turns?: Float64Array }
interface Row { group: Group; lane?: Lane; top: number; height: number }

type Pen = CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D;
type Child = Node | string | false | 0 | undefined;
