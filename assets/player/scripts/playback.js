const PLAYBACK_SECONDS = 4;
// Selects the last frame whatever the span, so that a new trial opens on its full effect.
const LAST_FRAME = Infinity;

/** The current frame `t`, with the slider and the buttons that change it. `onSeek(t)` follows every change. */
class Playback {
  constructor(root, initialFrame, onSeek) {
    this.root = root;
    this.requestedFrame = initialFrame;
    this.onSeek = onSeek;
    this.slider = root.querySelector("#iteration");
    this.playButton = root.querySelector("#play");
    this.speedSelect = root.querySelector("#speed");
    this.positionLabel = root.querySelector("#position");

    this.slider.oninput = () => this.pauseAt(this.slider.valueAsNumber);
    this.playButton.onclick = () => this.togglePlaying();
    root.querySelector("#back").onclick = () => this.stepBy(-1);
    root.querySelector("#forward").onclick = () => this.stepBy(1);
  }

  setSpan(span) {
    this.slider.max = this.span = span;
    this.seek(this.requestedFrame);
  }

  seek(t) {
    this.t = this.slider.value = clamp(t, 0, this.span);
    this.requestedFrame = this.t === this.span ? LAST_FRAME : this.t;
    this.slider.style.setProperty("--fraction", this.t / (this.span || 1));
    this.positionLabel.textContent = `${this.t} / ${this.span}`;
    this.root.dataset.phase = this.t === this.span ? "end" : this.t ? "attend" : "select";
    this.onSeek(this.t);
  }

  pauseAt(t) {
    this.pause();
    this.seek(t);
  }

  stepBy(frameCount) {
    this.pauseAt(this.t + frameCount);
  }

  togglePlaying() {
    if (this.animationId) this.pause();
    else this.play();
  }

  play() {
    if (this.t === this.span) this.seek(0);
    let position = this.t;
    let previousTime = performance.now();
    const advanceFrame = (time) => {
      position += (Math.max(time - previousTime, 0) / 1000) * (this.span / PLAYBACK_SECONDS) * this.speedSelect.value;
      previousTime = time;
      if (Math.floor(position) !== this.t) this.seek(Math.floor(position));
      if (this.t === this.span) this.pause();
      else this.animationId = requestAnimationFrame(advanceFrame);
    };
    this.animationId = requestAnimationFrame(advanceFrame);
    setText(this.playButton, "Pause");
  }

  pause() {
    cancelAnimationFrame(this.animationId);
    this.animationId = undefined;
    setText(this.playButton, "Play");
  }
}
