// The notice that the program does not answer, and what holds it up.

import { byId, setText, whole } from "./dom.js";
import { ask } from "./server.js";

const PATIENCE_MS = 1500;
const LOOK_MS = 500;

export class Stall {
  #since = null; // when the update that is awaited was asked for
  #timer;
  #holdUp = "";
  #asking = false;

  // Gives what `answer` does, and shows the notice for as long as that takes too long.
  async during(answer) {
    this.#since = performance.now();
    this.#holdUp = "";
    this.#timer = setTimeout(() => this.#look(), PATIENCE_MS);
    try {
      return await answer;
    } finally {
      clearTimeout(this.#timer);
      this.#since = null;
    }
  }

  // The program has answered, or has gone. `idle` says if its game has stopped stepping.
  end(idle = null) {
    document.body.classList.remove("stalled");
    setText(byId("live"), "Live");
    byId("stall").hidden = !idle;
    setText(byId("stall"), idle ?? "");
  }

  #look() {
    this.#timer = setTimeout(() => this.#look(), LOOK_MS);
    this.show();
    if (this.#asking) return;
    // The server's thread may be held up as well, as by a debugger. The notice then names no cause.
    const since = this.#since;
    this.#asking = true;
    ask("hold-up")
      .then((holdUp) => {
        if (since !== this.#since) return;
        this.#holdUp = holdUp;
        this.show();
      }, () => {})
      .finally(() => (this.#asking = false));
  }

  // This goes over what the page has drawn from the last answer.
  show() {
    if (this.#since === null || performance.now() - this.#since < PATIENCE_MS - 1) return;
    const waited = `${whole((performance.now() - this.#since) / 1000)} s`;
    document.body.classList.add("stalled");
    byId("stall").hidden = false;
    setText(
      byId("stall"),
      `The program has not answered for ${waited}, so this is its last state. ${this.#holdUp}`,
    );
    setText(byId("lag"), `over ${waited}`);
    setText(byId("wakeups"), "–");
    setText(byId("live"), "Latest");
    if (byId("state").className === "running") {
      byId("state").className = "failure";
      setText(byId("state"), "held up");
    }
  }
}
