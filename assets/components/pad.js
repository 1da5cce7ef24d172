// A drawing pad. It encodes strokes in the text format that agl_core/data/strokes.py decodes.

export default function ({ parentElement, data, setTriggerValue }) {
  const selectors = ["#drawing", "svg", "path", "button", "#preview", "img"];
  const [drawingFigure, pad, path, clearButton, previewFigure, previewImage] = selectors.map((selector) =>
    parentElement.querySelector(selector),
  );
  const { alphabet, maxLength } = data;
  const decodeStroke = (stroke) => [...stroke].map((character) => alphabet.indexOf(character)).join(" ");
  const encodeCoordinate = (value) => alphabet[Math.max(0, Math.min(alphabet.length - 1, Math.round(value)))];
  const setStrokes = (strokes) => {
    pad.strokes = strokes;
    path.setAttribute("d", strokes.split(".").filter(Boolean).map((stroke) => `M${decodeStroke(stroke)}h0`).join(""));
  };
  const sendStrokes = () => {
    pad.sentStrokes.add(pad.strokes);
    setTriggerValue("strokes", { text: pad.strokes });
  };
  const appendPoint = (event, separator = "") => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(pad.getScreenCTM().inverse());
    const point = [x, y].map(encodeCoordinate).join("");
    const isNewPoint = separator || !pad.strokes.endsWith(point);
    // A point takes up to three characters, with its separator.
    if (isNewPoint && pad.strokes.length + 3 <= maxLength) setStrokes(pad.strokes + separator + point);
  };

  drawingFigure.hidden = data.strokes === null;
  previewFigure.hidden = !data.preview;
  if (data.preview) previewImage.src = data.preview;
  // The server returns each value that it was sent. An older one must not overwrite the strokes drawn since.
  if (data.strokes !== pad.serverStrokes && !pad.sentStrokes?.has(data.strokes)) setStrokes(data.strokes ?? "");
  if (data.strokes === pad.strokes || !pad.sentStrokes) pad.sentStrokes = new Set();
  pad.serverStrokes = data.strokes;

  pad.onpointerdown = (event) => {
    pad.setPointerCapture(event.pointerId);
    appendPoint(event, pad.strokes && ".");
  };
  pad.onpointermove = (event) => pad.hasPointerCapture(event.pointerId) && appendPoint(event);
  pad.onlostpointercapture = sendStrokes;
  clearButton.onclick = () => {
    setStrokes("");
    sendStrokes();
  };
}
