// The strip that shows what the program's logger "sapwood" has warned of, such as an edit that was rejected.

import { byId, fill, setText, terms } from "./dom.js";

const MOST = 20;

const clockOf = ({ time }) => new Date(time * 1000).toLocaleTimeString("en-GB");

export class Warnings {
  next = 0; // the number of the first that the page has not heard of
  #kept = [];

  constructor() {
    byId("dismiss").onclick = () => {
      this.#kept = [];
      this.add([]);
    };
  }

  add(warnings) {
    if (warnings.length) this.next = warnings.at(-1).number + 1;
    this.#kept = [...warnings.toReversed(), ...this.#kept].slice(0, MOST);
    const [last, ...earlier] = this.#kept;
    byId("warnings").hidden = !last;
    if (!last) return;
    const more = earlier.length ? ` (and ${earlier.length} earlier)` : "";
    setText(byId("last-warning"), `${clockOf(last)}${more} · ${last.text}`);
    fill(byId("all-warnings"), this.#kept, (kept) => terms(kept.map((each) => [clockOf(each), each.text])));
  }
}
