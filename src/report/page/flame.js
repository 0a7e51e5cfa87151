// A flame graph with its roots at the top. Only frames that are wide enough to see are drawn.

function buildFrames(part, metric) {
  const width = part.metrics.length + 2;
  const root = { name: 'all', module: '', total: part.whole[metric], callees: [] };
  const frames = [];
  for (let at = 0; at < part.nodes.length; at += width) {
    const [name, module] = part.functions[part.nodes[at + 1]];
    const caller = frames[part.nodes[at]] ?? root;
    const frame = { name, module, total: part.nodes[at + 2 + metric], caller, callees: [] };
    frames.push(frame);
    if (frame.total) caller.callees.push(frame);
  }
  for (const frame of [root, ...frames]) frame.callees.sort((a, b) => b.total - a.total);
  return root;
}

function frameHue({ name, module }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  return { '[jit]': 95, '[kernel]': 275 }[module] ?? 8 + (hash % 40);
}

// What the matching frames cover, with a match under a match counted once.
function matchedTotal(root, matches) {
  let total = 0;
  for (const pending = [...root.callees]; pending.length;) {
    const frame = pending.pop();
    if (matches(frame.name)) total += frame.total;
    else for (const callee of frame.callees) pending.push(callee);
  }
  return total;
}

function flameGraph(part, metric) {
  const ROW_HEIGHT = 20, NARROWEST = 1 / 600;
  const format = formatter(part.metrics[metric].unit);
  const root = buildFrames(part, metric);
  const graph = element('div', { className: 'flame' });
  const status = element('div', { className: 'status', role: 'status' });
  let focus = root, matches = null;

  const describe = total => `${percent(share(total, root.total))}, ${format(total)}`;
  function rest() {
    status.textContent = matches ? `Matches: ${describe(matchedTotal(root, matches))}`
      : 'Click a frame to zoom in, and one above it to zoom out.';
  }
  function box(frame, left, width, depth) {
    const made = element('div', { title: frame.name }, width > 0.015 ? frame.name : '');
    made.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${depth * ROW_HEIGHT}px;--hue:${frameHue(frame)}`;
    made.classList.toggle('found', frame !== root && Boolean(matches?.(frame.name)));
    made.onclick = () => { focus = frame; draw(); };
    made.onmouseenter = () => { status.textContent = `${describe(frame.total)}  ${frame.name}  ${frame.module}`; };
    return made;
  }
  function draw() {
    const boxes = document.createDocumentFragment(), outer = [];
    for (let frame = focus.caller; frame; frame = frame.caller) outer.push(frame);
    outer.reverse().forEach((frame, depth) => boxes.appendChild(box(frame, 0, 1, depth)).classList.add('outer'));
    let deepest = 0;
    for (const pending = [[focus, 0, outer.length]]; pending.length;) {
      let [frame, left, depth] = pending.pop();
      boxes.append(box(frame, left, focus.total ? frame.total / focus.total : 1, depth));
      deepest = Math.max(deepest, depth);
      for (const callee of frame.callees) {
        if (callee.total / focus.total < NARROWEST) break;
        pending.push([callee, left, depth + 1]);
        left += callee.total / focus.total;
      }
    }
    graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    graph.replaceChildren(boxes);
    rest();
  }
  graph.onmouseleave = rest;
  draw();
  return {
    filter(test) { matches = test; draw(); },
    view: element('div', {}, element('div', { className: 'flame-window' }, graph), status),
  };
}
