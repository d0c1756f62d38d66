// The panel on the right: the crowd's shares, or the followed agent.

import { byId, fill, headcount, html, seconds, setText } from "./dom.js";

const MOST_SHARES = 14;

export function showShares({ ends, exact }, nodes) {
  // The biggest, but in the tree's order, so that close counts do not swap places all the time.
  const shown = Object.entries(ends)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_SHARES)
    .sort((a, b) => a[0] - b[0]);
  const most = Math.max(...shown.map(([, count]) => count));
  const shares = shown.map(([node, count]) => [
    contextOf(node, nodes),
    nodes[node].label,
    headcount(count, exact),
    count / most,
  ]);
  fill(byId("shares"), shares, () =>
    shares.map(([context, label, count, share]) => {
      const bar = html("i");
      bar.style.width = `${Math.max(1, 100 * share)}%`;
      return html(
        "div",
        "share",
        html("span", "", label, html("span", "hint", context)),
        html("span", "", count),
        bar,
      );
    }),
  );
}

// "Wait(5)" says little until one knows where.
function contextOf(node, nodes) {
  let above = nodes[node].parent;
  while (above !== null && !nodes[above].named) above = nodes[above].parent;
  return above === null ? "" : ` in ${nodes[above].label}`;
}

export function showAgent(agent, { recording, past }, onSeek) {
  setText(byId("name"), agent.name);
  setText(byId("state"), past ? `at ${seconds(past.time)}` : agent.state);
  byId("state").className = past ? "" : agent.state;

  const { snapshots } = past?.recording ?? recording;
  const { index, matches } = past?.recording.snapshotAt(past.time, past.count) ?? {
    index: snapshots.length - 1,
    matches: true,
  };
  const snapshot = snapshots[index];
  const waits = !past && agent.error ? [["crashed", agent.error]] : matches ? snapshot.waits : [];
  fill(byId("waits"), waits, () =>
    waits.map(([label, wait]) => html("div", "hint", html("b", "", label), wait)),
  );

  setText(byId("seen-at"), past && snapshot ? `as seen at ${seconds(snapshot.time)}` : "");
  showFields(snapshot?.fields ?? [], new Map(snapshots[index - 1]?.fields));

  fill(byId("interrupts"), agent.interrupts, (interrupts) => {
    if (!interrupts.length) return [html("p", "hint", "None since you began to follow it.")];
    return interrupts.map(({ time, steps }) => {
      const lines = steps.flatMap(([word, text]) => [html("dt", "", word), html("dd", "", text)]);
      const card = html("button", "why", html("dl", "", ...lines));
      card.title = "Go back to this moment";
      card.onclick = () => onSeek(time);
      return card;
    });
  });
}

function showFields(fields, before) {
  const list = byId("fields");
  const names = fields.map(([name]) => name);
  fill(list, names, () => names.flatMap((name) => [html("dt", "", name), html("dd")]));
  fields.forEach(([name, value], index) => {
    const cell = list.children[2 * index + 1];
    setText(cell, value);
    cell.classList.toggle("changed", before.has(name) && before.get(name) !== value);
  });
}
