const INPUT_FIELDS = "select, [role=combobox], [type=text], [type=number], [type=range]:not(#iteration), [role=slider]";
const SPACE_CONTROLS = "button, a, [type=checkbox], [role=tab]";
const ARROW_CONTROLS = "[role=tab], [role=radio], [type=radio]";

/** The page-wide shortcuts: the arrow keys step, and the space bar plays or pauses. */
class KeyboardShortcuts {
  constructor(playback) {
    this.playback = playback;
    this.isTabNavigating = false;
  }

  handlePointerDown() {
    this.isTabNavigating = false;
  }

  handleKeyDown(event) {
    this.isTabNavigating ||= event.key === "Tab";
    if (event.altKey || event.ctrlKey || event.metaKey || this.isHandledByTarget(event)) return;
    if (event.key === "ArrowLeft") this.playback.stepBy(-1);
    else if (event.key === "ArrowRight") this.playback.stepBy(1);
    else if (event.key === " ") this.playback.togglePlaying();
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  /** An input field always handles its keys. Another control does so if Tab focused it, but not if a click did. */
  isHandledByTarget(event) {
    const [target] = event.composedPath();
    const controls = event.key === " " ? SPACE_CONTROLS : ARROW_CONTROLS;
    return target.matches(INPUT_FIELDS) || (this.isTabNavigating && target.matches(controls));
  }
}
