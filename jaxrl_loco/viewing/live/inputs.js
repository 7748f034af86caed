// Makes viser's inputs behave: a number is sent when it is finished, and no control keeps the keys.

const isNumberBox = (element) => element.matches?.(".mantine-NumberInput-input");
const setText = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set;
const letGo = () => setTimeout(() => isNumberBox(document.activeElement) || document.activeElement.blur());
const on = (type, listener) => window.addEventListener(type, listener, true);
const edited = new WeakSet();

// viser would send "0" and "-0" on the way to "-0.5", and write the first back over the box.
on("input", (event) => {
  if (!event.isTrusted || !isNumberBox(event.target)) return;
  edited.add(event.target);
  event.stopImmediatePropagation();
});

// The box is put back as it was, and then given the whole number at once, as by a paste.
function finish(box) {
  if (!edited.delete(box)) return;
  const text = box.value;
  box.value = box.defaultValue;
  if (!Number.isFinite(parseFloat(text))) return;
  box.setSelectionRange(0, box.value.length);
  box.dispatchEvent(new KeyboardEvent("keydown", { key: "Paste", bubbles: true }));
  setText.call(box, text.replace(",", "."));
  box.dispatchEvent(new Event("input", { bubbles: true }));
}
on("focusout", (event) => finish(event.target));

on("keydown", (event) => {
  const box = event.target;
  const isDriving = /^[a-z ]$/i.test(event.key) && !event.ctrlKey && !event.metaKey;
  if (!isNumberBox(box) || !(isDriving || event.key === "Enter")) return;
  event.preventDefault();
  finish(box);
  setTimeout(() => box.blur());
  if (isDriving) document.body.dispatchEvent(new KeyboardEvent("keydown", event));
});

// An open list of choices needs the focus, until one is picked.
on("click", (event) => event.target.matches(".mantine-Select-input, .mantine-Spotlight-search") || letGo());
on("pointerup", (event) => event.target.closest(".mantine-Slider-root") && letGo());
