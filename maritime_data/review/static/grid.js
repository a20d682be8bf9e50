// The grids of pastes, samples and donors. A page always fits the window, so all of it is seen.

import { get, tab } from "./api.js";
import { $, badge, clamp, count, fill, h, plural, toast } from "./dom.js";
import {
  acceptRest,
  decide,
  describe,
  donorChange,
  judgePaste,
  refreshOverview,
  sampleChange,
  session,
} from "./session.js";

const TILE = { pastes: [190, 215], donors: [150, 175], samples: [330, 215] };
const MAX_PAGE = 120;
const STATUSES = {
  pastes: ["open", "accepted", "rejected", "banned", "displaced"],
  donors: ["open", "accepted", "banned"],
  samples: ["open", "accepted", "rejected", "flagged", "corrected"],
};

/** Corners around a box, clear of the paste's edge, which is what has to be judged. */
function corners([left, top, right, bottom], aspect) {
  const gap = aspect === 1 ? 0.035 : 0.006;
  const [x0, x1, y0, y1] = [left - gap, right + gap, top - gap * aspect, bottom + gap * aspect];
  const [dx, dy] = [Math.min((x1 - x0) / 3, 0.06), Math.min((y1 - y0) / 3, 0.06 * aspect)];
  const corner = (x, y, across, down) => `M${x + across} ${y}H${x}v${down}`;
  return (
    corner(x0, y0, dx, dy) + corner(x1, y0, -dx, dy) + corner(x0, y1, dx, -dy) + corner(x1, y1, -dx, -dy)
  );
}

export class Grid {
  name = "pastes";
  items = [];
  /** The items that the next page is likely to have. */
  upcoming = [];
  cursor = 0;
  position = 0;
  matching = 0;
  columns = 1;
  size = 1;
  before = false;
  /** Whether the page came from a partial index, so that more doubtful items may lie before it. */
  provisional = false;
  #images = new Map();

  /** `run` queues work, and `open` shows the current item in detail. */
  constructor(run, open) {
    this.run = run;
    this.open = open;
    $("filters").onchange = () => run(() => this.load());
  }

  get item() {
    return this.items[this.cursor];
  }

  get place() {
    const { name, cursor, position, matching } = this;
    return { name, cursor, position, matching, numbers: this.items.map((item) => item.number) };
  }

  /** Whether every picture of the page has arrived or failed. */
  get shown() {
    return [...this.#images.values()].every((image) => image.complete);
  }

  async show(name) {
    this.name = name;
    this.showFilters();
    await this.load();
  }

  showFilters() {
    const { grids, splits, sources } = session.overview;
    const choices = {
      status: STATUSES[this.name].map((status) => [status, status]),
      label: grids[this.name]?.classes ?? [],
      split: [...splits.entries()],
      source: [...sources.entries()],
    };
    for (const select of $("filters").elements) {
      const options = [["", "all"], ...choices[select.name]];
      if (select.dataset.options === JSON.stringify(options)) continue;
      const chosen = select.length ? select.value : select.name === "status" ? "open" : "";
      fill(
        select,
        options.map(([value, text]) => h("option", { value }, text)),
      );
      select.dataset.options = JSON.stringify(options);
      select.value = options.some(([value]) => `${value}` === chosen) ? chosen : "";
    }
  }

  /** Choose the rows and columns for the window. */
  measure() {
    const { width, height } = $("tiles").getBoundingClientRect();
    if (!width) return;
    const [across, down] = TILE[this.name];
    const columns = clamp(Math.round(width / across), 1, 20);
    const rows = clamp(
      Math.round(height / ((down * width) / columns / across)),
      1,
      Math.floor(MAX_PAGE / columns),
    );
    Object.assign(this, { columns, size: columns * rows });
    $("tiles").style.setProperty("--columns", columns);
    $("tiles").style.setProperty("--rows", rows);
  }

  #fetch(more) {
    const filters = Object.fromEntries(new FormData($("filters")));
    return get(`pages/${this.name}`, { ...filters, size: this.size, tab, ...more });
  }

  /** Show the page `after` or `before` an item, or the first one. Past the end, it starts again. */
  async load(from = {}) {
    this.measure();
    const exists = this.name in session.overview.grids;
    let page = exists ? await this.#fetch({ ...from, hold: true }) : { items: [], position: 0, matching: 0 };
    if (!page.items.length && page.matching) page = await this.#fetch({ hold: true });
    Object.assign(this, page, { cursor: 0, upcoming: [], provisional: !session.overview.complete });
    this.render();
    this.#prefetch().catch(() => {}); // the page itself reports what is wrong, when its turn comes
  }

  async #prefetch() {
    const { items } = this;
    if (!items.length) return;
    if (!$("grid-view").hidden)
      await Promise.allSettled([...this.#images.values()].map((image) => image.decode()));
    this.upcoming = (await this.#fetch({ after: items.at(-1).number })).items;
    for (const { picture } of this.upcoming) {
      if ($("grid-view").hidden || this.items[0]?.number !== items[0].number) return;
      await (await fetch(picture)).blob();
    }
  }

  /** Fetch the same items again: decided ones keep their place until the page is turned. */
  async refresh(numbers = this.place.numbers) {
    const items = numbers.length ? get(`items/${this.name}`, { numbers: numbers.join(" ") }) : [];
    [this.items] = await Promise.all([items, refreshOverview()]);
    this.render();
  }

  /** Follow the window's size. A page that no longer fits is cut, and never grows by unseen items. */
  refit() {
    this.measure();
    if (this.items.length <= this.size) return;
    this.items = this.items.slice(0, this.size);
    this.render();
    this.select(this.cursor);
  }

  async restore({ numbers, ...place }) {
    Object.assign(this, place);
    this.showFilters();
    await this.refresh(numbers);
  }

  async turn(step) {
    const restart = !this.items.length || (this.provisional && session.overview.complete);
    await this.load(
      restart ? {} : step > 0 ? { after: this.items.at(-1).number } : { before: this.items[0].number },
    );
  }

  /** Go to the next or the previous item, over the edge of the page if need be. */
  async step(step) {
    if (this.items[this.cursor + step]) return this.select(this.cursor + step);
    const first = this.items[0]?.number;
    await this.turn(step);
    const index = this.items.findIndex((item) => item.number === first);
    if (step < 0) this.select((index < 0 ? this.items.length : index) - 1);
  }

  select(index) {
    this.cursor = clamp(index, 0, Math.max(this.items.length - 1, 0));
    [...$("tiles").querySelectorAll(".tile")].forEach((tile, at) => (tile.ariaSelected = at === this.cursor));
  }

  /** Move on after a verdict: to the page's next open item, and to the next page when none is left. */
  async advance() {
    if ($("filters").elements.status.value !== "open") return this.step(1);
    const open = this.items.flatMap((item, index) => (item.status === "open" ? [index] : []));
    if (open.length) this.select(open.find((index) => index > this.cursor) ?? open[0]);
    else await this.turn(1);
  }

  flip() {
    this.before = !this.before;
    toast(this.before ? "Before pasting" : "After pasting");
    this.render();
  }

  #checkSeen(item) {
    if (this.before) throw new Error("These are the pictures before pasting. Flip back with Space first.");
    return this.#images.get(item.picture)?.naturalWidth > 0;
  }

  #changes(item, verdict) {
    if (this.name === "donors") return [donorChange(item, verdict)];
    if (verdict === "flagged") return [sampleChange(item, verdict)];
    if (this.name === "pastes") return judgePaste(item.sample, item.pastes[0], verdict);
    if (verdict === "accepted") return acceptRest(item);
    if (verdict === "banned") throw new Error("Open the sample with Enter, and choose a paste first.");
    if (verdict === "rejected" && !item.pastes.length)
      throw new Error("It has no pastes. F flags its labels.");
    if (verdict === "open" && item.verdict !== "open") return [sampleChange(item, verdict)];
    const pastes = item.pastes.filter(({ status }) =>
      verdict === "open" ? status !== "banned" : status === "open",
    );
    return pastes.flatMap((paste) => judgePaste(item.sample, paste, verdict));
  }

  async judge(verdict, said = {}) {
    const { item } = this;
    if (!item) return;
    if (this.name === "donors" && verdict === "flagged")
      throw new Error("Open its sample with Enter to flag it.");
    if (verdict === "accepted") {
      await this.#images
        .get(item.picture)
        ?.decode()
        .catch(() => {});
      if (!this.#checkSeen(item)) throw new Error("Its picture did not load. Enter shows why.");
    }
    const subject = verdict === "flagged" ? "the sample" : item.title;
    await decide(this.#changes(item, verdict), describe(verdict, subject, said.reason), this.place, said);
    await this.refresh();
    if (verdict === "open" || (verdict === "flagged" && this.name === "pastes")) return;
    await this.advance();
  }

  async acceptPage() {
    const seen = this.items.filter((item) => item.status === "open" && this.#checkSeen(item));
    const message = `Accepted ${plural(seen.length, this.name.slice(0, -1))}`;
    await decide(seen.flatMap(acceptRest), message, this.place);
    await refreshOverview();
    await this.turn(1);
  }

  #image(item, kept) {
    const src = this.before && this.name !== "donors" ? `${item.picture}&before=true` : item.picture;
    const onerror = (event) => event.target.closest(".tile")?.classList.add("failed");
    const loading = $("grid-view").hidden ? "lazy" : "eager"; // the detail view needs the server more
    const usable = kept.has(src) && (kept.get(src).naturalWidth || !kept.get(src).complete);
    const image = usable ? kept.get(src) : h("img", { loading, src, alt: "", draggable: false, onerror });
    this.#images.set(src, image);
    return image;
  }

  #tile(item, index, kept) {
    const aspect = item.aspect ?? 1;
    const marks = item.marks.map((box, at) =>
      h("path", { d: corners(box, aspect), "data-status": item.pastes[at].status }),
    );
    const line = item.line && h("path.horizon", { d: `M0 ${item.line[0]}L1 ${item.line[1]}` });
    const drawing = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, marks, line);
    const onclick = () => this.run(() => (index === this.cursor ? this.open() : this.select(index)));
    return h(
      item.aspect ? "div.tile" : "div.tile.square",
      { role: "option", "aria-selected": index === this.cursor, "data-status": item.status, onclick },
      h(
        "div.frame",
        {},
        h("div.picture", { style: { "--aspect": aspect } }, this.#image(item, kept), drawing),
      ),
      h("div.caption", {}, h("span.clip", {}, item.title), h("span.quiet", {}, item.subtitle)),
      badge(item) ||
        (item.doubts.length > 0 && h("span.doubt.clip", { title: item.doubts.join(", ") }, item.doubts[0])),
    );
  }

  #nothing() {
    const { grids, working, trouble } = session.overview;
    const grid = grids[this.name];
    const [title, hint] = !grid
      ? working
        ? ["Finding the donors", "They are kept, so that this is quick next time."]
        : ["No donors", trouble]
      : grid.counts.open || working
        ? ["Nothing matches these filters", "Press / to change them."]
        : [`All ${this.name} are reviewed`, "Write the result with: maritime-data apply-review DATASET OUT"];
    return h("div.empty", {}, h("h2", {}, title), h("p.quiet", {}, hint));
  }

  render() {
    const kept = this.#images;
    this.#images = new Map();
    fill(
      $("tiles"),
      this.items.length ? this.items.map((item, index) => this.#tile(item, index, kept)) : this.#nothing(),
    );
    const range = `${count(this.position + 1)}–${count(this.position + this.items.length)} of ${count(this.matching)}`;
    fill($("position"), this.items.length > 0 && [range, h("span.wide", {}, ", most doubtful first")]);
  }
}
