const COLOURS = { rest: "#6f8f68", stroll: "#93bd7c", chase: "#f4a13d", strike: "#ef4f4f" };
const VIEW_DIAMETER = 1400;
const GRID = 100;
const SWORD_LENGTH = 60;

/** Draws the world part of the way from one view of the server's to the next. */
export function draw(canvas, before, latest, progress) {
  const [width, height] = [innerWidth, innerHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  const between = (from, to) => to.map((value, axis) => from[axis] + (value - from[axis]) * progress);
  const [x, y] = between(before.you.at, latest.you.at);
  const scale = Math.hypot(width, height) / VIEW_DIAMETER;

  function disc(at, radius, colour, label) {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(...at, radius, 0, 2 * Math.PI);
    pen.fill();
    if (label) pen.fillText(label, at[0], at[1] - radius - 6);
  }

  function eachOf(kind, paint) {
    const earlier = new Map(before[kind].map(([number, ...at]) => [number, at]));
    for (const [number, x, y, doing] of latest[kind]) {
      paint(between(earlier.get(number) ?? [x, y], [x, y]), number, doing);
    }
  }

  pen.reset();
  pen.setTransform(scale, 0, 0, scale, width / 2 - x * scale, height / 2 - y * scale);
  pen.font = "14px system-ui, sans-serif";
  pen.textAlign = "center";
  disc([0, 0], latest.edge, "#22321f");
  disc([0, 0], latest.town, "#54492f");
  pen.fillStyle = "#ffffff0d";
  for (let line = -VIEW_DIAMETER / 2; line <= VIEW_DIAMETER / 2; line += GRID) {
    pen.fillRect(Math.round(x / GRID) * GRID + line, y - VIEW_DIAMETER / 2, 1, VIEW_DIAMETER);
    pen.fillRect(x - VIEW_DIAMETER / 2, Math.round(y / GRID) * GRID + line, VIEW_DIAMETER, 1);
  }
  disc([0, 0], 16, "#e9c46a", "Shopkeeper");
  eachOf("monsters", (at, _, doing) => disc(at, 10, COLOURS[doing], { chase: "!", strike: "!!" }[doing]));
  eachOf("players", (at, number) => disc(at, 12, "#b9a3f0", `Player ${number}`));
  if (latest.you.swings > before.you.swings) disc([x, y], SWORD_LENGTH, "#ffffff30");
  disc([x, y], 12, "#6cc4ff", "You");
}
