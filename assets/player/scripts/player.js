// Browsers limit the rate of history.replaceState, so URL updates are debounced.
const URL_DEBOUNCE_MS = 200;
const POINTER_POLL_MS = 50;

/** Scrubs trials or episodes that the server has rendered. One instance persists while new data is loaded into it. */
class Player {
  /** `initialQuery`, if given, replaces the page's URL as the source of the initial state. */
  constructor(root, initialQuery) {
    this.root = root;
    this.phasesElement = root.querySelector("#phases");
    this.viewsElement = root.querySelector("#views");
    this.panels = [];
    this.initialState = readUrlState(initialQuery);
    this.playback = new Playback(root, this.initialState.frame ?? LAST_FRAME, (t) => this.showFrame(t));
    this.addGlobalListeners();
  }

  addGlobalListeners() {
    const shortcuts = new KeyboardShortcuts(this.playback);
    const controller = new AbortController();
    const options = { capture: true, signal: controller.signal };
    const handleKeyDown = (event) => (this.root.isConnected ? shortcuts.handleKeyDown(event) : controller.abort());
    const handleShare = () => {
      this.playback.pause();
      this.updateUrl();
    };
    document.addEventListener("keydown", handleKeyDown, options);
    document.addEventListener("pointerdown", () => shortcuts.handlePointerDown(), options);
    addEventListener("agl-share", handleShare, options);
  }

  /** Replaces the panels with those in `data`. `sendEvent(name, value)` is not called if `data.readOnly`. */
  async load(data, sendEvent) {
    this.latestData = data;
    const [phases, views] = [data.phases, data.views].map((html) => document.createRange().createContextualFragment(html));
    await Promise.all(queryAll(views, "canvas > img").map((strip) => strip.decode()));
    // Replacing a button while it is pressed would lose the click.
    while (this.viewsElement.matches(":active")) await new Promise((resolve) => setTimeout(resolve, POINTER_POLL_MS));
    if (this.latestData !== data) return;

    const listControls = () => queryAll(this.root, "button, select");
    const focusedIndex = listControls().indexOf(this.root.getRootNode().activeElement);
    this.panels = data.panels.map((panelData, index) => {
      const roots = [phases.children[index], views.children[index]];
      const previous = this.panels[index] ?? this.initialState.panels[index];
      const sendPanelEvent = (name, value) => data.readOnly || sendEvent(name, { panel: index, ...value });
      return new Panel(roots, panelData, previous, sendPanelEvent, () => this.updateUrl());
    });
    this.root.classList.toggle("read-only", Boolean(data.readOnly));
    for (const button of queryAll(views, "[data-attend]")) button.disabled = data.readOnly || data.isAttendDisabled;
    this.phasesElement.replaceChildren(phases);
    this.viewsElement.replaceChildren(views);
    listControls()[focusedIndex]?.focus({ preventScroll: true });
    this.playback.setSpan(data.span);
    const clickedPanel = this.panels[data.clickedPanel];
    if (clickedPanel?.data.clickedUnit) clickedPanel.inspectUnit(clickedPanel.data.clickedUnit);
  }

  showFrame(t) {
    for (const panel of this.panels) panel.showFrame(t);
    clearTimeout(this.urlTimer);
    this.urlTimer = setTimeout(() => this.updateUrl(), URL_DEBOUNCE_MS);
  }

  updateUrl() {
    if (!this.root.isConnected || !this.latestData.urlParameters) return;
    const { t, span } = this.playback;
    writeUrlState(this.latestData.urlParameters, { frame: t < span ? t : null, panels: this.panels });
  }
}

/** The entry point of the Streamlit component. */
export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".player");
  root.player ??= new Player(root, data.initialQuery);
  root.player.load(data, setTriggerValue);
}
