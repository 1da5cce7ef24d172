/** The views of one trial or episode, and their pointer events. */
class Panel {
  /**
   * `roots` are the panel's elements above and below the slider. `previous` is the Panel that this one replaces,
   * or the state from the URL. `sendEvent(name, value)` calls the server. `onStateChange()` reports a change of
   * `selectedUnit` or `isFlipped`.
   */
  constructor(roots, data, previous, sendEvent, onStateChange) {
    this.findAll = (selector) => roots.flatMap((root) => queryAll(root, selector));
    this.data = data;
    this.onStateChange = onStateChange;
    this.frameView = new FrameView(this.findAll, data.span);
    const history = new UnitHistory(data);
    this.plots = this.findAll(".plot").map((element) => new Plot(element, history));
    for (const plot of this.plots) plot.drawLines();
    this.bindClick("[data-attend]", (button) => sendEvent("attend", { name: button.dataset.attend }));

    const [equationsElement] = this.findAll(".equations");
    if (!equationsElement) return;
    this.equations = new Equations(equationsElement, history, data.tags);
    this.restoreState(previous);
    this.bindUnitSelection(sendEvent);
    this.bindOutcomeButtons();
  }

  restoreState(previous) {
    const { units, defaultUnit, trialKey } = this.data;
    this.selectedUnit = units.includes(previous.selectedUnit) ? previous.selectedUnit : null;
    this.showUnit(this.selectedUnit ?? defaultUnit);
    // A flipped reward carries over only to a trial with the same image and attended class.
    if (previous.isFlipped && (!previous.data || previous.data.trialKey === trialKey)) this.flipReward();
  }

  bindClick(selector, handleClick) {
    for (const element of this.findAll(selector)) element.onclick = (event) => handleClick(element, event);
  }

  bindUnitSelection(sendEvent) {
    const { unitSelect } = this.equations;
    const tooltip = new Tooltip(this.findAll(".tooltip")[0], unitSelect.options);
    unitSelect.onchange = () => this.selectUnit(unitSelect.value);
    for (const plot of this.plots) {
      plot.element.onclick = (event) => {
        const row = plot.findNearestRow(...getPointerPosition(event, plot.element));
        this.inspectUnit(this.data.units[row]);
      };
      plot.element.onpointermove = (event) => event.pointerType === "mouse" && tooltip.show(plot, event);
      plot.element.onpointerleave = () => tooltip.hide(plot);
    }
    this.bindClick("[data-map-layer]", (map, event) => {
      const [x, y] = getPointerPosition(event, map);
      sendEvent("position", { layer: Number(map.dataset.mapLayer), x, y });
    });
  }

  bindOutcomeButtons() {
    this.bindClick("[data-flip]", (button) => {
      this.flipReward();
      this.onStateChange();
      // The buttons come in pairs, one per outcome, and the clicked one is now hidden.
      const buttons = this.findAll("[data-flip]");
      buttons[buttons.indexOf(button) ^ 1].focus();
    });
    this.bindClick("[data-details]", () => scrollToElement(this.findAll(".learning:not([hidden])")[0]));
  }

  showUnit(unit) {
    const row = this.data.units.indexOf(unit);
    this.equations.selectRow(row);
    for (const plot of this.plots) plot.highlightRow(".selected", row);
  }

  selectUnit(unit) {
    this.selectedUnit = unit;
    this.showUnit(unit);
    this.onStateChange();
  }

  inspectUnit(unit) {
    this.selectUnit(unit);
    scrollToElement(this.equations.element);
  }

  flipReward() {
    this.isFlipped = !this.isFlipped;
    for (const element of this.findAll("[data-outcome]")) element.hidden = !element.hidden;
  }

  /** In a comparison `t` can exceed this panel's span, and then its last frame is shown. */
  showFrame(t) {
    const frame = Math.min(t, this.data.span);
    this.frameView.showFrame(frame);
    this.equations?.showFrame(frame);
  }
}
