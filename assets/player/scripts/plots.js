const decodeFloat32 = (base64) => new Float32Array(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)).buffer);

/** Each quantity of the shown units at every frame. A row is an index into `units`, whose entries are "layer:unit". */
class UnitHistory {
  constructor({ span, units, history }) {
    this.span = span;
    this.units = units;
    this.arrays = Object.fromEntries(Object.entries(history).map(([quantity, base64]) => [quantity, decodeFloat32(base64)]));
  }

  getSeries(quantity, row) {
    const frameCount = this.span + 1;
    return this.arrays[quantity].subarray(row * frameCount, (row + 1) * frameCount);
  }

  getLayerRows(layer) {
    return this.units.flatMap((unit, row) => (unit.startsWith(`${layer}:`) ? [row] : []));
  }
}

/** A .plot element: one line of data-quantity for each unit of data-layer, on an axis that spans ±data-limit. */
class Plot {
  constructor(element, history) {
    this.element = element;
    this.history = history;
    this.quantity = element.dataset.quantity;
    this.limit = Number(element.dataset.limit);
    this.rows = history.getLayerRows(element.dataset.layer);
  }

  drawLines() {
    const signQuantity = this.quantity === "gain" ? "gain" : "response_gain";
    const getSign = (row) => (this.history.getSeries(signQuantity, row).at(-1) < 0 ? "negative" : "positive");
    this.element.querySelector(".lines").innerHTML = this.rows
      .map((row) => `<polyline class="${getSign(row)}" points="${this.formatPoints(row)}"/>`)
      .join("");
  }

  /** Copies the line of `row` into the polyline `selector`, or clears that if `row` is not in this plot. */
  highlightRow(selector, row) {
    this.element.querySelector(selector).setAttribute("points", this.rows.includes(row) ? this.formatPoints(row) : "");
  }

  /** Returns the row whose line passes closest to (x, y), each from 0 to 1. */
  findNearestRow(x, y) {
    const viewBox = this.element.querySelector("svg").viewBox.baseVal;
    const t = x * this.history.span;
    const computeDistance = (row) => {
      const ys = this.computeYCoordinates(row);
      const interpolated = ys[Math.floor(t)] * (1 - (t % 1)) + ys[Math.ceil(t)] * (t % 1);
      return Math.abs(interpolated - (viewBox.y + y * viewBox.height));
    };
    return this.rows.reduce((nearest, row) => (computeDistance(row) < computeDistance(nearest) ? row : nearest));
  }

  /** Returns the SVG y of `row` at each frame, from −1 at the top to 1 at the bottom. */
  computeYCoordinates(row) {
    return Array.from(this.history.getSeries(this.quantity, row), (value) => -value / this.limit);
  }

  formatPoints(row) {
    return this.computeYCoordinates(row).map((y, t) => `${t},${y.toFixed(4)}`).join(" ");
  }
}
