// The query parameters that only the browser knows: t, and each panel's neuron and flip.

const PANEL_PREFIXES = ["", "b_"];

/** Parses `query`, or if it is undefined the page's URL. `frame` is null if there is no valid t. */
function readUrlState(query) {
  // Streamlit clears the query on a change of page, so fall back on the last one written for this path.
  const parameters = new URLSearchParams(query ?? (location.search || window.aglQueryByPath?.[location.pathname]));
  return {
    frame: /^\d+$/.test(parameters.get("t")) ? Number(parameters.get("t")) : null,
    panels: PANEL_PREFIXES.map((prefix) => ({
      selectedUnit: parameters.get(`${prefix}neuron`),
      isFlipped: parameters.get(`${prefix}flip`) === "1",
    })),
  };
}

/** Replaces the URL's query with `serverParameters` and the player's state. A null `frame` is omitted. */
function writeUrlState(serverParameters, { frame, panels }) {
  const url = new URL(location);
  url.search = new URLSearchParams(serverParameters);
  if (frame !== null) url.searchParams.set("t", frame);
  panels.forEach(({ selectedUnit, isFlipped }, index) => {
    if (selectedUnit) url.searchParams.set(`${PANEL_PREFIXES[index]}neuron`, selectedUnit);
    if (isFlipped) url.searchParams.set(`${PANEL_PREFIXES[index]}flip`, 1);
  });
  (window.aglQueryByPath ??= {})[url.pathname] = url.search;
  history.replaceState(history.state, "", url);
}
