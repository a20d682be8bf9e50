// One sample at full size, with its pastes. It walks through the grid's items, and loads the next ones ahead.

import { address, bitmap, get } from "./api.js";
import { $, badge, clamp, fill, h, plural, toast } from "./dom.js";
import { acceptRest, decide, describe, donorChange, judgePaste, sampleChange, session } from "./session.js";
import { Viewer } from "./viewer.js";

const KEPT_PICTURES = 10;
const AHEAD = 2;
const OPACITIES = [0, 0.45, 1];
const pictures = new Map();

function picture({ sample, version }, layer) {
  const url = address(`pictures/samples/${sample}/${layer}`, layer === "before" ? {} : { version });
  const loading = pictures.get(url) ?? bitmap(url);
  pictures.delete(url);
  pictures.set(url, loading);
  loading.catch(() => pictures.delete(url));
  if (pictures.size > KEPT_PICTURES) pictures.delete(pictures.keys().next().value);
  return loading;
}

const round = ({ y0, slope }) => ({ y0: +y0.toFixed(2), slope: +slope.toFixed(6) });

export class Detail {
  sample = null;
  /** The index of the chosen paste. */
  chosen = 0;
  before = false;
  marked = true;
  /** The horizon while it is being moved, which is not saved yet. */
  trial = null;
  #image = null;
  #mask = null;
  #previewing = null;
  /** Samples that were fetched ahead, by number, with the revision of the decisions at the time. */
  #ahead = new Map();
  #flips = false;

  /** `run` queues work, and `close` returns to the grid. */
  constructor(grid, run, close) {
    Object.assign(this, { grid, close });
    this.viewer = new Viewer({
      pick: (index) => run(() => this.choose(index)),
      horizon: (line) => this.#try(line),
      drop: () => run(() => this.saveHorizon()),
    });
    $("opacity").oninput = () => run(() => this.#showLayers());
    $("opacity").onchange = () => $("opacity").blur();
    $("pastes").onclick = ({ target }) => {
      const index = [...$("pastes").children].indexOf(target.closest("li"));
      if (index >= 0) run(() => this.choose(index));
    };
  }

  get paste() {
    return this.sample.pastes[this.chosen];
  }

  get place() {
    return { ...this.grid.place, chosen: this.chosen };
  }

  /** Show the grid's current item. */
  async show(chosen) {
    const { item, name } = this.grid;
    if (!item) return this.close();
    const zoomed = this.sample && !this.viewer.fitted;
    this.before = false;
    const ready = this.#ahead.get(item.sample);
    await this.#load(
      item.sample,
      ready?.revision === session.overview.revision ? ready.sample : undefined,
    ).catch((error) => {
      this.close();
      throw error;
    });
    const wanted = (paste) => (name === "pastes" ? paste.id === item.pastes[0].id : paste.status === "open");
    this.chosen = chosen ?? Math.max(this.sample.pastes.findIndex(wanted), 0);
    this.#render();
    if (zoomed && this.#box) this.viewer.focus(this.#box);
    else this.viewer.fit();
    this.#lookAhead().catch(() => {}); // a sample reports what is wrong when its turn comes
  }

  async #load(number, fetched) {
    const sample = fetched ?? (await get(`samples/${number}`));
    const wantsMask = $("opacity").valueAsNumber > 0 && !this.before;
    const loading = [picture(sample, this.before ? "before" : "after"), wantsMask && picture(sample, "mask")];
    [this.#image, this.#mask] = await Promise.all(loading);
    Object.assign(this, { sample, trial: null });
    this.#showLegend(sample).catch((error) => toast(error.message, true));
  }

  async #showLegend(sample) {
    const legend = await get(`samples/${sample.sample}/legend`);
    const entry = ([name, rgb]) => h("li", {}, h("i", { style: { background: `rgb(${rgb})` } }), name);
    if (sample === this.sample) fill($("legend"), legend.map(entry));
  }

  async #lookAhead() {
    const { items, upcoming, cursor } = this.grid;
    const [{ revision }, ahead] = [session.overview, (this.#ahead = new Map())];
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))); // paint this one first
    for (const item of [...items, ...upcoming].slice(cursor + 1, cursor + 1 + AHEAD)) {
      const sample = await get(`samples/${item.sample}`);
      ahead.set(item.sample, { sample, revision });
      await picture(sample, "after");
      if ($("opacity").valueAsNumber) await picture(sample, "mask");
    }
    if (this.#flips && this.sample?.pastes.length) await picture(this.sample, "before");
  }

  async refresh() {
    await Promise.all([this.#load(this.sample.sample), this.grid.refresh()]);
    this.#render();
  }

  async #showLayers() {
    await this.#load(this.sample.sample);
    this.#render();
  }

  get #box() {
    return this.paste?.box ?? this.grid.item.box;
  }

  async step(step) {
    await this.grid.step(step);
    await this.show();
  }

  choose(index) {
    this.chosen = clamp(index, 0, Math.max(this.sample.pastes.length - 1, 0));
    this.#render();
    if (!this.viewer.fitted && this.#box) this.viewer.focus(this.#box);
  }

  zoom() {
    if (this.viewer.fitted && this.#box) this.viewer.focus(this.#box);
    else this.viewer.fit();
  }

  async flip() {
    this.before = !this.before;
    this.#flips = true;
    await this.#showLayers();
  }

  async cycleMask() {
    $("opacity").value = OPACITIES.find((opacity) => opacity > $("opacity").valueAsNumber) ?? 0;
    await this.#showLayers();
  }

  toggleMarks() {
    this.marked = !this.marked;
    this.#render();
  }

  #changes(verdict) {
    const { sample, paste, grid } = this;
    if (verdict === "flagged" || (verdict === "open" && sample.verdict === "flagged"))
      return [sampleChange(sample, verdict)];
    if (grid.name === "donors") return [donorChange(grid.item, verdict)];
    if (paste) return judgePaste(sample.sample, paste, verdict);
    if (verdict === "accepted" || verdict === "open") return [sampleChange(sample, verdict)];
    throw new Error("It has no pastes. F flags its labels.");
  }

  #checkSeen() {
    if (this.before) throw new Error("This is the picture before pasting. Flip back with Space first.");
  }

  async judge(verdict, said = {}) {
    if (verdict === "accepted") this.#checkSeen();
    const changes = this.#changes(verdict);
    const subject = changes[0].kind === "sample" ? "the sample" : (this.paste?.label ?? this.grid.item.title);
    await decide(changes, describe(changes[0].verdict, subject, said.reason), this.place, said);
    await this.refresh();
    if (verdict !== "open" && verdict !== "flagged") await this.#advance();
  }

  async acceptRest() {
    this.#checkSeen();
    if (!this.sample.pastes.length) return this.judge("accepted");
    const changes = acceptRest(this.sample);
    await decide(changes, `Accepted ${plural(changes.length, "paste")}`, this.place);
    await this.refresh();
    await this.#advance();
  }

  /** Go to the sample's next open paste, or else to the grid's next open item. */
  async #advance() {
    const open = this.sample.pastes.flatMap((paste, index) => (paste.status === "open" ? [index] : []));
    if (open.length) return this.choose(open.find((index) => index > this.chosen) ?? open[0]);
    await this.grid.advance();
    await this.show();
  }

  startHorizon() {
    const { perspective, height } = this.sample;
    this.marked = true;
    this.#try(perspective?.horizon ?? { y0: height / 2, slope: 0 });
  }

  /** Lower the horizon by `drop` pixels in the middle, and its right end by `tilt` more. */
  nudge(drop, tilt) {
    this.#try({ y0: this.trial.y0 + drop - tilt, slope: this.trial.slope + (2 * tilt) / this.sample.width });
  }

  #try(line) {
    this.trial = round(line);
    this.before = false;
    this.#render();
    this.#previewing ??= this.#preview()
      .catch((error) => toast(error.message, true))
      .finally(() => (this.#previewing = null));
  }

  /** Have the server's own renderer draw the latest trial, skipping those that it has no time for. */
  async #preview() {
    for (let drawn; this.trial && this.trial !== drawn;) {
      drawn = this.trial;
      const sample = await get(`samples/${this.sample.sample}`, drawn);
      const image = await bitmap(
        address(`pictures/samples/${sample.sample}/trial`, { ...drawn, version: sample.version }),
      );
      if (!this.trial) return;
      [this.sample, this.#image, this.#mask] = [sample, image, null];
      this.#render();
    }
  }

  async saveHorizon() {
    const horizon = this.trial;
    if (!horizon) return;
    await this.#previewing;
    const kept = this.sample.pastes.filter((paste) => paste.status === "accepted").length;
    const message = `Corrected the horizon${kept ? ` (${plural(kept, "accepted paste")} not resized: O reopens)` : ""}`;
    await decide(
      [{ kind: "horizon", verdict: "corrected", sample: this.sample.sample, horizon }],
      message,
      this.place,
    );
    await this.refresh();
  }

  async withdrawHorizon() {
    await this.#previewing;
    await decide(
      [{ kind: "horizon", verdict: "open", sample: this.sample.sample }],
      "Went back to the estimated horizon",
      this.place,
    );
    await this.refresh();
  }

  async cancelHorizon() {
    await this.#previewing;
    await this.#showLayers();
  }

  #horizonText() {
    const { perspective, corrected } = this.sample;
    if (!perspective) return "No horizon was estimated. H sets one.";
    if (!perspective.horizon) return `No horizon: the view is ${perspective.view}. H sets one.`;
    if (this.trial) return "Open pastes resize as the horizon moves. Accepted ones stay.";
    if (corrected || perspective.sources?.[0] === "review") return "Horizon set by a reviewer";
    const { sigma, confidence } = perspective.horizon;
    return `Horizon: ${perspective.sources?.join(", ")}, ±${sigma.toFixed(1)} px, ${Math.round(100 * confidence)}% sure`;
  }

  #pasteRow(paste, index) {
    const { donor, doubts, said } = paste;
    const source = `${donor.sample}, object ${donor.object} (${donor.origin})`;
    return h(
      "li",
      { role: "option", "aria-selected": index === this.chosen, "data-status": paste.status },
      h("img", {
        src: `pictures/samples/${this.sample.sample}/donors/${paste.id}`,
        alt: "Its donor",
        loading: "lazy",
      }),
      h(
        "div",
        {},
        h(
          "div.row",
          {},
          h("b.clip", {}, paste.label),
          badge(paste) || h("span.doubt.clip", {}, doubts.join(", ")),
        ),
        h("div.quiet", {}, `scale ×${paste.scale.toFixed(2)} · score ${paste.score.toFixed(2)}`),
        h("div.quiet.clip", { title: source }, `from ${donor.sample} #${donor.object}`),
        said?.reviewer &&
          h("div.clip", { title: said.comment }, said.reviewer, said.comment && `: ${said.comment}`),
      ),
    );
  }

  #render() {
    const { sample, grid, trial } = this;
    const { id, split, width, height, note, said, perspective, pastes } = sample;
    const boxes = pastes.map(({ box, status, label }, index) => ({
      box,
      status,
      name: label,
      chosen: index === this.chosen,
    }));
    if (grid.name === "donors")
      boxes.push({ box: grid.item.box, status: grid.item.status, name: grid.item.title, chosen: true });
    this.viewer.scene = {
      width,
      height,
      boxes,
      image: this.#image,
      mask: this.#mask,
      opacity: $("opacity").valueAsNumber,
      marked: this.marked,
      horizon: trial ?? perspective?.horizon,
      sigma: trial ? 0 : (perspective?.horizon?.sigma ?? 0),
      points: perspective?.vanishing_points ?? [],
    };
    this.viewer.draw();
    fill(
      $("mode"),
      trial
        ? "Moving the horizon"
        : this.before
          ? "Before pasting"
          : pastes.length
            ? "After pasting"
            : "No pastes",
    );
    fill(
      $("facts"),
      h("div.row", {}, h("h2.clip", { title: id }, id), badge(sample)),
      h("p.quiet", {}, `${split} · ${width}×${height} · ${plural(pastes.length, "paste")}`),
      h("p.quiet", {}, this.#horizonText()),
      note && h("p.doubt", {}, note),
      said?.comment && h("p", {}, `${said.reviewer}: ${said.comment}`),
    );
    fill(
      $("pastes"),
      pastes.map((paste, index) => this.#pasteRow(paste, index)),
    );
    $("pastes").children[this.chosen]?.scrollIntoView({ block: "nearest" });
    $("detail-view").dataset.sample = id;
  }
}
