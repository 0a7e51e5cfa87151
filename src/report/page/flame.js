// A flame graph with its root at the top. Frames too narrow to see are drawn as one block, and only
// the rows near the visible ones are in the document.

const FLAME_ROW = 20, NARROWEST_FRAME = 3, NARROWEST_LABEL = 24; // pixels

/**
 * Where each graph's cursor was and how far it was scrolled, so that both survive a redraw.
 * @type {Map<string, { cursor: string, zoom: string, scrollTop: number }>}
 */
const flamePositions = new Map();

/** @param {Frame} frame */
function frameClass({ func, total, figures }) {
  if (figures.isDifference) {
    const change = share(total.change, Math.max(total.before, total.value)), size = Math.abs(change);
    return size < 0.02 ? 'same' : `${change > 0 ? 'grew' : 'shrank'}-${size < 0.15 ? 1 : size < 0.45 ? 2 : 3}`;
  }
  if (!func) return 'same';
  if (func.module === '[jit]') return 'jit';
  if (func.module === '[kernel]') return 'kernel';
  if (func.inLibrary) return 'library';
  let hash = 0;
  for (let i = 0; i < func.name.length; i++) hash = (hash * 31 + func.name.charCodeAt(i)) % 1009;
  return `native-${hash % 4}`;
}

/** @param {Figures} figures @param {boolean} isSearching */
function flameLegend({ isDifference, profile: { functions } }, isSearching) {
  /** @type {[boolean, string, string][]} */
  const entries = [
    [isDifference, 'grew-3', 'grew'], [isDifference, 'shrank-3', 'shrank'], [isDifference, 'same', 'within 2%'],
    [!isDifference, 'native-1', 'native code'],
    [!isDifference && functions.some(func => func.inLibrary), 'library', 'standard library'],
    [!isDifference && functions.some(func => func.module === '[jit]'), 'jit', 'JIT code'],
    [!isDifference && functions.some(func => func.module === '[kernel]'), 'kernel', 'kernel'],
    [true, 'narrow', 'frames too narrow to draw'], [isSearching, 'found', 'matches'],
  ];
  return legend(entries.filter(([shown]) => shown).map(([, kind, meaning]) => [kind, meaning]));
}

/**
 * The rows of boxes, with `zoomed` at full width.
 * @param {Frame} zoomed
 * @param {number} pixels
 */
function layOutFlame(zoomed, pixels) {
  /** @type {FlameBox[][]} */
  const rows = zoomed.ancestry().map(frame => [{ frame, left: 0, width: 1, narrow: [] }]);
  for (let row = rows[rows.length - 1]; zoomed.total.size;) {
    /** @type {FlameBox[]} */ const next = [];
    for (const box of row.filter(({ narrow }) => narrow.length === 0)) {
      let { left } = box;
      const children = box.frame.children();
      for (const frame of children) {
        const width = frame.total.size / zoomed.total.size, isNarrow = width * pixels < NARROWEST_FRAME;
        const narrow = isNarrow ? children.slice(frame.rank) : [];
        const rest = narrow.reduce((sum, { total }) => sum + total.size, 0) / zoomed.total.size;
        next.push({ frame, left, width: isNarrow ? rest : width, narrow });
        if (isNarrow) break;
        left += width;
      }
    }
    if (next.length === 0) break;
    rows.push(row = next);
  }
  return rows;
}

class FlameGraph {
  /** @param {string} id Names its keys in the state. @param {string} label @param {Frame} root @param {Matches | null} matches */
  constructor(id, label, root, matches) {
    this.id = id;
    this.root = root;
    this.matches = matches;
    this.zoomed = root.find(state.get(`${id}.zoom`));
    const last = flamePositions.get(state.fullKey(id)), cursor = root.find(last?.cursor ?? '');
    const scrollTop = last?.zoom === this.zoomed.address() ? last.scrollTop : (this.zoomed.depth - 3) * FLAME_ROW;
    this.position = { cursor: '', zoom: this.zoomed.address(), scrollTop };
    flamePositions.set(state.fullKey(id), this.position);
    this.cursor = cursor.ancestry().includes(this.zoomed) ? cursor : this.zoomed;
    /** @type {FlameBox[][]} */ this.rows = [];
    /** @type {WeakMap<EventTarget, FlameBox>} */ this.boxes = new WeakMap();
    this.pixels = 0;
    this.drawnRows = [0, 0];

    this.status = element('div', { class: 'status', id: `${id}-status`, role: 'status' });
    this.marker = element('div', { class: 'cursor' });
    this.sheet = element('div', { class: 'frames', 'aria-hidden': 'true' });
    this.window = element('div', {
      class: 'flame', id, tabindex: 0, role: 'application', 'aria-label': label, 'aria-describedby': `${id}-keys`,
      scroll: () => this.drawRows(),
      keydown: event => this.press(/** @type {KeyboardEvent} */ (event)),
      click: ({ target }) => this.click(target && this.boxes.get(target)),
      mousemove: event => this.hover(/** @type {MouseEvent} */ (event)),
      mouseleave: () => { tooltip.hide(); this.describe(this.cursor); },
    }, this.sheet);
    this.view = element('div', { class: 'graph' },
      element('div', { class: 'graph-head' }, this.status, this.buttons()), this.window,
      element('div', { class: 'graph-foot' }, flameLegend(root.figures, Boolean(matches)),
        element('span', { id: `${id}-keys` }, 'Click or Enter zooms in, Esc zooms out, the arrow keys move, C shows callers, N the next match.')));
    this.describe(this.cursor);
    this.resize(Math.min(document.documentElement.clientWidth, 1600));
  }

  buttons() {
    const { id, zoomed, root } = this, isWhole = zoomed === root;
    /** @type {(name: string, title: string, isIdle: boolean, click: () => void) => Element} */
    const button = (name, title, isIdle, click) => element('button', { id: `${id}-${name}`, 'aria-disabled': isIdle && 'true', click }, title);
    return element('div', { class: 'controls' },
      this.matches && button('next', 'Next match', false, () => this.nextMatch()),
      button('out', 'Zoom out', isWhole, () => this.zoom(zoomed.parent ?? root)),
      button('reset', 'Reset', isWhole, () => this.zoom(root)),
      button('callers', 'Callers', false, () => this.openCallers()));
  }

  /** @param {number} pixels */
  resize(pixels) {
    this.pixels = pixels;
    this.rows = layOutFlame(this.zoomed, pixels);
    this.sheet.style.height = `${this.rows.length * FLAME_ROW}px`;
    this.drawnRows = [0, 0];
  }

  /** Call it once the graph is in the document, and again when its width changes. */
  mount() {
    if (this.pixels !== this.window.clientWidth) this.resize(this.window.clientWidth);
    this.window.scrollTop = this.position.scrollTop;
    this.placeCursor(this.cursor);
    this.drawRows();
  }

  drawRows() {
    const MARGIN = 12, { scrollTop, clientHeight } = this.window;
    if (this.window.isConnected) this.position.scrollTop = scrollTop;
    const top = Math.floor(scrollTop / FLAME_ROW), bottom = Math.ceil((scrollTop + clientHeight) / FLAME_ROW);
    if (top >= this.drawnRows[0] && bottom <= this.drawnRows[1]) return;
    this.drawnRows = [Math.max(0, top - MARGIN), bottom + MARGIN];
    const made = document.createDocumentFragment();
    for (const row of this.rows.slice(...this.drawnRows)) for (const box of row) made.append(this.drawBox(box));
    this.sheet.replaceChildren(made, this.marker);
  }

  /** @param {FlameBox} box */
  drawBox(box) {
    const { frame, left, width, narrow } = box, { matches } = this;
    const isFound = Boolean(frame.func && matches?.ofFunction[frame.func.id]);
    const label = narrow.length ? `${count(narrow.length)} more` : frame.name;
    const made = element('div', {
      class: `frame ${narrow.length ? 'narrow' : isFound ? 'found' : frameClass(frame)}${frame.depth < this.zoomed.depth ? ' outer' : ''}`,
    }, width * this.pixels >= NARROWEST_LABEL && label);
    made.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${frame.depth * FLAME_ROW}px`;
    if (matches && narrow.length) {
      const found = narrow.reduce((sum, one) => sum + one.matched(matches), 0);
      made.style.setProperty('--found-share', `${100 * found / (width * this.zoomed.total.size)}%`);
    }
    this.boxes.set(made, box);
    return made;
  }

  /** @param {Frame} frame */
  describe(frame) {
    setChildren(this.status, [
      element('code', { title: frame.func?.full }, frame.name),
      element('span', {}, [frameFigures(frame), whereText(frame.func, frame.site())].filter(Boolean).join(' \u00b7 ')),
    ]);
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const box = event.target && this.boxes.get(event.target);
    if (!box) {
      tooltip.hide();
    } else if (box.narrow.length) {
      const sum = new Amount();
      for (const { total } of box.narrow) [sum.before, sum.value] = [sum.before + total.before, sum.value + total.value];
      tooltip.show(event, [element('code', {}, `${counted(box.narrow.length, 'frame')} too narrow to draw`),
        element('b', {}, this.root.figures.describe(sum)), element('span', {}, 'Zoom in, or list them in the call tree.')]);
    } else {
      this.describe(box.frame);
      tooltip.show(event, frameDetails(box.frame));
    }
  }

  /** @param {FlameBox | null | undefined} box */
  click(box) {
    if (!box) return;
    const { frame } = box, isParentZoomed = frame.parent === this.zoomed;
    this.placeCursor(frame);
    this.zoom(box.narrow.length && !isParentZoomed ? frame.parent ?? frame : frame);
  }

  /** @param {Frame} frame */
  zoom(frame) {
    state.set({ [`${this.id}.zoom`]: frame.address() });
  }

  openCallers() {
    const func = this.cursor.func ?? this.cursor.children()[0]?.func;
    if (func) showCallers(func);
  }

  /**
   * A frame that is too narrow to draw is marked where it would be.
   * @param {Frame} frame
   */
  placeCursor(frame) {
    this.cursor = frame;
    this.position.cursor = frame.address();
    let left = 0;
    for (const { parent, rank } of frame.ancestry().slice(this.zoomed.depth + 1))
      left += parent?.children().slice(0, rank).reduce((sum, { total }) => sum + total.size, 0) ?? 0;
    const { size } = this.zoomed.total, { style } = this.marker;
    style.left = `min(${100 * share(left, size)}%, 100% - 4px)`;
    style.width = `${100 * Math.min(1, share(frame.total.size, size))}%`;
    style.top = `${frame.depth * FLAME_ROW}px`;
    this.describe(frame);
  }

  /** @param {Frame} frame */
  moveCursor(frame) {
    this.placeCursor(frame);
    this.marker.scrollIntoView({ block: 'nearest' });
    this.drawRows();
  }

  /** Moves to the next smaller match that is drawn, or to a block of narrow frames that holds one. */
  nextMatch() {
    const { matches } = this;
    if (!matches) return;
    const found = this.rows.slice(this.zoomed.depth).flat().sort((a, b) => b.width - a.width).flatMap(({ frame, narrow }) =>
      (narrow.length ? narrow.find(one => one.matched(matches)) : frame.func && matches.ofFunction[frame.func.id] && frame) || []);
    if (found.length) this.moveCursor(found[(found.indexOf(this.cursor) + 1) % found.length]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, zoomed } = this;
    const siblings = cursor.depth > zoomed.depth ? cursor.parent?.children() : null;
    const onZoomedPath = zoomed.ancestry()[cursor.depth + 1];
    /** @param {Frame | null | undefined} frame */
    const move = frame => frame && this.moveCursor(frame);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: () => move(cursor.parent),
      ArrowDown: () => move(onZoomedPath ?? cursor.children()[0]),
      ArrowLeft: () => move(siblings?.[cursor.rank - 1]),
      ArrowRight: () => move(siblings?.[cursor.rank + 1]),
      Enter: () => this.zoom(cursor),
      Escape: () => this.zoom(zoomed.parent ?? zoomed),
      Home: () => this.zoom(this.root),
      c: () => this.openCallers(),
      n: () => this.nextMatch(),
    };
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
