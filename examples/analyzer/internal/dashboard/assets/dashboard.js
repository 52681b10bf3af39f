// Keeps the server's pages current, and shows their times in the reader's zone.
// Importing the health page's script also starts its panel.
import { clock, coalesce, locate, span } from "../api/health/health.js";

const REFRESH_MS = 5000;

function showTimes() {
  for (const time of document.querySelectorAll("time.ago, main time:not([title])")) {
    const at = new Date(time.dateTime), age = Date.now() - at;
    const text = !time.classList.contains("ago") ? clock(at) : age < -1000 ? `in ${span(-age)}` : age < 60000 && age > 0 ? "just now" : `${span(age)} ago`;
    if (time.textContent !== text) time.textContent = text;
    time.title = at.toString();
  }
  for (const title of document.querySelectorAll("svg title[data-at]")) {
    title.textContent = `${clock(new Date(title.dataset.at))}, ${title.textContent}`;
    title.removeAttribute("data-at");
  }
}

// served holds each live region as the server last sent it.
const served = new Map([...document.querySelectorAll("[data-live]")].map((region) => [region.id, region.innerHTML]));

// replace keeps what the reader has opened and focused. It waits while they
// have text selected.
function replace(region, fresh) {
  const selection = getSelection();
  if (served.get(region.id) === fresh.innerHTML || (!selection.isCollapsed && selection.containsNode(region, true))) return;
  served.set(region.id, fresh.innerHTML);
  for (const { id, open } of region.querySelectorAll("details")) fresh.querySelector(`[id="${id}"]`)?.toggleAttribute("open", open);
  const name = (node) => node.getAttribute("href") ?? node.ariaLabel ?? node.parentNode.id + node.tagName;
  const focused = region.contains(document.activeElement) && name(document.activeElement);
  region.replaceChildren(...fresh.childNodes);
  [...region.querySelectorAll("a, button, summary, pre")].find((node) => name(node) === focused)?.focus({ preventScroll: true });
}

// refresh has the browser parse the page as it arrives: the content security
// policy forbids turning a string into markup.
const refresh = coalesce(async () => {
  if (document.hidden) return;
  const request = new XMLHttpRequest();
  request.open("GET", locate(location.search));
  Object.assign(request, { responseType: "document", timeout: 30000 });
  await new Promise((done) => {
    request.onloadend = done;
    request.send();
  });
  document.getElementById("stale").hidden = request.status === 200;
  if (request.status !== 200) return;
  for (const id of served.keys()) {
    const fresh = request.response.getElementById(id);
    if (fresh) replace(document.getElementById(id), fresh);
  }
  showTimes();
});

showTimes();
setInterval(showTimes, 1000);
if (document.querySelector("main [data-live]")) {
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", refresh);
}

// The tiles follow the panel at once when a level changes.
let levels;
document.addEventListener("health", ({ detail }) => {
  const now = JSON.stringify(Object.entries(detail.subsystems).map(([name, s]) => [name, s.level, s.paused]));
  if (levels && levels !== now) refresh();
  levels = now;
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input")) return;
  event.preventDefault();
  document.getElementById("search").select();
});
