// The browser side of pages/components/html_buttons.py.

// Must equal RELOAD_PARAMETER in pages/components/query_state.py.
const RELOAD_PARAMETER = "reload";
const RETRY_DELAY_MS = 50;

/** Navigates with a popstate event, which keeps the session. A fragment's timer can undo st.switch_page. */
function followLink(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = new URL(event.currentTarget.href);
  url.searchParams.set(RELOAD_PARAMETER, Date.now());
  history.pushState({}, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** The player writes its iteration to the URL only while paused, so "agl-share" makes it pause and write now. */
function readCurrentUrl() {
  dispatchEvent(new Event("agl-share"));
  return location.href;
}

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".buttons") ?? parentElement.appendChild(document.createElement("div"));
  const listButtons = () => [...root.querySelectorAll("button, a")];
  const render = () => {
    const { html, pressed } = root.latestData;
    if (root.renderedHtml !== html) {
      // Indexed from the end, so that the pagination buttons keep the focus when the number of samples changes.
      const focusedIndex = listButtons().reverse().indexOf(parentElement.activeElement);
      root.className = "buttons";
      root.innerHTML = root.renderedHtml = html;
      const focusTarget = focusedIndex >= 0 && root.querySelector("[data-focus]");
      (focusTarget || listButtons().reverse()[focusedIndex])?.focus({ preventScroll: true });
    }
    for (const button of listButtons()) {
      const sendValue = () => setTriggerValue(button.name, button.name === "url" ? readCurrentUrl() : button.value);
      button.onclick = button.href ? followLink : sendValue;
      if (button.name in pressed) button.ariaPressed = button.value === pressed[button.name];
    }
  };
  root.latestData = data;
  // Replacing a button while it is held down would lose the click.
  const renderAfterRelease = () => (root.matches(":active") ? setTimeout(renderAfterRelease, RETRY_DELAY_MS) : render());
  renderAfterRelease();
}
