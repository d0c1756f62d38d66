import { byId, setText } from "./dom.js";

const viewer = crypto.randomUUID();

export async function ask(name, question = {}) {
  const response = await fetch(`api/${name}`, {
    method: "POST",
    body: JSON.stringify({ viewer, ...question }),
    keepalive: name === "leave",
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function showTrouble(error) {
  byId("trouble").hidden = !error;
  if (error)
    setText(byId("trouble"), `No answer from the program, so this is its last state. ${error.message}`);
}

addEventListener("pagehide", () => ask("leave"));
