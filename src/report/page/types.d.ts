// The types of the page's scripts. Those that end in "Part" are the JSON that hone writes.

/** Numbers in rows of a fixed width, as page_profile.c packs them. */
type Packed = string;
/** A function's name, or a short form and the whole of a long one. */
type Name = string | [brief: string, full: string];

interface ProfilePart {
  type: 'profile';
  title: string;
  kind: string;
  warnings: string[];
  opens_on_threads: boolean;
  /** `values` has the nodes whose value is not the sum of their shares: step to the node, value. */
  metrics: { name: string, title: string, unit: string, values: Packed }[];
  peak: number;
  names: Name[];
  /** Of modules and source files. */
  paths: string[];
  /** Module, whether it is in a standard library. */
  functions: Packed;
  /** Function, file, line. */
  sites: Packed;
  /** Distance back to the caller or 0, site. */
  nodes: Packed;
  threads: [process: number, pid: number, processName: string, tid: number, name: string][];
  /** What a thread adds to a node: step to the node, thread, a value for each metric. */
  shares: Packed;
  /** Milliseconds. */
  times: Packed;
  /** Step to the node, thread, first point, number of further points, live bytes. */
  spans: Packed;
  peak_point: number;
  merged?: { paths: number, percent: number, spans: number };
}

/** It compares the page's two profiles. */
interface DifferencePart { type: 'difference', title: string }

interface Runs { median: number, runs: number[] }
interface Speed { ratio: number, low: number, high: number | null, original: Runs, tuned: Runs }
/** `cells` has rows of three: index, instructions, hottest function. */
interface CodePicture { pages: number, cells: number[] }
interface Remark { text: string, left_alone: boolean, functions: number, instructions: number }
type TunedFunction = [name: Name, instructions: number, calls: number, size: number, hot: number, cold: number, remark: number,
  isUnmeasured: boolean];

interface TuningPart {
  type: 'tuning';
  title: string;
  output: string;
  check: string | null;
  instructions: number;
  estimated_from_samples: boolean;
  optimized_percent: number;
  unmeasured_functions: number;
  unmeasured_calls: number;
  code_size: number;
  visible_percent: number;
  functions_copied: number;
  functions_folded: number;
  hot_size: number;
  input_size: number;
  output_size: number;
  before: Record<string, number>;
  after: Record<string, number>;
  speed?: Speed;
  map: { columns: number, rows: number, cell_size: number, before: CodePicture, after: CodePicture };
  functions: TunedFunction[];
  omitted: number;
  remarks: Remark[];
}

interface BundleFile {
  path: string;
  time_percent: number | null;
  optimized_percent: number;
  visible_percent: number;
  unmeasured_functions: number;
  original_size: number;
  tuned_size: number;
}

interface BundlePart {
  type: 'bundle';
  title: string;
  command: string[];
  check: string | null;
  speed?: { measure: string, speed_up: number, low: number | null, high: number | null };
  files: BundleFile[];
  left_out: { name: string, time_percent: number | null, reason: string }[];
}

type Part = ProfilePart | DifferencePart | TuningPart | BundlePart;

/** `update` draws what the state asks for, and `layOut` fits it to a new width. */
interface PartView { view: Element, update(): void, layOut?(): void }

type Format = (value: number) => string;
type Child = Node | string | false | 0 | null | undefined;
type Attributes = Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>;
interface Card { title: string, figure: string, remark?: string, tone?: string, choose?: () => void, chosen?: boolean }

interface Column<Row> {
  title: string;
  kind: 'number' | 'name';
  /** What it sorts by, and what it shows if it has no `cell`. */
  value(row: Row): number | string;
  cell?(row: Row): Child[];
  bar?: boolean;
  /** The table starts in this column's order. */
  sorted?: boolean;
}

interface Func { id: number, name: string, full: string, module: string, inLibrary: boolean }
interface Site { func: Func, file: string, line: number }
interface Thread { processKey: string, processLabel: string, processName: string, key: string, label: string, name: string }

interface Metric {
  name: string;
  title: string;
  format: Format;
  ofShare: Float64Array;
  exceptions: { node: Int32Array, value: Float64Array };
}

/** The arrays from `node` on have an entry for each span. */
interface Timeline {
  times: Float64Array;
  peakPoint: number;
  node: Int32Array;
  thread: Float64Array;
  first: Float64Array;
  last: Float64Array;
  size: Float64Array;
}

interface Profile {
  functions: Func[];
  sites: Site[];
  threads: Thread[];
  metrics: Metric[];
  /** These three are by node. */
  caller: Int32Array;
  func: Int32Array;
  site: Int32Array;
  isDifference: boolean;
  /** The nodes before it are A's. 0 unless it is a difference. */
  firstOfB: number;
  shares: { node: Int32Array, thread: Int32Array };
  timeline: Timeline | null;
}

/** All by node. The links are those of the nodes that are shown. */
interface Shape {
  /** The node itself, or the library call that hides it. */
  shownAs: Int32Array;
  /** The node whose self figure it counts for. */
  owner: Int32Array;
  caller: Int32Array;
  firstCallee: Int32Array;
  nextSibling: Int32Array;
  isOutermost: Uint8Array;
}

interface Matches {
  ofFunction: boolean[];
  /** By node: whether it or one of its callers matches, and how much of its total passes a match from it on. */
  onPath: Uint8Array;
  below: Float64Array;
  amount: Amount;
}

interface FunctionRow { func: Func, self: Amount, total: Amount, site: Site | null }
interface LineRow { site: Site, self: Amount, total: Amount }
interface PathRow { node: number, amount: Amount }
interface GroupRow { key: string, thread: Thread, amounts: Amount[] }
/** `left` and `width` are fractions. A box with `narrow` stands for those frames. */
interface FlameBox { frame: Frame, left: number, width: number, narrow: Frame[] }
/** `node` is -1 for the sum of the other call paths. */
interface Series { node: number, colour: string, sizes: Float64Array, paths: number }

/** What a view of a profile draws from. */
interface Context {
  figures: Figures;
  matches: Matches | null;
  metric: Metric;
  threads: boolean[] | null;
  hasCallers: boolean;
  hidesInternals: boolean;
  /** Makes the search's total that of other figures. */
  report(figures: Figures): void;
  flameGraph(id: string, label: string, root: Frame, matches: Matches | null): Element;
}
