// The call tree as rows that open and close. It lists every frame, however small.

const CHILDREN_AT_ONCE = 100;

class CallTree {
  /** @param {Frame} root @param {Matches | null} matches With a search, only the paths to matches are listed. */
  constructor(root, matches) {
    this.root = root;
    this.matches = matches;
    /**
     * How many children of each open frame are listed.
     * @type {Map<Frame, number>}
     */
    this.open = new Map([[root, CHILDREN_AT_ONCE]]);
    /**
     * A row with `hidden` offers more children of its frame.
     * @type {{ frame: Frame, hidden: number, view: Element }[]}
     */
    this.rows = [];
    this.body = element('tbody');
    this.key = root.inverted ? 'inverted.row' : 'tree.row';

    const { isDifference } = root.figures;
    const titles = isDifference ? ['Change', 'A', 'B'] : root.inverted ? ['Total'] : ['Total', 'Self'];
    this.table = element('table', {
      id: 'tree', class: 'tree', role: 'treegrid', tabindex: 0, 'aria-label': 'Call tree', style: `--columns:${titles.length}`,
      keydown: event => this.press(/** @type {KeyboardEvent} */ (event)),
    }, element('thead', {}, element('tr', {},
      ...titles.map(title => element('th', { class: 'number', scope: 'col' }, title)),
      element('th', { class: 'name', scope: 'col' }, root.inverted ? 'Function, and its callers below it' : 'Function'))), this.body);
    this.view = element('div', { class: 'table' },
      note('The arrow keys move, open and close. * opens the largest path, and C shows callers.'), this.table);

    const remembered = root.find(state.get(this.key));
    for (const frame of remembered.ancestry())
      if (frame.parent) this.open.set(frame.parent, Math.max(CHILDREN_AT_ONCE, this.listed(frame.parent).indexOf(frame) + 1));
    if (remembered === root || matches) this.openLargestPath(root);
    this.draw();
    this.cursor = Math.max(0, this.rows.findIndex(({ frame }) => frame === remembered));
    this.markCursor();
  }

  /** @param {Frame} frame */
  listed(frame) {
    const { matches } = this;
    const isFiltered = matches && !frame.ancestry().some(({ func }) => func && matches.ofFunction[func.id]);
    return frame.children().map(child => ({ child, size: isFiltered ? child.matched(matches) : child.total.size }))
      .filter(({ size }) => size)
      .sort((a, b) => (frame.figures.isDifference ? Math.abs(b.child.total.change) - Math.abs(a.child.total.change) : b.size - a.size))
      .map(({ child }) => child);
  }

  /**
   * It stops at a match.
   * @param {Frame} start
   */
  openLargestPath(start) {
    for (let frame = start, depth = 0; frame && depth < 64; frame = this.listed(frame)[0], depth++) {
      if (frame !== start && frame.func && this.matches?.ofFunction[frame.func.id]) break;
      if (!this.open.has(frame)) this.open.set(frame, CHILDREN_AT_ONCE);
    }
  }

  draw() {
    this.rows = [];
    for (const pending = [{ frame: this.root, hidden: 0 }]; pending.length;) {
      const [{ frame, hidden }] = pending.splice(-1);
      if (frame !== this.root || hidden) this.rows.push({ frame, hidden, view: this.drawRow(frame, hidden, this.rows.length) });
      const limit = hidden ? 0 : this.open.get(frame) ?? 0, children = limit ? this.listed(frame) : [];
      if (children.length > limit) pending.push({ frame, hidden: children.length - limit });
      for (const child of children.slice(0, limit).reverse()) pending.push({ frame: child, hidden: 0 });
    }
    setChildren(this.body, this.rows.map(({ view }) => view));
  }

  /** @param {Frame} frame @param {number} hidden @param {number} index */
  drawRow(frame, hidden, index) {
    const { figures, total, func } = frame, level = frame.depth + Number(hidden > 0);
    const cells = figures.isDifference ? [changeCell(figures, total), [figures.format(total.before)], [figures.format(total.value)]]
      : (frame.inverted ? [total] : [total, frame.self()]).map(amount => amountCell(figures, amount));
    const isFound = func && this.matches?.ofFunction[func.id];
    return element('tr', {
      id: `tree-${index}`, 'aria-level': level,
      'aria-expanded': !hidden && frame.children().length > 0 && String(this.open.has(frame)),
      click: () => { this.cursor = index; this.toggle(); },
    },
    ...cells.map(content => element('td', { class: 'number' }, ...(hidden ? [] : content))),
    element('td', { class: 'name', style: `--level:${level - 1}` }, ...(hidden ? [element('u', {}, `${count(hidden)} more`)] : [
      element(isFound ? 'mark' : 'code', { title: func?.full }, frame.name), element('small', {}, whereText(func, frame.site()))])));
  }

  markCursor() {
    const row = this.rows[this.cursor];
    this.body.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
    row?.view.setAttribute('aria-selected', 'true');
    if (row) this.table.setAttribute('aria-activedescendant', row.view.id);
  }

  /** @param {number} index */
  moveCursor(index) {
    this.cursor = Math.max(0, Math.min(index, this.rows.length - 1));
    this.markCursor();
    const { frame, view } = this.rows[this.cursor];
    view.scrollIntoView({ block: 'nearest' });
    state.set({ [this.key]: frame.address() }, { replace: true, redraw: false });
  }

  toggle() {
    const { frame, hidden } = this.rows[this.cursor], limit = this.open.get(frame) ?? 0;
    if (hidden || !limit) this.open.set(frame, limit + CHILDREN_AT_ONCE);
    else this.open.delete(frame);
    this.draw();
    this.moveCursor(this.cursor);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (this.rows.length === 0) return;
    const { cursor } = this, { frame, view } = this.rows[cursor], expanded = view.getAttribute('aria-expanded');
    const parent = this.rows.findIndex(row => row.frame === frame.parent);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: () => this.moveCursor(cursor - 1),
      ArrowDown: () => this.moveCursor(cursor + 1),
      ArrowLeft: () => (expanded === 'true' ? this.toggle() : this.moveCursor(parent < 0 ? cursor : parent)),
      ArrowRight: () => (expanded === 'false' ? this.toggle() : this.moveCursor(cursor + 1)),
      Home: () => this.moveCursor(0),
      End: () => this.moveCursor(Infinity),
      Enter: () => this.toggle(),
      '*': () => { this.openLargestPath(frame); this.draw(); this.moveCursor(cursor); },
      c: () => frame.func && showCallers(frame.func),
    };
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
