// The picture of the tree. The server has laid it out; this draws it once and then only restyles it.

import { byId, headcount, setText, svg } from "./dom.js";

const MARKS = { running: "▶", success: "✓", failure: "✗", interrupt: "↯", error: "!" };
const MARGIN = 18;
const SMALLEST_AT_FIRST = 0.8; // names are then 10 px high; below that, scrolling beats squinting
const DRAG_PIXELS = 4;
const LONGEST_VALUE = 24;

export class TreeView {
  drawing = null;
  chosen = null; // a node's place
  #parts = [];
  #size = [1, 1];
  #zoom = null; // null while it fits the viewport
  #smallestFit = SMALLEST_AT_FIRST;
  #dragged = false;
  #steered = false; // whether the user has moved the picture since it was last centred
  #onChoose;

  constructor(onChoose) {
    this.#onChoose = onChoose;
    const viewport = byId("viewport");
    byId("zoom-in").onclick = () => this.#rescale(this.#scale() * 1.25);
    byId("zoom-out").onclick = () => this.#rescale(this.#scale() / 1.25);
    byId("zoom-fit").onclick = () => {
      this.#smallestFit = 0;
      this.#rescale(null);
    };
    let press = null;
    viewport.onpointerdown = (event) => {
      press = event;
      this.#dragged = false;
      const onScrollbar = event.offsetX >= viewport.clientWidth || event.offsetY >= viewport.clientHeight;
      this.#steered ||= onScrollbar && event.target === viewport;
    };
    viewport.onpointermove = (event) => {
      if (!event.buttons || !press) return;
      this.#dragged ||=
        Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > DRAG_PIXELS;
      this.#steered ||= this.#dragged;
      viewport.scrollBy(-event.movementX, -event.movementY);
    };
    viewport.addEventListener("wheel", () => (this.#steered = true), { passive: true });
    new ResizeObserver(() => this.#rescale(this.#zoom)).observe(viewport, { box: "border-box" });
  }

  draw(drawing) {
    const sameTree = drawing.id === this.drawing?.id; // with other trees attached
    this.drawing = drawing;
    const { nodes, boxHeight } = drawing;
    this.#parts = nodes.map((node) => this.#build(node, boxHeight));
    const [width, height] = [drawing.width + 2 * MARGIN, drawing.height + 2 * MARGIN];
    this.#size = [width, height];
    const tree = byId("tree");
    tree.setAttribute("viewBox", `${-MARGIN} ${-MARGIN} ${width} ${height}`);
    tree.replaceChildren(
      ...this.#parts.slice(1).map((part) => part.link),
      ...this.#parts.map((part) => part.group),
    );
    if (!sameTree) this.#smallestFit = SMALLEST_AT_FIRST;
    this.#rescale(sameTree ? this.#zoom : null);
    if (!sameTree) this.reveal(0);
  }

  reveal(key) {
    this.#steered = false;
    this.#scrollTo(key, "center");
  }

  // A tree may be larger than the view, and the user's own choice of what to look at comes first.
  keepInView(key) {
    if (!this.#steered) this.#scrollTo(key, "nearest");
  }

  #scrollTo(key, block) {
    const index = this.drawing.nodes.findIndex((node) => node.key === key);
    this.#parts[index]?.group.scrollIntoView({ block, inline: "nearest" });
  }

  // `states` has one agent's state for each node, or is null for the crowd alone.
  // `values` has the scores and the tests' results, by key.
  show({ counts, exact }, states, values = new Map()) {
    byId("tree").classList.toggle("following", states !== null);
    this.#parts.forEach(({ group, link, mark, count, value }, index) => {
      const { key, leaf, parent, place, title } = this.drawing.nodes[index];
      const here = counts[index] ?? 0;
      const { state, error } = states?.[index] ?? {};
      const busy = here ? "busy" : "";
      const share = (here / (counts[0] || 1)).toFixed(2);
      restyle(
        group,
        `node ${busy} ${state ? `marked ${state}` : ""} ${place === this.chosen ? "chosen" : ""}`,
        share,
      );
      restyle(link, `link ${busy} ${state === "running" ? "lit" : ""}`, share);
      setText(mark, MARKS[state] ?? "");
      const note = values.get(key)?.split(", ")[0] ?? error?.split("(")[0] ?? ""; // the tooltip has all
      setText(value, note.length > LONGEST_VALUE ? `${note.slice(0, LONGEST_VALUE - 1)}…` : note);
      value.classList.toggle("thrown", !values.has(key));
      setText(group.firstChild, [title, values.get(key), error].filter(Boolean).join("\n"));
      setText(count, here && (leaf || here !== counts[parent]) ? headcount(here, exact) : "");
    });
  }

  #build(node, height) {
    const mark = svg("text", { class: "mark", x: 2, y: 6.5 });
    const beside = { x: node.width + 8, y: height / 2 + 4 };
    const above = { x: node.width - 4, y: -4, "text-anchor": "end" };
    const count = svg("text", { class: "count", ...(node.leaf ? beside : above) });
    const value = svg("text", { class: "value", x: 11, y: height + 7 });
    const group = svg(
      "g",
      { transform: `translate(${node.x} ${node.y})`, tabindex: 0, role: "button", "aria-label": node.title },
      svg("title", {}, node.title),
      svg("rect", { class: "box", width: node.width, height, rx: node.leaf ? 13 : 5 }),
      svg("text", { class: "name", x: 11, y: node.detail ? 17 : 23 }, node.name),
      svg("text", { class: "detail", x: 11, y: 30 }, node.detail),
      svg("circle", { class: "badge", cx: 2, cy: 3, r: 7 }),
      mark,
      count,
      value,
    );
    group.dataset.key = node.key;
    group.onclick = () => this.#dragged || this.#onChoose(node);
    group.onkeydown = (event) => event.key === "Enter" && this.#onChoose(node);
    return { group, link: svg("path", { d: node.link ?? "" }), mark, count, value };
  }

  #scale() {
    const { offsetWidth, offsetHeight } = byId("viewport");
    const fit = Math.min(1.2, (offsetWidth - 2) / this.#size[0], (offsetHeight - 2) / this.#size[1]);
    return this.#zoom ?? Math.max(this.#smallestFit, fit);
  }

  #rescale(zoom) {
    this.#zoom = zoom && Math.min(3, Math.max(0.05, zoom));
    const scale = this.#scale();
    byId("tree").setAttribute("width", this.#size[0] * scale);
    byId("tree").setAttribute("height", this.#size[1] * scale);
  }
}

function restyle(element, className, share) {
  if (element.getAttribute("class") !== className) element.setAttribute("class", className);
  element.style.setProperty("--share", share);
}
