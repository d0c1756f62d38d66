import { draw } from "./draw.js";
import { showShop } from "./shop.js";

const VIEW_INTERVAL = 100;
const DIRECTIONS = {
  KeyW: [0, -1], KeyA: [-1, 0], KeyS: [0, 1], KeyD: [1, 0],
  ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowDown: [0, 1], ArrowRight: [1, 0],
};
const canvas = document.querySelector("canvas");
const byId = (id) => document.getElementById(id);
const socket = new WebSocket(`ws://${location.host}/play`);
const held = new Set();
let pointer = null;
let before, latest, arrived;

function send(order) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(order));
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

socket.onmessage = ({ data }) => {
  const view = JSON.parse(data);
  [before, latest, arrived] = [latest ?? view, view, performance.now()];
  byId("health").value = view.you.health;
  byId("gold").textContent = view.you.gold;
  byId("server").textContent = `${view.agents.toLocaleString("en")} agents, lag ${Math.round(view.lag * 1000)} ms`;
  say("notice", view.notice);
  showShop(view, send);
};
socket.onclose = ({ reason }) => {
  byId("server").textContent = `Disconnected${reason && `: ${reason}`}. Reload to play again.`;
  byId("shop").hidden = true;
};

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
