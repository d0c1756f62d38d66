// What the page has heard of the agent that it follows, and the state of its tree at any point of that.

const MOST_EVENTS = 5000;
const MOST_SNAPSHOTS = 1500;
const MOST_DRAWINGS = 100;

const isAttached = (key) => typeof key === "string";

export class Recording {
  events = []; // { number, time, kind, key }, perhaps with `error`, and `attached` to say what such a node is
  snapshots = []; // { time, seen, reading }, at the updates at which the reading had changed
  drawings = []; // { time, drawing }, at the updates at which other trees were attached
  lost = false; // whether events before `start` were dropped
  #before = new Map(); // each node's last event before `events`, as far as that is known

  constructor(nodes = [], start = 0) {
    this.nodes = new Map(nodes.filter(({ key }) => !isAttached(key)).map((node) => [node.key, node]));
    this.start = this.end = start;
  }

  add({ began, events, found, gap, reading, seen }, drawing, now) {
    if (drawing !== this.drawings.at(-1)?.drawing)
      this.drawings = [...this.drawings.slice(1 - MOST_DRAWINGS), { time: now, drawing }];
    if (gap !== null || found.length) {
      this.events = [];
      this.#before = new Map(
        found.map((node) => [node.key, { event: { ...node, kind: "start" }, order: 0 }]),
      );
      this.start = gap ?? began;
      this.lost = gap !== null;
    }
    const all = this.events.concat(events);
    const dropped = all.splice(0, Math.max(0, all.length - MOST_EVENTS));
    if (dropped.length) {
      // There may be a new attached tree for each job, so those that have ended are let go.
      const kept = [...this.#fold(dropped)].filter(
        ([key, { event }]) => event.kind === "start" || !isAttached(key),
      );
      this.#before = new Map(kept);
      this.start = dropped.at(-1).time;
      this.lost = true;
    }
    this.events = all;
    this.start = Math.min(this.start, all[0]?.time ?? now);
    this.end = now;
    const key = JSON.stringify([seen, reading]);
    if (key !== this.snapshots.at(-1)?.key)
      this.snapshots = [...this.snapshots.slice(1 - MOST_SNAPSHOTS), { key, time: now, seen, reading }];
  }

  // `add` replaces its lists and never changes them, so a shallow copy stands still.
  frozen() {
    const copy = Object.assign(new Recording(), this);
    copy.#before = this.#before;
    return copy;
  }

  nodeOf({ key, attached }) {
    return attached ?? this.nodes.get(key);
  }

  holds(number) {
    return number !== null && this.events[0]?.number <= number && number <= this.events.at(-1).number;
  }

  // The drawing that has the most of what ran after `count` events. Among equals, the one of that time.
  drawingAt(time, count) {
    const last = this.#fold(this.events.slice(0, count));
    const latest = this.events[count - 1]?.key;
    const runs = ({ key }) => key === latest || last.get(key)?.event.kind === "start";
    const scores = this.drawings.map(({ drawing }) => drawing.nodes.filter(runs).length);
    const most = Math.max(...scores);
    const best = this.drawings.filter((_, index) => scores[index] === most);
    return (best.findLast((each) => each.time <= time) ?? best[0]).drawing;
  }

  countUpTo(time) {
    return this.events.findLastIndex((event) => event.time <= time) + 1;
  }

  // Snapshots are taken a few times a second, so there may be none from between the cursor's two events.
  // An earlier one then tells of the fields, but not of the waits.
  snapshotAt(time, count) {
    const from = count ? this.events[count - 1].number : -1;
    const to = this.events[count]?.number ?? Infinity;
    const between = (snapshot) => snapshot.seen > from && snapshot.seen <= to && snapshot.time >= this.start;
    const earlier = this.snapshots.findLastIndex((snapshot) => snapshot.time <= time && snapshot.seen <= to);
    const match = [earlier, earlier + 1].find(
      (index) => this.snapshots[index] && between(this.snapshots[index]),
    );
    return { index: match ?? earlier, matches: match !== undefined };
  }

  // Each node's { state, error } after `count` events. A result is forgotten when a node above starts again.
  states(nodes, count) {
    const last = this.#fold(this.events.slice(0, count));
    const restarted = []; // when this node, or one above it, last started
    return nodes.map(({ parent, key }, node) => {
      const { event, order, started = -1 } = last.get(key) ?? {};
      restarted[node] = Math.max(started, restarted[parent] ?? -1);
      if (event?.kind === "start") return { state: "running" };
      return order >= restarted[node] ? { state: event.kind, error: event.error } : {};
    });
  }

  // Every visit to a node without children, and every wait of another node while none of its children ran,
  // as for a slot: [node, from, to, state, whether it began before `from`].
  visits() {
    const visits = [];
    const open = new Map(); // by key: { node, since, children }, with no `since` if it began before the record
    const close = ({ node, since, children }, to, state) => {
      const from = since ?? this.start;
      const waited = !children && (to > from || state === "running");
      if (node.childless || waited) visits.push([node, from, to, state, since === undefined]);
    };
    const begin = (event, time) => {
      const node = this.nodeOf(event);
      if (!node) return;
      open.set(event.key, { node, since: time, children: 0 });
      const parent = open.get(node.above);
      if (!parent || parent.node.childless) return;
      if (time !== undefined) close(parent, time, "waited");
      parent.children += 1;
    };
    const before = [...this.#before.values()].sort((a, b) => a.order - b.order); // so parents come first
    for (const { event } of before) if (event.kind === "start") begin(event);
    for (const event of this.events) {
      if (event.kind === "start") begin(event, event.time);
      else if (open.has(event.key)) {
        const visit = open.get(event.key);
        const parent = open.get(visit.node.above);
        close(visit, event.time, event.kind);
        open.delete(event.key);
        if (parent?.children) Object.assign(parent, { since: event.time, children: parent.children - 1 });
      }
    }
    for (const visit of open.values()) close(visit, this.end, "running");
    return visits;
  }

  #fold(events) {
    const last = new Map(this.#before);
    let order = Math.max(0, ...[...last.values()].map((each) => each.order));
    for (const event of events) {
      order += 1;
      last.set(event.key, {
        event,
        order,
        started: event.kind === "start" ? order : last.get(event.key)?.started,
      });
    }
    return last;
  }
}
