import { draw } from "./draw.js";
import { showShop } from "./shop.js";

const VIEW_INTERVAL = 100;
const LONGEST_SILENCE = 3000; // even a server that runs late sends a view about every second
const DIRECTIONS = {
  KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0],
  ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowRight: [1, 0],
};
const canvas = document.querySelector("canvas");
const byId = (id) => document.getElementById(id);
const socket = new WebSocket(`ws://${location.host}/play`);
const held = new Set();
let pointer = null;
let before, latest, arrived, silenceTimer;
let live = false;

function send(order) {
  // A server that wakes up would act on stale orders. But it must learn where we stopped walking.
  if (socket.readyState === WebSocket.OPEN && (live || order.move)) socket.send(JSON.stringify(order));
}

function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text; // or a screen reader would repeat it
}

function steer() {
  const pulls = pointer ? [pointer] : [...held].map((key) => DIRECTIONS[key]);
  const [x, y] = pulls.reduce((sum, pull) => [sum[0] + pull[0], sum[1] + pull[1]], [0, 0]);
  const length = Math.max(1, Math.hypot(x, y));
  send({ move: [x / length, y / length] });
}

/** A frozen server or a dead link closes nothing, so only a recent view counts as a sign of life. */
function setLive(isLive, status) {
  live = isLive;
  document.body.classList.toggle("stale", !live);
  say("server", status);
  clearTimeout(silenceTimer);
  if (live) silenceTimer = setTimeout(setLive, LONGEST_SILENCE, false, "The server is not answering. Waiting...");
}

socket.onmessage = ({ data }) => {
  const view = JSON.parse(data);
  [before, latest, arrived] = [latest ?? view, view, performance.now()];
  setLive(true, `${view.agents.toLocaleString("en")} agents, lag ${Math.round(view.lag * 1000)} ms`);
  byId("health").value = view.you.health;
  say("gold", String(view.you.gold));
  say("notice", view.notice);
  showShop(view, send);
};
socket.onclose = ({ reason }) => setLive(false, `Disconnected${reason && `: ${reason}`}. Reload to play again.`);

onkeydown = ({ code, repeat }) => {
  if (code in DIRECTIONS && !repeat) {
    held.add(code);
    steer();
  } else if (code === "Space") {
    send({ swing: true });
  } else if (code === "KeyE") {
    send({ talk: true });
  }
};
onkeyup = ({ code }) => held.delete(code) && steer();
canvas.onpointerdown = canvas.onpointermove = onpointerup = ({ buttons, clientX, clientY }) => {
  if (!buttons && !pointer) return;
  pointer = buttons ? [clientX - innerWidth / 2, clientY - innerHeight / 2] : null;
  steer();
};
onblur = () => {
  held.clear();
  pointer = null;
  steer();
};
setInterval(steer, 20_000); // the server drops a client that stays silent

requestAnimationFrame(function frame(time) {
  if (latest) {
    const progress = Math.min(1, Math.max(0, time - arrived) / VIEW_INTERVAL);
    draw(canvas, before, latest, progress);
  }
  requestAnimationFrame(frame);
});
