const ARMING_DELAY = 500;
const [panel, speech, buttons] = ["shop", "speech", "choices"].map((id) => document.getElementById(id));
let shownOrders;

/** Shows the shopkeeper's words, with a button for each order that he would take now. */
export function showShop(view, send) {
  panel.hidden = !view.you.at_shop;
  if (speech.textContent !== view.speech) speech.textContent = view.speech;
  const orders = view.haggling
    ? view.choices.map((answer) => [answer, { answer, question: view.question }])
    : [["Talk", { talk: true }]];
  if (shownOrders === JSON.stringify(orders)) return;
  shownOrders = JSON.stringify(orders);
  buttons.replaceChildren(...orders.map(([label, order]) => makeButton(label, () => send(order))));
}

/** It takes the place of another, so it ignores a click that comes at once or ends a double click. */
function makeButton(textContent, act) {
  const button = Object.assign(document.createElement("button"), { textContent, disabled: true });
  setTimeout(() => (button.disabled = false), ARMING_DELAY);
  button.onclick = ({ detail: clicks }) => clicks <= 1 && act();
  return button;
}
