// The live health panel. It fills the element that has a data-health attribute,
// whose value is the URL that the handler is mounted on, and fires a bubbling
// "health" event with the health map each time that it has painted one.
//
// Text reaches the page through text nodes alone.

const LEVELS = {
  HEALTHY: { word: "Healthy", tone: "ok", rank: 0 },
  RECOVERING: { word: "Recovering", tone: "busy", rank: 1 },
  DEGRADED: { word: "Degraded", tone: "warn", rank: 2 },
  CRITICAL: { word: "Critical", tone: "bad", rank: 3 },
  DOWN: { word: "Down", tone: "down", rank: 4 },
};
const PAUSED = { word: "Paused", tone: "paused" };
const ACTIONS = { approve: "Approve", resume: "Resume", probe: "Probe now", pause: "Pause" };
const MAX_ROWS = 200;
const FILTER_FROM = 15; // subsystems
const MAX_HISTORY = 100;
const MAX_TRAIL = 3;
const POLL_MS = 5000; // A failed probe moves the next one and is no event.
const SILENCE_MS = 40000; // The server pings every 15 s.

// locate resolves a URL against the page's, without any credentials in it:
// fetch refuses those.
export const locate = (path) => new URL(path, location.origin + location.pathname);

export function span(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 172800) return `${Math.floor(s / 3600)} h ${Math.floor((s % 3600) / 60)} min`;
  return `${Math.floor(s / 86400)} days`;
}

// clock gives a time in the reader's zone, with the date unless it is today's.
export function clock(at) {
  const today = at.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  return at.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
}

// coalesce returns a function that runs job, never twice at once, and once more
// if it was called meanwhile.
export function coalesce(job) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}

function el(tag, props, ...children) {
  const node = Object.assign(document.createElement(tag), props);
  node.append(...children);
  return node;
}

// setText leaves equal text alone, so that a selection survives a repaint.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

function setState(node, { word, tone }) {
  setText(node, word);
  node.dataset.tone = tone;
  return node;
}

const stateOf = (change) => (change.paused ? PAUSED : LEVELS[change.to]);
const weight = (s) => LEVELS[s.level].rank + (s.paused ? 0.5 : 0);

class Panel {
  rows = new Map();
  past = []; // the changes, the oldest first
  lastID = "";
  failures = 0;

  constructor(root) {
    this.root = root;
    this.base = locate(root.dataset.health);
    this.link = el("span", { className: "state soft health-link", role: "status" });
    this.overall = el("h2", {}, root.dataset.title ?? "");
    this.problem = el("p", { className: "state health-problem", role: "alert", hidden: true });
    this.problem.dataset.tone = "bad";
    this.filter = el("input", {
      type: "search", className: "health-filter", placeholder: "Filter by name", ariaLabel: "Filter subsystems by name",
      hidden: true, oninput: () => this.paint(),
    });
    this.list = el("ul", { className: "rows health-rows" });
    this.note = el("p", { className: "empty", hidden: true });
    this.history = el("ol", { className: "rows", tabIndex: 0, ariaLabel: "Recent changes" });
    this.changes = el("details", { className: "health-history", open: true, hidden: true },
      el("summary", {}, "Recent changes"), this.history);
    this.speaker = el("p", { className: "unseen", role: "status" });
    root.replaceChildren(el("header", {}, this.overall, this.link),
      this.problem, this.filter, this.list, this.note, this.changes, this.speaker);

    setState(this.link, { word: "Connecting", tone: "idle" });
    document.addEventListener("visibilitychange", () => this.connect());
    setInterval(() => this.tick(), 1000);
    setInterval(this.refresh, POLL_MS);
    this.connect();
  }

  // connect replaces the stream. It does not leave that to the browser, which
  // gives up for good after an error status. A hidden tab holds no stream, since
  // browsers allow only six connections to a host; it catches up when shown.
  connect() {
    this.source?.close();
    clearTimeout(this.timer);
    if (document.hidden) return;
    const url = new URL("events", this.base);
    if (this.lastID) url.searchParams.set("last_event_id", this.lastID);
    this.source = new EventSource(url);
    const alive = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.lost(), SILENCE_MS);
    };
    const on = (type, handle) => this.source.addEventListener(type, (event) => {
      alive();
      this.lastID = event.lastEventId || this.lastID;
      handle(event.data && JSON.parse(event.data));
    });
    alive();
    on("ping", () => {});
    on("open", () => {
      this.failures = 0;
      setState(this.link, { word: "Live", tone: "idle" });
      if (this.map) this.refresh();
    });
    on("snapshot", (snapshot) => {
      this.past = [];
      this.history.replaceChildren();
      snapshot.history.forEach((change) => this.remember(change));
      this.show(snapshot);
    });
    on("change", (change) => {
      this.speaker.textContent = this.remember(change);
      this.refresh();
    });
    this.source.onerror = () => this.lost();
  }

  lost() {
    this.source.close();
    clearTimeout(this.timer);
    setState(this.link, { word: "Reconnecting: this may be out of date", tone: "warn" });
    const wait = Math.min(10000, 500 * 2 ** this.failures++);
    this.timer = setTimeout(() => this.connect(), wait * (0.5 + Math.random() / 2));
  }

  refresh = coalesce(async () => {
    try {
      const response = await fetch(new URL("degradation", this.base), { signal: AbortSignal.timeout(10000) });
      if (response.ok) this.show(await response.json());
    } catch {
      // The stream fails too, and says so.
    }
  });

  async act(action, name) {
    const url = new URL(action, this.base);
    url.searchParams.set("subsystem", name);
    try {
      const response = await fetch(url, { method: "POST" });
      if (!response.ok) throw new Error(await response.text());
      setText(this.problem, "");
    } catch (error) {
      setText(this.problem, `Could not ${action} ${name}: ${error.message}`);
      this.problem.scrollIntoView({ block: "nearest" });
    }
    this.refresh();
  }

  remember(change) {
    const at = new Date(change.at);
    const what = el("p", {}, el("b", {}, change.subsystem), " ");
    if (change.from !== change.to) what.append(el("span", { className: "soft" }, `${LEVELS[change.from].word} → `));
    what.append(setState(el("span", { className: "state" }), stateOf(change)));
    const item = el("li", {}, el("time", { className: "soft", dateTime: change.at, title: at.toString() }, clock(at)), what);
    if (change.reason) item.append(el("p", { className: "soft" }, change.reason));
    this.history.prepend(item);
    this.history.children[MAX_HISTORY]?.remove();
    this.past = [...this.past.slice(1 - MAX_HISTORY), change];
    this.changes.hidden = false;
    return what.textContent;
  }

  show(map) {
    this.map = map;
    this.skew = Date.parse(map.now) - Date.now();
    this.paint();
    this.root.dispatchEvent(new CustomEvent("health", { bubbles: true, detail: map }));
  }

  // paint updates rows in place, the worst first, so that focus stays put.
  paint() {
    const all = Object.entries(this.map.subsystems);
    const wanted = this.filter.value.trim().toLowerCase();
    const found = all.filter(([name]) => name.toLowerCase().includes(wanted))
      .sort(([a, x], [b, y]) => weight(y) - weight(x) || (a < b ? -1 : 1));
    const shown = new Map(found.slice(0, MAX_ROWS));
    const focused = document.activeElement;
    const focusedRow = [...this.rows.values()].find((row) => row.node.contains(focused));
    for (const [name, row] of this.rows) {
      if (shown.has(name)) continue;
      row.node.remove();
      this.rows.delete(name);
    }
    [...shown].forEach(([name, state], i) => {
      if (!this.rows.has(name)) this.rows.set(name, new Row(name, (action) => this.act(action, name)));
      const row = this.rows.get(name);
      row.paint(state, this.map.actions, this.past.filter((change) => change.subsystem === state.subsystem));
      if (this.list.children[i] !== row.node) this.list.insertBefore(row.node, this.list.children[i] ?? null);
    });
    if (focusedRow) (focused.hidden ? focusedRow.node.querySelector("button:not([hidden])") : focused)?.focus({ preventScroll: true });

    this.filter.hidden = all.length < FILTER_FROM && !wanted;
    let note = found.length > MAX_ROWS ? `${found.length - MAX_ROWS} more. Filter by name to find them.` : "";
    if (!found.length) note = all.length ? "No subsystem has that name." : "No subsystem has reported yet.";
    setText(this.note, note);
    if (!this.root.dataset.title) {
      const level = LEVELS[this.map.level];
      const ailing = all.filter(([, state]) => state.level !== "HEALTHY").length;
      this.overall.className = "state";
      setState(this.overall, { ...level, word: level.word + (ailing ? `: ${ailing} of ${all.length} not healthy` : "") });
      document.title = `${level.word} · System health`;
    }
    this.tick();
  }

  tick() {
    for (const row of this.rows.values()) row.tick(Date.now() + this.skew);
  }
}

class Row {
  constructor(name, act) {
    this.level = el("span", { className: "state" });
    this.age = el("span", { className: "soft" });
    this.reason = el("p", { className: "health-reason" });
    this.probe = el("p", { className: "soft health-probe" });
    this.trail = el("p", { className: "soft health-trail" });
    this.buttons = Object.entries(ACTIONS).map(([action, word]) =>
      el("button", { type: "button", value: action, ariaLabel: `${word}: ${name}`, onclick: () => act(action) }, word));
    this.node = el("li", {},
      el("div", { className: "health-name" }, el("h3", {}, name), el("span", {}, this.level, " ", this.age)),
      this.reason, this.probe, el("div", { className: "health-actions" }, ...this.buttons), this.trail);
    this.node.dataset.subsystem = name;
  }

  paint(state, actions, changes) {
    this.state = state;
    const ailing = state.level !== "HEALTHY" || state.paused;
    const level = state.paused ? PAUSED : LEVELS[state.level];
    setState(this.level, level);
    this.node.dataset.tone = level.tone;
    this.node.classList.toggle("ailing", ailing);
    setText(this.reason, ailing ? state.reason ?? "" : "");
    this.probe.hidden = !ailing;
    const stays = changes.slice(1).map((next, i) =>
      `${stateOf(changes[i]).word.toLowerCase()} for ${span(Date.parse(next.at) - Date.parse(changes[i].at))}`);
    setText(this.trail, stays.length ? `Before that: ${stays.slice(-MAX_TRAIL).join(", then ")}` : "");
    const offered = { approve: state.awaiting_approval, resume: state.paused, probe: ailing && !state.paused && !state.awaiting_approval, pause: !state.paused };
    for (const button of this.buttons) {
      button.hidden = !(actions && offered[button.value]);
      button.className = { approve: "primary", resume: "primary", pause: ailing ? "" : "quiet" }[button.value] ?? "";
    }
  }

  tick(now) {
    const { since, paused, awaiting_approval: held, probing, next_probe_at: next } = this.state;
    setText(this.age, since ? `for ${span(now - Date.parse(since))}` : "");
    if (this.probe.hidden) return;
    const wait = Date.parse(next) - now;
    let text = wait > 500 ? `Next probe in ${span(wait)}` : "A probe is due";
    if (probing) text = "Probing";
    if (held) text = "Waiting for approval";
    if (paused) text = "No calls until it is resumed";
    setText(this.probe, text);
  }
}

for (const root of document.querySelectorAll("[data-health]")) new Panel(root);
