// The canvas of the detail view: zoom, pan, the mask, the marks, and the horizon that can be dragged.

import { $, clamp } from "./dom.js";

const MAX_ZOOM = 32;
const GRAB = 12; // screen pixels within which the pointer takes hold of the horizon
const HANDLES = [0.12, 0.88]; // across the visible part of the image
const MAX_SLOPE = 10;
const REMOVED = ["rejected", "banned", "displaced"];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

export class Viewer {
  /** What is drawn: {width, height, image, mask, opacity, marked, boxes, horizon, sigma, points}. */
  scene = null;
  #zoom = 1;
  #x = 0;
  #y = 0;
  #fitted = true;
  #pointers = new Map();
  #drag = null;

  /** `events` has `pick(index)`, `horizon(line)` while it is dragged, and `drop()`. */
  constructor(events) {
    this.events = events;
    this.canvas = $("canvas");
    this.canvas.onpointerdown = (event) => this.#down(event);
    this.canvas.onpointermove = (event) => this.#move(event);
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => this.#up(event);
    const onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), event.offsetX, event.offsetY);
    };
    this.canvas.addEventListener("wheel", onwheel, { passive: false });
    new ResizeObserver(() => this.scene && (this.#fitted ? this.fit() : this.draw())).observe(this.canvas);
  }

  get fitted() {
    return this.#fitted;
  }

  get #fittingZoom() {
    return Math.min(this.canvas.clientWidth / this.scene.width, this.canvas.clientHeight / this.scene.height);
  }

  #centre(x, y, zoom, fitted = false) {
    this.#zoom = zoom;
    this.#x = this.canvas.clientWidth / 2 - x * zoom;
    this.#y = this.canvas.clientHeight / 2 - y * zoom;
    this.#fitted = fitted;
    this.draw();
  }

  fit() {
    this.#centre(this.scene.width / 2, this.scene.height / 2, this.#fittingZoom, true);
  }

  focus([x0, y0, x1, y1]) {
    const zoom = Math.min(this.canvas.clientWidth / (x1 - x0), this.canvas.clientHeight / (y1 - y0)) / 3;
    this.#centre(
      (x0 + x1) / 2,
      (y0 + y1) / 2,
      clamp(zoom, this.#fittingZoom, Math.max(10, this.#fittingZoom)),
    );
  }

  zoomBy(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const zoom = clamp(this.#zoom * factor, this.#fittingZoom / 4, MAX_ZOOM);
    const ratio = zoom / this.#zoom;
    this.#zoom = zoom;
    this.pan((x - this.#x) * (1 - ratio), (y - this.#y) * (1 - ratio));
  }

  pan(dx, dy) {
    this.#x += dx;
    this.#y += dy;
    this.#fitted = false;
    this.draw();
  }

  #toScreen = (x, y) => [this.#x + x * this.#zoom, this.#y + y * this.#zoom];
  #toImage = (x, y) => [(x - this.#x) / this.#zoom, (y - this.#y) / this.#zoom];
  #onHorizon = (x) => this.#toScreen(x, this.scene.horizon.y0 + this.scene.horizon.slope * x);

  /** The image columns of the horizon's two handles. */
  get #handles() {
    const left = Math.max(0, this.#toImage(0, 0)[0]);
    const right = Math.min(this.scene.width, this.#toImage(this.canvas.clientWidth, 0)[0]);
    return HANDLES.map((share) => left + share * (right - left));
  }

  /** What of the horizon lies under the pointer: a handle, which turns it about the other, or the line. */
  #grab({ offsetX, offsetY }) {
    const { horizon, marked } = this.scene;
    const [x] = this.#toImage(offsetX, offsetY);
    if (!horizon || !marked || Math.abs(this.#onHorizon(x)[1] - offsetY) > GRAB) return null;
    const handle = this.#handles.findIndex((column) => Math.abs(column - x) * this.#zoom < 2 * GRAB);
    return handle < 0
      ? { horizon }
      : { horizon, held: this.#handles[handle], pivot: this.#handles[1 - handle] };
  }

  #down(event) {
    if (!this.scene || event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    if (this.#pointers.size === 1)
      this.#drag = { start: [event.offsetX, event.offsetY], grab: this.#grab(event) };
  }

  #move(event) {
    const [last, now] = [this.#pointers.get(event.pointerId), [event.offsetX, event.offsetY]];
    if (!last || !this.#drag) {
      if (this.scene) this.canvas.style.cursor = this.#grab(event) ? "ns-resize" : "grab";
      return;
    }
    const { start, grab } = this.#drag;
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    this.#pointers.set(event.pointerId, now);
    this.#drag.moved ||= Math.hypot(now[0] - start[0], now[1] - start[1]) > 3;
    if (!this.#drag.moved) return;
    if (other) {
      const spread = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
      this.zoomBy(spread(now) / spread(last), ...other);
    } else if (grab) {
      const [{ y0, slope }, drop] = [grab.horizon, (now[1] - start[1]) / this.#zoom];
      if (grab.held === undefined) this.events.horizon({ y0: y0 + drop, slope });
      else {
        const turned = clamp(slope + drop / (grab.held - grab.pivot), -MAX_SLOPE, MAX_SLOPE);
        this.events.horizon({ y0: y0 + (slope - turned) * grab.pivot, slope: turned });
      }
    } else this.pan(now[0] - last[0], now[1] - last[1]);
  }

  #up(event) {
    if (!this.#pointers.delete(event.pointerId) || this.#pointers.size) return;
    const { grab, moved } = this.#drag;
    this.#drag = null;
    if (moved) return grab && this.events.drop();
    const [[x, y], slack] = [this.#toImage(event.offsetX, event.offsetY), GRAB / this.#zoom];
    const hit = ({ box: [x0, y0, x1, y1] }) =>
      x > x0 - slack && x < x1 + slack && y > y0 - slack && y < y1 + slack;
    const index = this.scene.boxes.findLastIndex(hit);
    if (index >= 0) this.events.pick(index);
  }

  draw() {
    const { canvas, scene } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const pen = canvas.getContext("2d");
    pen.reset();
    if (!scene?.image) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    const frame = [this.#x, this.#y, scene.width * this.#zoom, scene.height * this.#zoom];
    pen.imageSmoothingEnabled = this.#zoom < 3;
    pen.drawImage(scene.image, ...frame);
    if (scene.mask && scene.opacity) {
      Object.assign(pen, { globalAlpha: scene.opacity, imageSmoothingEnabled: false });
      pen.drawImage(scene.mask, ...frame);
      pen.globalAlpha = 1;
    }
    if (!scene.marked) return;
    if (scene.horizon) this.#drawHorizon(pen);
    scene.points.forEach((point) => this.#drawPoint(pen, ...this.#toScreen(...point)));
    scene.boxes.forEach((box) => this.#drawBox(pen, box));
  }

  #drawHorizon(pen) {
    const line = new Path2D(`M${this.#onHorizon(0)}L${this.#onHorizon(this.scene.width)}`);
    pen.strokeStyle = pen.fillStyle = colour("horizon");
    Object.assign(pen, { globalAlpha: 0.12, lineWidth: Math.max(2 * this.scene.sigma * this.#zoom, 1) });
    pen.stroke(line);
    Object.assign(pen, { globalAlpha: 1, lineWidth: 1.25 });
    pen.setLineDash([9, 7]);
    pen.stroke(line);
    pen.setLineDash([]);
    for (const column of this.#handles) {
      pen.beginPath();
      pen.arc(...this.#onHorizon(column), 6, 0, 2 * Math.PI);
      pen.fill();
    }
  }

  /** A vanishing point: a cross, or an arrow at the edge of the view that points to it. */
  #drawPoint(pen, x, y) {
    const [left, top] = [
      clamp(x, 14, this.canvas.clientWidth - 14),
      clamp(y, 14, this.canvas.clientHeight - 14),
    ];
    const outside = left !== x || top !== y;
    pen.save();
    Object.assign(pen, { strokeStyle: "#ff7ad9", lineWidth: 2 });
    pen.translate(left, top);
    pen.rotate(outside ? Math.atan2(y - top, x - left) : 0);
    pen.stroke(new Path2D(outside ? "M-10 0H10M3 -6L10 0L3 6" : "M-11 0H-3M3 0H11M0 -11V-3M0 3V11"));
    pen.restore();
  }

  #drawBox(pen, { box, status, chosen, name }) {
    const [[x0, y0], [x1, y1]] = [this.#toScreen(box[0], box[1]), this.#toScreen(box[2], box[3])];
    Object.assign(pen, {
      strokeStyle: colour(status),
      lineWidth: chosen ? 2.5 : 1,
      font: "600 12px system-ui",
    });
    pen.setLineDash(REMOVED.includes(status) ? [4, 4] : []);
    pen.beginPath();
    pen.roundRect(x0 - 6, y0 - 6, x1 - x0 + 12, y1 - y0 + 12, 4);
    pen.stroke();
    if (!chosen) return;
    pen.fillStyle = colour(status);
    pen.beginPath();
    pen.roundRect(x0 - 7, y0 - 27, pen.measureText(name).width + 12, 18, 4);
    pen.fill();
    pen.fillStyle = colour("page");
    pen.fillText(name, x0 - 1, y0 - 14);
  }
}
