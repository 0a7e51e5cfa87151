// A profile's data, unpacked into flat arrays. A site is a line in a function. A node is a site
// reached by one call path; its caller has a lower index, and a root's caller is -1.

const DIGIT_VALUES = new Uint8Array(128);
[...'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_'].forEach((digit, value) => {
  DIGIT_VALUES[digit.charCodeAt(0)] = value;
});

/**
 * Reads a packed list whose rows have `width` numbers, and returns its columns.
 * @param {Packed} text
 * @param {number} width
 */
function unpack(text, width) {
  let numbers = 0;
  for (let at = 0; at < text.length; at++) if (DIGIT_VALUES[text.charCodeAt(at)] < 32) numbers++;
  const columns = Array.from({ length: width }, () => new Float64Array(numbers / width));
  for (let at = 0, row = 0, column = 0, value = 0, scale = 1; at < text.length; at++) {
    const digit = DIGIT_VALUES[text.charCodeAt(at)];
    value += (digit & 31) * scale;
    scale *= 32;
    if (digit >= 32) continue;
    columns[column++][row] = value;
    [value, scale] = [0, 1];
    if (column === width) [row, column] = [row + 1, 0];
  }
  return columns;
}

/**
 * Turns steps into the indices that they lead to.
 * @param {Float64Array} steps
 */
function runningSums(steps) {
  const sums = new Int32Array(steps.length);
  for (let i = 0, sum = 0; i < steps.length; i++) sums[i] = sum += steps[i];
  return sums;
}

/** @param {Name} name */
const briefName = name => (typeof name === 'string' ? name : name[0]);
/** @param {Name} name */
const fullName = name => (typeof name === 'string' ? name : name[1]);

/** @param {ProfilePart['threads'][0]} row @returns {Thread} */
function readThread([process, pid, processName, tid, name], /** @type {number} */ index) {
  /** @type {(text: string, kind: string, id: number) => string} */
  const label = (text, kind, id) => (text || 'unknown') + (id ? ` (${kind} ${id})` : '');
  return {
    processKey: `p${process}`, processLabel: label(processName, 'pid', pid), processName: processName || 'unknown',
    key: `t${index}`, label: label(name, 'tid', tid), name: name || 'unknown',
  };
}

/** @param {ProfilePart} part @returns {Profile} */
function readProfile(part) {
  const [modules, inLibrary] = unpack(part.functions, 2);
  const functions = part.names.map((name, id) =>
    ({ id, name: briefName(name), full: fullName(name), module: part.paths[modules[id]], inLibrary: Boolean(inLibrary[id]) }));
  const [siteFunctions, files, lines] = unpack(part.sites, 3);
  const sites = Array.from(siteFunctions, (id, i) => ({ func: functions[id], file: part.paths[files[i]], line: lines[i] }));
  const [distances, nodeSites] = unpack(part.nodes, 2);
  const caller = new Int32Array(distances.length), func = new Int32Array(distances.length);
  for (let node = 0; node < caller.length; node++) {
    caller[node] = distances[node] ? node - distances[node] : -1;
    func[node] = siteFunctions[nodeSites[node]];
  }
  const [shareSteps, shareThreads, ...shareValues] = unpack(part.shares, 2 + part.metrics.length);
  const [spanSteps, spanThreads, first, lengths, size] = unpack(part.spans, 5);
  return {
    functions, sites, caller, func, site: new Int32Array(nodeSites), isDifference: false, firstOfB: 0,
    threads: part.threads.map(readThread),
    shares: { node: runningSums(shareSteps), thread: new Int32Array(shareThreads) },
    metrics: part.metrics.map(({ name, title, unit, values }, i) => {
      const [steps, value] = unpack(values, 2);
      return { name, title, format: formatter(unit), ofShare: shareValues[i], exceptions: { node: runningSums(steps), value } };
    }),
    timeline: size.length === 0 ? null : {
      times: unpack(part.times, 1)[0], peakPoint: part.peak_point,
      node: runningSums(spanSteps), thread: spanThreads, first, last: first.map((point, i) => point + lengths[i]), size,
    },
  };
}

/**
 * Adds what is new of `items` to `list`, and returns the index in `list` of each.
 * @template T @param {T[]} list @param {Map<string, number>} indices @param {T[]} items @param {(item: T) => string} keyOf
 */
function internAll(list, indices, items, keyOf) {
  return items.map(item => {
    const key = keyOf(item), index = indices.get(key) ?? list.push(item) - 1;
    indices.set(key, index);
    return index;
  });
}

/**
 * Two profiles as one, whose nodes from `firstOfB` on are B's. Addresses, paths and ids differ between
 * runs, so functions and threads are matched by name.
 * @param {Profile} a @param {Profile} b @returns {Profile}
 */
function pairProfiles(a, b) {
  /** @type {Func[]} */ const functions = [];
  /** @type {Site[]} */ const sites = [];
  /** @type {Thread[]} */ const threads = [];
  const [functionIds, siteIds, threadIds] = [new Map(), new Map(), new Map()];
  const sides = [a, b].map((profile, side) => {
    const newFunction = internAll(functions, functionIds, profile.functions.map(func => ({ ...func })), func => func.full);
    functions.forEach((func, id) => { func.id = id; });
    const newSite = internAll(sites, siteIds, profile.sites.map(site => ({ ...site, func: functions[newFunction[site.func.id]] })),
      site => `${site.func.id}:${site.line}:${baseName(site.file)}`);
    const newThread = internAll(threads, threadIds, profile.threads.map(({ processName, name }) =>
      ({ processKey: `p${processName}`, processLabel: processName, processName, key: `t${processName}/${name}`, label: name, name })),
    thread => thread.key);
    return { profile, newFunction, newSite, newThread, offset: side * a.caller.length };
  });
  /**
   * @template {Int32Array | Float64Array} T
   * @param {(side: typeof sides[0]) => T} column @returns {T}
   */
  function join(column) {
    const [first, second] = sides.map(column);
    const joined = new (first instanceof Int32Array ? Int32Array : Float64Array)(first.length + second.length);
    joined.set(first);
    joined.set(second, first.length);
    return /** @type {T} */ (joined);
  }
  return {
    functions, sites, threads, isDifference: true, firstOfB: a.caller.length, timeline: null,
    caller: join(({ profile, offset }) => profile.caller.map(node => (node < 0 ? node : node + offset))),
    func: join(({ profile, newFunction }) => profile.func.map(id => newFunction[id])),
    site: join(({ profile, newSite }) => profile.site.map(id => newSite[id])),
    shares: {
      node: join(({ profile, offset }) => profile.shares.node.map(node => node + offset)),
      thread: join(({ profile, newThread }) => profile.shares.thread.map(id => newThread[id])),
    },
    metrics: a.metrics.filter(({ name }) => b.metrics.some(other => other.name === name)).map(metric => {
      const own = (/** @type {Profile} */ profile) => profile.metrics.filter(({ name }) => name === metric.name)[0];
      return {
        ...metric,
        ofShare: join(({ profile }) => own(profile).ofShare),
        exceptions: {
          node: join(({ profile, offset }) => own(profile).exceptions.node.map(node => node + offset)),
          value: join(({ profile }) => own(profile).exceptions.value),
        },
      };
    }),
  };
}

/**
 * Each node's own value, without its callees'.
 * @param {Profile} profile @param {Metric} metric @param {boolean[] | null} threads Which to count; null for all.
 */
function nodeValues({ caller, shares }, metric, threads) {
  const values = new Float64Array(caller.length);
  for (let i = 0; i < shares.node.length; i++)
    if (!threads || threads[shares.thread[i]]) values[shares.node[i]] += metric.ofShare[i];
  if (!threads) metric.exceptions.node.forEach((node, i) => { values[node] = metric.exceptions.value[i]; });
  return values;
}

/**
 * The shape of the tree that the views show. Without library internals, a run of the standard
 * library's frames is reduced to its outermost one, which is the call that the program made.
 * @param {Profile} profile @param {boolean} withInternals @returns {Shape}
 */
function treeShape({ functions, func, caller: realCaller }, withInternals) {
  const size = func.length, hidden = Uint8Array.from(functions, ({ inLibrary }) => Number(inLibrary && !withInternals));
  const [shownAs, owner, caller, nextSibling] = [0, 1, 2, 3].map(() => new Int32Array(size));
  const firstCallee = new Int32Array(size + 1).fill(-1); // by node + 1, so that the roots are at 0
  for (let node = 0; node < size; node++) {
    const above = realCaller[node], isLibraryCall = above >= 0 && hidden[func[node]];
    owner[node] = isLibraryCall ? owner[above] : node;
    shownAs[node] = isLibraryCall && hidden[func[above]] ? shownAs[above] : node;
    if (shownAs[node] !== node) continue;
    caller[node] = above < 0 ? -1 : shownAs[above];
    nextSibling[node] = firstCallee[caller[node] + 1];
    firstCallee[caller[node] + 1] = node;
  }

  // A recursive function's total counts only its outermost call.
  const isOutermost = new Uint8Array(size), open = new Int32Array(functions.length);
  for (let node = firstCallee[0]; node >= 0;) {
    isOutermost[node] = Number(open[func[node]]++ === 0);
    let next = firstCallee[node + 1];
    for (; next < 0 && node >= 0; node = caller[node]) {
      open[func[node]]--;
      next = nextSibling[node];
    }
    node = next;
  }
  return { shownAs, owner, caller, firstCallee, nextSibling, isOutermost };
}
