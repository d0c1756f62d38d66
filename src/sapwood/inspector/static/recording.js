// What the page has heard of the agent that it follows, and the state of its tree at any point of that.

const MOST_EVENTS = 5000;
const MOST_SNAPSHOTS = 1500;
const MOST_DRAWINGS = 100;

const isAttached = (key) => typeof key === "string";

export class Recording {
  events = []; // [time, key, kind], and for a node of an attached tree, what to call it
  snapshots = []; // the agent's fields and waits, at the updates at which they had changed
  drawings = []; // { time, drawing }, at the updates at which other trees were attached
  #before = new Map(); // each node's last event among those that were dropped

  constructor(nodes = [], start = 0) {
    this.nodes = new Map(nodes.filter(({ key }) => !isAttached(key)).map((node) => [node.key, node]));
    this.start = this.end = start;
  }

  add({ events, gap, active, waits, fields }, drawing, now) {
    if (drawing !== this.drawings.at(-1)?.drawing)
      this.drawings = [...this.drawings.slice(1 - MOST_DRAWINGS), { time: now, drawing }];
    if (gap) {
      this.events = [];
      this.#before = new Map();
      this.start = events[0]?.[0] ?? now;
    }
    const all = this.events.concat(events);
    const dropped = all.splice(0, Math.max(0, all.length - MOST_EVENTS));
    if (dropped.length) {
      // There may be a new attached tree for each job, so those that have ended are let go.
      const kept = [...this.#fold(dropped)].filter(([key, { kind }]) => kind === "start" || !isAttached(key));
      this.#before = new Map(kept);
      this.start = dropped.at(-1)[0];
    }
    this.events = all;
    this.start = Math.min(this.start, all[0]?.[0] ?? now);
    this.end = now;
    const key = JSON.stringify([active, waits, fields]);
    if (key !== this.snapshots.at(-1)?.key) {
      this.snapshots = [
        ...this.snapshots.slice(1 - MOST_SNAPSHOTS),
        { key, time: now, active, waits, fields },
      ];
    }
  }

  // `add` replaces its lists and never changes them, so a shallow copy stands still.
  frozen() {
    const copy = Object.assign(new Recording(), this);
    copy.#before = this.#before;
    return copy;
  }

  nodeOf([, key, , attached]) {
    return attached ?? this.nodes.get(key);
  }

  // The drawing that has the most of what ran after `count` events. Among equals, the one of that time.
  drawingAt(time, count) {
    const last = this.#fold(this.events.slice(0, count));
    const latest = this.events[count - 1]?.[1];
    const runs = ({ key }) => key === latest || last.get(key)?.kind === "start";
    const scores = this.drawings.map(({ drawing }) => drawing.nodes.filter(runs).length);
    const most = Math.max(...scores);
    const best = this.drawings.filter((_, index) => scores[index] === most);
    return (best.findLast((each) => each.time <= time) ?? best[0]).drawing;
  }

  countUpTo(time) {
    return this.events.findLastIndex((event) => event[0] <= time) + 1;
  }

  // Snapshots are taken a few times a second, so look for one from between the same two events as the cursor.
  snapshotAt(time, count) {
    const from = this.events[count - 1]?.[0] ?? -Infinity;
    const to = this.events[count]?.[0] ?? Infinity;
    const index = this.snapshots.findLastIndex((snapshot) => snapshot.time <= time);
    const match = [index, index + 1].find(
      (i) => this.snapshots[i]?.time >= from && this.snapshots[i].time < to,
    );
    return { index: match ?? index, matches: match !== undefined };
  }

  // Each node's state after `count` events. `active`, where it is known, overrules the events on what runs.
  states(nodes, count, active) {
    const last = this.#fold(this.events.slice(0, count));
    const states = [];
    const restarted = []; // when this node, or one above it, last started
    nodes.forEach(({ parent, key }, node) => {
      const { kind, order, started = -1 } = last.get(key) ?? {};
      restarted[node] = Math.max(started, restarted[parent] ?? -1);
      if (kind && order >= restarted[node])
        states[node] = kind !== "start" ? kind : active ? undefined : "running";
    });
    const running = nodes.flatMap(({ key }, node) =>
      (active ? active.includes(key) : states[node] === "running") ? [node] : [],
    );
    // A node that began before tracing did has no event, but it runs if one beneath it does.
    for (let node of running) for (; node !== null; node = nodes[node].parent) states[node] = "running";
    return states;
  }

  // Every visit to a node without children: [node, from, to, state].
  visits() {
    const visits = [];
    const open = new Map();
    for (const [key, { kind, event }] of this.#before)
      if (kind === "start") open.set(key, [this.nodeOf(event), this.start]);
    for (const event of this.events) {
      const [time, key, kind] = event;
      if (kind === "start") {
        open.set(key, [this.nodeOf(event), time]);
      } else {
        visits.push([this.nodeOf(event), open.get(key)?.[1] ?? this.start, time, kind]);
        open.delete(key);
      }
    }
    for (const [node, from] of open.values()) visits.push([node, from, this.end, "running"]);
    return visits.filter(([node]) => node?.childless);
  }

  #fold(events) {
    const last = new Map(this.#before);
    let order = Math.max(0, ...[...last.values()].map((each) => each.order));
    for (const event of events) {
      const [, node, kind] = event;
      order += 1;
      last.set(node, { kind, order, event, started: kind === "start" ? order : last.get(node)?.started });
    }
    return last;
  }
}
