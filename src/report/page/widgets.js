// The controls that the parts of a page share. Text enters the document only as text nodes, so no
// name from a profile is ever read as markup.

/**
 * @template {Element} T
 * @param {T} made
 * @param {Attributes} attributes A function is a listener: { click() {} }. False and undefined are left out.
 * @param {Child[]} children
 */
function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') made.addEventListener(name, value);
    else if (value !== false && value !== undefined) made.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children) if (child) made.append(child);
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} attributes @param {Child[]} children
 */
function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
function setChildren(parent, children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

/**
 * Runs `draw`, which replaces elements, and gives the focus to the new element with the same id.
 * @param {() => void} draw
 */
function keepingFocus(draw) {
  const id = document.activeElement?.id, top = scrollY;
  draw();
  if (scrollY !== top) scrollTo(scrollX, top);
  if (id && document.activeElement?.id !== id) document.getElementById(id)?.focus({ preventScroll: true });
}

/** @param {Child[]} children */
const note = (...children) => element('p', { class: 'note' }, ...children);

/** @param {string} text */
const notice = text => element('p', { class: 'notice' }, text);

/**
 * A card with `choose` is a button.
 * @param {Card[]} list
 */
function cards(list) {
  return element('div', { class: 'cards' }, ...list.map(({ title, figure, remark, tone, choose, chosen }, i) =>
    element(choose ? 'button' : 'div',
      { class: 'card', id: `card-${i}`, click: choose, 'aria-pressed': choose && String(Boolean(chosen)) },
      element('span', {}, title), element('b', { class: tone }, figure), remark && element('span', {}, remark))));
}

/**
 * Buttons of which one is chosen. The first is the default, and is not written in the address.
 * @param {string} key @param {string} label @param {[string, string][]} choices Each is a value and a title.
 */
function tabs(key, label, choices) {
  const chosen = choices.find(([value]) => value === state.get(key)) ?? choices[0];
  return element('nav', { class: 'tabs', 'aria-label': label }, ...choices.map(([value, title], i) =>
    element('button', {
      id: `${key}-${i}`, 'aria-current': value === chosen[0] && 'page',
      click: () => state.set({ [key]: i ? value : '' }),
    }, title)));
}

/** @param {string} key @param {boolean} usual */
const isChecked = (key, usual = false) => (state.get(key) ? state.get(key) === '1' : usual);

/** @param {string} key @param {string} title */
function checkBox(key, title, usual = false) {
  const checked = isChecked(key, usual);
  return element('label', {},
    element('input', { type: 'checkbox', id: key, checked, change: () => state.set({ [key]: checked === usual ? Number(!usual) : '' }) }),
    title);
}

/** The test that the search box asks for: part of a name in any case, or a /regular expression/. */
function searchTest() {
  const text = state.get('search').trim();
  if (!text) return null;
  const pattern = /^\/(.+)\/$/.exec(text)?.[1], wanted = text.toLowerCase();
  try {
    const expression = pattern && new RegExp(pattern, 'i');
    if (expression) return (/** @type {string} */ name) => expression.test(name);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error; // A malformed pattern is searched for as text.
  }
  return (/** @type {string} */ name) => name.toLowerCase().includes(wanted);
}

/** It must stay in the document while the reader types, so a part makes it once. */
function searchBox() {
  /** @type {HTMLInputElement} */
  const box = element('input', {
    type: 'search', id: 'search', placeholder: 'Search functions', 'aria-label': 'Search functions',
    'aria-keyshortcuts': '/', title: 'Part of a name, or a /regular expression/', autocomplete: 'off', spellcheck: 'false',
    input: () => state.set({ search: box.value }, { replace: Boolean(state.get('search') && box.value) }),
  });
  const result = element('span', { id: 'matches', role: 'status' });
  return {
    view: element('div', { class: 'search' }, box, result),
    /** @param {string} found */
    update(found) {
      if (box.value !== state.get('search')) box.value = state.get('search');
      result.textContent = found;
    },
  };
}

const tooltip = {
  box: element('div', { class: 'tooltip', role: 'tooltip', hidden: true }),
  /** @param {MouseEvent} event @param {Child[]} content */
  show({ clientX, clientY }, content) {
    const GAP = 14, { box } = this, { clientWidth, clientHeight } = document.documentElement;
    setChildren(box, content);
    box.hidden = false;
    box.style.left = '0';
    box.style.left = `${Math.max(0, Math.min(clientX + GAP, clientWidth - box.offsetWidth - 4))}px`;
    const fitsBelow = clientY + GAP + box.offsetHeight < clientHeight;
    box.style.top = `${fitsBelow ? clientY + GAP : Math.max(0, clientY - GAP - box.offsetHeight)}px`;
  },
  hide() {
    this.box.hidden = true;
  },
};

/** @param {[string, string][]} entries Each is a class for the swatch and what it means. */
function legend(entries) {
  return element('ul', { class: 'legend' }, ...entries.map(([kind, meaning]) =>
    element('li', {}, element('i', { class: `swatch ${kind}` }), meaning)));
}

/** How many labels fit along the width of the page. */
const tickRoom = () => Math.max(4, Math.min(12, Math.floor(innerWidth / 110)));

/**
 * Labels along an axis. Each is a place from 0 to 1, and a text.
 * @param {string} kind
 * @param {[number, string][]} ticks
 */
function axis(kind, ticks) {
  return element('div', { class: `axis ${kind}` }, ...ticks.map(([place, text]) =>
    element('span', { style: `--at:${100 * place}%` }, text)));
}
