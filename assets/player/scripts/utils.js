// Functions that the player's scripts share. agl_core/rendering/player.py concatenates the scripts into one module.

const queryAll = (root, selector) => [...root.querySelectorAll(selector)];
const clamp = (value, min, max) => Math.max(min, Math.min(max, value));
const formatNumber = (value) => String(Number(value.toPrecision(3))).replaceAll("-", "−");

/** Returns the value at frame `t`, or the last value if `values` is shorter. */
const getFrameValue = (values, t) => values[Math.min(t, values.length - 1)];

function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

/** Returns the pointer's [x, y] in `element`, from 0 at the top left to 1 at the bottom right. */
function getPointerPosition(event, element) {
  const box = element.getBoundingClientRect();
  return [clamp((event.clientX - box.x) / box.width, 0, 1), clamp((event.clientY - box.y) / box.height, 0, 1)];
}

function scrollToElement(element) {
  element.scrollIntoView({ block: "nearest", behavior: "smooth" });
}
