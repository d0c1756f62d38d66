// What is shown while nobody is followed: the menu of trees, the crowd's shares, and who has crashed.

import { button, byId, fill, headcount, html, setChildren, setText, whole } from "./dom.js";

// The options are changed in place and keep their order, as the menu may be open.
export function showTreeMenu({ trees, population }, id, title) {
  const menu = byId("trees");
  const listed = new Map([[id, { title, count: population }], ...trees.map((tree) => [tree.id, tree])]);
  const options = new Map([...menu.options].map((option) => [+option.value, option]));
  for (const each of listed.keys()) if (!options.has(each)) options.set(each, new Option("", each));
  for (const each of options.keys()) if (!listed.has(each)) options.delete(each);
  for (const [each, { title, count }] of listed) {
    const hasTwin = [...listed.values()].filter((other) => other.title === title).length > 1;
    setText(
      options.get(each),
      `${title}${hasTwin ? ` (tree ${each + 1})` : ""} · ${whole(count)}`,
    );
  }
  setChildren(menu, [...options.values()]);
  if (+menu.value !== id) menu.value = id;
}

export function showCrashes(crashes, total, follow) {
  byId("crash-panel").hidden = !total;
  setText(
    byId("crashes-listed"),
    crashes.length < total ? `the last ${crashes.length} of ${whole(total)}` : "",
  );
  fill(byId("crashes"), crashes, () =>
    crashes.map(({ number, name, error }) =>
      button("crash", () => follow(number), html("b", "", name), html("span", "", error)),
    ),
  );
}

export function showShares({ ends, exact }, nodes) {
  const shown = Object.entries(ends); // in the tree's order, so that close counts do not swap places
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
