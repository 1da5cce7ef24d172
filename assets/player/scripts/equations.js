/** The .equations section. Each [data-value] names a quantity of the selected unit, at the current frame. */
class Equations {
  constructor(element, history, tags) {
    this.element = element;
    this.history = history;
    this.tags = tags;
    this.unitSelect = element.querySelector("select");
    this.valueElements = queryAll(element, "[data-value]");
    this.t = 0;
  }

  selectRow(row) {
    this.row = this.unitSelect.selectedIndex = row;
    this.element.dataset.layerType = this.unitSelect.options[row].dataset.layerType;
    this.element.classList.toggle("no-percent", Number.isNaN(this.history.getSeries("percent_gain", row)[0]));
    this.showFrame(this.t);
  }

  showFrame(t) {
    this.t = t;
    this.element.classList.toggle("last-frame", t === this.history.span);
    for (const element of this.valueElements) {
      const { value: quantity, factor = 1 } = element.dataset;
      setText(element, formatNumber(this.getValue(quantity) * factor));
    }
  }

  getValue(quantity) {
    if (quantity === "tag") return this.tags[this.row];
    if (quantity === "next_state") return getFrameValue(this.history.getSeries("state", this.row), this.t + 1);
    return this.history.getSeries(quantity, this.row)[this.t];
  }
}

/** The .tooltip element: the response equation of the line under the pointer, at the frame under the pointer. */
class Tooltip {
  constructor(element, unitOptions) {
    this.element = element;
    this.unitOptions = unitOptions;
  }

  show(plot, event) {
    const { element } = this;
    const [x, y] = getPointerPosition(event, plot.element);
    const row = plot.findNearestRow(x, y);
    const t = Math.round(x * plot.history.span);
    const option = this.unitOptions[row];
    plot.highlightRow(".hovered", row);
    element.dataset.layerType = option.dataset.layerType;
    const texts = { name: option.text, t };
    for (const field of queryAll(element, "[data-tip]")) {
      const quantity = field.dataset.tip;
      setText(field, texts[quantity] ?? formatNumber(plot.history.getSeries(quantity, row)[t]));
    }
    element.hidden = false;
    const panelBox = element.parentElement.getBoundingClientRect();
    element.style.left = `${clamp(event.clientX - panelBox.x - element.offsetWidth / 2, 0, panelBox.width - element.offsetWidth)}px`;
    element.style.top = `${plot.element.getBoundingClientRect().y - panelBox.y - element.offsetHeight - 4}px`;
  }

  hide(plot) {
    this.element.hidden = true;
    plot.highlightRow(".hovered", null);
  }
}
