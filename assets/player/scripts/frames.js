/**
 * Updates the elements whose content the server has rendered for every frame:
 *   [data-texts]      a JSON array with one text per frame
 *   [data-fractions]  a JSON array with one value of --fraction per frame
 *   canvas > img      a vertical strip with one image per frame
 *   .future-frames    an overlay that covers the frames after the current one
 */
class FrameView {
  constructor(findAll, span) {
    this.span = span;
    this.texts = findAll("[data-texts]").map((element) => [element, JSON.parse(element.dataset.texts)]);
    this.fractions = findAll("[data-fractions]").map((element) => [element, JSON.parse(element.dataset.fractions)]);
    this.canvases = findAll("canvas");
    this.overlays = findAll(".future-frames");
  }

  showFrame(t) {
    for (const [element, texts] of this.texts) setText(element, getFrameValue(texts, t));
    for (const [element, fractions] of this.fractions) element.style.setProperty("--fraction", getFrameValue(fractions, t));
    for (const overlay of this.overlays) overlay.style.translate = `${(100 * t) / (this.span || 1)}%`;
    for (const canvas of this.canvases) drawStripFrame(canvas, t);
  }
}

function drawStripFrame(canvas, t) {
  const { width, height, firstElementChild: strip } = canvas;
  const offset = Math.min(t * height, strip.naturalHeight - height);
  if (canvas.drawnOffset === offset) return;
  canvas.drawnOffset = offset;
  const context = canvas.getContext("2d");
  context.globalCompositeOperation = "copy";
  context.drawImage(strip, 0, offset, width, height, 0, 0, width, height);
}
