// Asks for one update after another, and hands each part to its view.

import { byId, fill, headcount, setText, whole } from "./dom.js";
import { showAgent, showShares } from "./panels.js";
import { Recording } from "./recording.js";
import { Roster } from "./roster.js";
import { ask, showTrouble } from "./server.js";
import { Timeline } from "./timeline.js";
import { TreeView } from "./tree.js";
import { WorldBar } from "./world.js";

const UPDATE_MS = 200;
const RETRY_MS = 2000;

let wanted = { agent: null, tree: null };
let latest = null;
let drawing = null; // of the present; the view may show an earlier one
let hurried = false;
let endPause = () => {};

const worldBar = new WorldBar(refresh);
const treeView = new TreeView(chooseNode);
const timeline = new Timeline(render);
const roster = new Roster(
  (agent) => want({ agent }),
  () => chooseNode(null),
);
byId("crowd").onclick = () => want({ agent: null });
byId("trees").onchange = (event) => want({ agent: null, tree: +event.target.value });

function want(change) {
  wanted = { ...wanted, ...change };
  refresh();
}

function refresh() {
  hurried = true;
  endPause();
}

function chooseNode(node) {
  treeView.chosen = node?.place ?? null;
  roster.narrow(node && { tree: treeView.drawing.id, node: node.place, label: node.label });
  render();
}

async function update() {
  const asked = wanted;
  const rows = roster.numbers;
  const answer = await ask("update", {
    ...asked,
    rows,
    edition: drawing?.edition,
    watch: latest?.agent?.watch,
    since: latest?.agent?.seen,
  });
  const newTree = answer.tree !== null && answer.tree !== drawing?.id;
  const redrawn = newTree || (answer.tree !== null && answer.edition !== drawing.edition);
  const next = redrawn ? (answer.drawing ?? (await ask("tree", { tree: answer.tree }))) : drawing;
  if (asked !== wanted) return;

  drawing = next;
  const { agent, world } = answer;
  const before = latest;
  wanted = { agent: agent?.number ?? null, tree: answer.tree };
  latest = answer;
  if (agent) {
    const fresh = newTree || agent.watch !== before?.agent?.watch;
    if (fresh) timeline.load(new Recording(drawing.nodes, world.now));
    // The timeline of an agent that is done stands still, or its last moments would slide out of view.
    if (fresh || !before.agent.done) timeline.recording.add(agent, drawing, world.now);
  }
  if (newTree) {
    treeView.draw(drawing);
    if (treeView.chosen !== null) chooseNode(null);
  }
  worldBar.show(world);
  roster.show(rows, answer.rows, wanted.agent);
  render();
  if (agent && agent.watch !== before?.agent?.watch) treeView.reveal(agent.active.at(-1) ?? 0);
  else if (agent && redrawn && !timeline.past) treeView.reveal(agent.active.at(-1), "nearest");
}

function render() {
  const { agent, crowd, tree } = latest;
  for (const id of ["crowd", "legend", "agent-panel", "timeline"]) byId(id).hidden = !agent;
  byId("crowd-panel").hidden = !!agent;
  byId("trees").hidden = !!agent || tree === null;
  if (tree === null) return setText(byId("basis"), "No agents yet.");

  const { past, recording } = timeline;
  const shown = agent && past ? past.recording.drawingAt(past.time, past.count) : drawing;
  if (shown !== treeView.drawing) treeView.draw(shown);
  const { nodes, hidden } = shown;
  const basis = crowd.exact
    ? "Counts are exact."
    : `Counts are estimated from ${whole(crowd.sampled)} samples.`;
  setText(byId("basis"), basis + (hidden ? ` ${whole(hidden)} more nodes are not drawn.` : ""));
  if (!agent) {
    showTreeMenu(crowd, tree, nodes[0].title);
    showShares(crowd, nodes);
    return treeView.show(crowd, null);
  }
  if (past) {
    const untraced = past.count
      ? undefined
      : past.recording.snapshots[past.recording.snapshotAt(past.time, 0).index]?.active;
    treeView.show({ counts: {} }, past.recording.states(nodes, past.count, untraced));
    setText(byId("basis"), "Looking back. The world goes on unless you pause it.");
  } else {
    treeView.show(crowd, recording.states(nodes, recording.events.length, agent.active));
  }
  showAgent(agent, timeline, (time) => timeline.seek(time));
  timeline.show();
}

function showTreeMenu({ trees, exact }, tree, title) {
  const menu = byId("trees");
  if (menu === document.activeElement && +menu.value === tree) return; // it may be open
  const listed = trees.some(({ id }) => id === tree) ? trees : [...trees, { id: tree, title, count: 0 }];
  const options = listed.map((each) => [
    `${each.title} · ${headcount(each.count, exact)}`,
    each.id,
    false,
    each.id === tree,
  ]);
  fill(menu, options, () => options.map((option) => new Option(...option)));
}

for (;;) {
  hurried = false;
  const error = await update().catch((thrown) => thrown);
  showTrouble(error);
  if (hurried && !error) continue;
  await new Promise((resolve) => {
    endPause = resolve;
    setTimeout(resolve, error ? RETRY_MS : UPDATE_MS);
  });
}
