// Starts the page, and shows the part that the state names.

/** @param {Part[]} parts @returns {(part: Part) => PartView} */
function viewMaker(parts) {
  const profileParts = /** @type {ProfilePart[]} */ (parts.filter(({ type }) => type === 'profile'));
  /** @type {Map<Part, Profile>} */ const profiles = new Map();
  /** @param {ProfilePart} part */
  function profileOf(part) {
    const profile = profiles.get(part) ?? readProfile(part);
    profiles.set(part, profile);
    return profile;
  }
  return part => {
    switch (part.type) {
    case 'profile': return new ProfileView(profileOf(part), [part]);
    case 'difference': return new ProfileView(pairProfiles(profileOf(profileParts[0]), profileOf(profileParts[1])), profileParts);
    case 'bundle': return bundleView(part);
    default: return tuningView(part);
    }
  };
}

function start() {
  /** @type {Part[]} */ const parts = JSON.parse(document.getElementById('parts')?.textContent ?? '');
  /** @type {PartView[]} */ const views = [];
  /** @type {PartView | undefined} */ let shown;
  const makeView = viewMaker(parts), systemIsDark = matchMedia('(prefers-color-scheme: dark)');
  const header = element('header'), main = element('main');
  const difference = parts.findIndex(({ type }) => type === 'difference');
  const partTitles = parts.map(({ title }, i) => (difference >= 0 && i > difference ? `${'AB'[i - difference - 1]}: ${title}` : title));

  function drawHeader() {
    const usual = systemIsDark.matches ? 'dark' : 'light', theme = state.get('theme') || usual, other = theme === 'dark' ? 'light' : 'dark';
    document.documentElement.dataset.theme = theme;
    setChildren(header, [element('b', {}, 'hone'),
      parts.length > 1 && tabs('part', 'Parts of the report', partTitles.map((title, i) => [String(i), title])),
      element('button', { id: 'theme', click: () => state.set({ theme: other === usual ? '' : other }, { replace: true }) }, `Use the ${other} theme`)]);
  }
  state.onChange = () => keepingFocus(() => {
    const wanted = Number(state.get('part')), index = parts[wanted] ? wanted : 0;
    tooltip.hide();
    drawHeader();
    shown = views[index] ?? makeView(parts[index]);
    views[index] = shown;
    if (!shown.view.isConnected) main.replaceChildren(shown.view);
    document.title = `${parts[index].title} \u2013 hone`;
    shown.update();
  });

  systemIsDark.addEventListener('change', state.onChange);
  addEventListener('resize', () => shown?.layOut?.());
  addEventListener('keydown', event => {
    if (event.key === 'Escape') tooltip.hide();
    if (event.key !== '/' || event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    document.getElementById('search')?.focus();
  });
  document.body.append(header, main, tooltip.box);
  state.onChange();
}

start();
