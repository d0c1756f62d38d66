// What the page has heard of the agent that it follows, and the state of its tree at any point of that.

const MOST_EVENTS = 5000;
const MOST_SNAPSHOTS = 1500;

export class Recording {
  events = []; // [time, node, kind]
  snapshots = []; // the agent's fields and waits, at the updates at which they had changed
  #before = new Map(); // each node's last event among those that were dropped

  constructor(nodes, start) {
    this.nodes = nodes;
    this.start = this.end = start;
  }

  add({ events, gap, active, waits, fields }, now) {
    if (gap) {
      this.events = [];
      this.#before = new Map();
      this.start = events[0]?.[0] ?? now;
    }
    const all = this.events.concat(events);
    const dropped = all.splice(0, Math.max(0, all.length - MOST_EVENTS));
    if (dropped.length) {
      this.#before = this.#fold(dropped);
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
  states(count, active) {
    const last = this.#fold(this.events.slice(0, count));
    const states = [];
    const restarted = []; // when this node, or one above it, last started
    this.nodes.forEach(({ parent }, node) => {
      const { kind, order, started = -1 } = last.get(node) ?? {};
      restarted[node] = Math.max(started, restarted[parent] ?? -1);
      if (kind && order >= restarted[node])
        states[node] = kind !== "start" ? kind : active ? undefined : "running";
    });
    const running = active ?? states.flatMap((state, node) => (state === "running" ? [node] : []));
    // A node that began before tracing did has no event, but it runs if one beneath it does.
    for (let node of running) for (; node !== null; node = this.nodes[node].parent) states[node] = "running";
    return states;
  }

  // Every visit to a leaf: [node, from, to, state].
  visits() {
    const visits = [];
    const open = new Map(
      [...this.#before].filter(([, last]) => last.kind === "start").map(([node]) => [node, this.start]),
    );
    for (const [time, node, kind] of this.events) {
      if (kind === "start") {
        open.set(node, time);
      } else {
        visits.push([node, open.get(node) ?? this.start, time, kind]);
        open.delete(node);
      }
    }
    for (const [node, from] of open) visits.push([node, from, this.end, "running"]);
    return visits.filter(([node]) => this.nodes[node].leaf);
  }

  #fold(events) {
    const last = new Map(this.#before);
    let order = Math.max(0, ...[...last.values()].map((each) => each.order));
    for (const [, node, kind] of events) {
      order += 1;
      last.set(node, { kind, order, started: kind === "start" ? order : last.get(node)?.started });
    }
    return last;
  }
}
