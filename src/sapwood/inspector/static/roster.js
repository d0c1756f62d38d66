// The list of agents. Its rows stay where they are, so that they can be clicked; what they say is live.

import { byId, html, setText } from "./dom.js";
import { ask, showTrouble } from "./server.js";

const MOST_ROWS = 500;
const TYPING_MS = 150;
const TOP_UP_MS = 3000;

export class Roster {
  #rows = new Map();
  #place = null;
  #next = null;
  #searches = 0;
  #searchedAt = 0;
  #onPick;

  constructor(onPick, onClear) {
    this.#onPick = onPick;
    let typing;
    byId("search").oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#search(), TYPING_MS);
    };
    byId("more").onclick = () => this.#search(this.#next);
    byId("filter").onclick = onClear;
    this.#search();
  }

  get numbers() {
    return [...this.#rows.keys()];
  }

  // List only those who are in one node, or with null, everyone.
  narrow(place) {
    this.#place = place;
    byId("filter").hidden = !place;
    setText(byId("filter"), place ? `× found in ${place.label}` : "");
    this.#search();
  }

  show(asked, rows, followed) {
    const alive = new Map(rows.map((row) => [row.number, row.doing]));
    for (const number of asked) {
      const row = this.#rows.get(number);
      if (!row) continue;
      setText(row.lastChild, alive.get(number) ?? "done");
      row.setAttribute("aria-current", number === followed);
    }
    const stale = this.#next === null || alive.size < asked.length;
    const resting = !this.#place && !byId("rows").matches(":hover, :focus-within");
    if (stale && resting && performance.now() - this.#searchedAt > TOP_UP_MS) {
      this.#search(alive.size < asked.length || !asked.length ? 0 : asked.at(-1) + 1);
    }
  }

  async #search(start = 0) {
    const search = ++this.#searches;
    this.#searchedAt = performance.now();
    const { tree, node } = this.#place ?? {};
    const page = await ask("search", { text: byId("search").value.trim(), tree, node, start }).catch(
      showTrouble,
    );
    if (!page || search !== this.#searches) return;
    const kept = start ? [...this.#rows] : [];
    const added = page.rows.map((row) => [row.number, this.#rows.get(row.number) ?? this.#build(row)]);
    this.#rows = new Map([...kept, ...added].slice(-MOST_ROWS));
    this.#next = page.next;
    byId("rows").replaceChildren(...this.#rows.values());
    byId("more").hidden = page.next === null;
    byId("no-rows").hidden = this.#rows.size > 0 || page.next !== null;
  }

  #build({ number, name, doing }) {
    const row = html("button", "row", html("span", "who", name), html("span", "doing", doing));
    row.title = name;
    row.onclick = () => this.#onPick(number);
    return row;
  }
}
