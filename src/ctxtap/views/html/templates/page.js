const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The theme

// A report opened from a file may have no storage.
try { root.dataset.theme = localStorage.theme ?? ""; } catch {}

function switchTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark;
  root.dataset.theme = isDark ? "light" : "dark";
  try { localStorage.theme = root.dataset.theme; } catch {}
}

// Landing on a place in the text

function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
  const focusable = element.matches("details") ? element.firstElementChild : element;
  focusable.focus({ preventScroll: true });
  element.scrollIntoView({ block: element.matches("mark") ? "center" : "start" });
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target) return;
  if (target.matches(".anchor")) {
    reveal(nextMark(target));
  } else if (target.id !== "main") {
    // A search can match what a reply did, which is only said at the top of the page.
    const said = target.id === "reply" ? one(".replied mark") : null;
    reveal(one("mark.match", target) ?? one("mark", target) ?? said ?? target);
  }
}

function nextMark(anchor) {
  let sibling = anchor.nextElementSibling;
  while (sibling && !sibling.matches("mark")) sibling = sibling.nextElementSibling;
  return sibling ?? anchor;
}

// A long block scrolls by itself, and should open at what is marked in it.
function scrollBlocksToMarks() {
  for (const body of all(".block[open] > .body")) {
    const mark = one("mark.cause", body) ?? one("mark", body);
    if (!mark) continue;
    const offset = mark.getBoundingClientRect().top - body.getBoundingClientRect().top;
    if (offset > body.clientHeight - 40) body.scrollTop += offset - body.clientHeight / 2;
  }
}

function moveAmongMarks(step) {
  const marks = all("main mark[tabindex]");
  const at = marks.indexOf(document.activeElement);
  if (marks.length) reveal(marks.at(at < 0 && step < 0 ? -1 : (at + step) % marks.length));
}

// Lists, trees and charts

function moveAmongRows(step) {
  const pane = document.activeElement.closest("aside") ?? (one("main [data-row]") ? one("main") : document);
  const rows = all("[data-row]", pane).filter((row) => row.checkVisibility());
  const focusedRow = document.activeElement.closest("tr, .change");
  let at = rows.findIndex((row) => focusedRow?.contains(row));
  if (at < 0) at = rows.findIndex((row) => row.matches("[aria-current]"));
  rows[at < 0 ? 0 : clamp(at + step, 0, rows.length - 1)]?.focus();
}

function moveInPicture(event) {
  const picture = event.target.closest("[data-steps]");
  if (!picture) return;
  const steps = all("[data-tip]", picture);
  const step = event.key === "ArrowRight" ? 1 : -1;
  steps[clamp(steps.indexOf(event.target) + step, 0, steps.length - 1)].focus();
  event.preventDefault();
}

function applyFolds(table) {
  let foldedDepth = Infinity;
  for (const row of table.tBodies[0].rows) {
    const depth = Number(row.dataset.depth ?? 0);
    row.hidden = depth > foldedDepth;
    if (!row.hidden) foldedDepth = one(".fold[aria-expanded=false]", row) ? depth : Infinity;
  }
}

function setFold(button, isOpen) {
  button.setAttribute("aria-expanded", isOpen);
  applyFolds(button.closest("table"));
}

// Each click loads a new page, and the list must not seem to move.
function keepListInPlace() {
  const list = one("aside");
  if (!list) return;
  list.scrollTop = sessionStorage.listScroll ?? 0;
  const row = one("[aria-current]", list)?.closest("tr");
  const offset = row ? row.getBoundingClientRect().top - list.getBoundingClientRect().top : 0;
  if (offset < 0 || offset > list.clientHeight - 40) list.scrollTop += offset - list.clientHeight / 3;
  addEventListener("pagehide", () => { sessionStorage.listScroll = one("aside").scrollTop; });
}

// Tooltips

function showTooltip({ target }) {
  const tooltip = one("#tooltip");
  const owner = target.closest?.("[data-tip]");
  one("[aria-describedby=tooltip]")?.removeAttribute("aria-describedby");
  tooltip.hidden = !owner;
  if (!owner) return;
  owner.setAttribute("aria-describedby", "tooltip");
  tooltip.textContent = owner.dataset.tip;
  const box = owner.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const fitsBelow = box.bottom + height + 8 < innerHeight;
  tooltip.style.left = `${clamp(box.left + box.width / 2 - width / 2, 8, root.clientWidth - width - 8)}px`;
  tooltip.style.top = `${fitsBelow ? box.bottom + 6 : Math.max(box.top - height - 6, 0)}px`;
}

// Raw bodies, which are fetched only when they are opened

const LONGEST_RAW_BODY = 500_000;

// Parsing would round long numbers and reorder keys, so this only adds white space.
function indented(json) {
  let depth = 0;
  const lineBreak = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[\]|[{}[\]]|, ?/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + lineBreak();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return lineBreak() + token;
    }
    return token.startsWith(",") ? `,${lineBreak()}` : token;
  });
}

async function loadRawBody({ target }) {
  const place = target.dataset.raw && target.open && one("pre:empty", target);
  if (!place) return;
  const body = await fetch(target.dataset.raw).then((response) => response.text(), () => "ctxtap ui has stopped.");
  const shown = body.slice(0, LONGEST_RAW_BODY).trimEnd();
  const isOneLineOfJson = shown.startsWith("{") && !shown.includes("\n");
  place.textContent = (isOneLineOfJson ? indented(shown) : shown) + (body.length > LONGEST_RAW_BODY ? "\n…" : "");
}

// Live updates

const PULSE_MS = 1500;

function tell(text) {
  const status = one("#status");
  if (status.textContent !== text) status.textContent = text;
  status.className = text === "Live" ? "live" : "";
}

function redraw(old, fresh) {
  const name = (element) => element.id || element.getAttribute("href") || element.closest("[id]").id + element.tagName;
  const focusables = (pane) => all("a, button, summary", pane);
  const focused = old.contains(document.activeElement) && name(document.activeElement);
  const wasOpen = new Map(all("details", old).map((fold) => [fold.id, fold.open]));
  const folded = all(".fold[aria-expanded=false]", old).map((button) => button.id);
  const { scrollTop } = old;
  old.replaceWith(fresh);
  all("details", fresh).forEach((fold) => { fold.open = wasOpen.get(fold.id) ?? fold.open; });
  all(".fold", fresh).filter(({ id }) => folded.includes(id)).forEach((button) => setFold(button, false));
  focusables(fresh).find((element) => name(element) === focused)?.focus({ preventScroll: true });
  fresh.scrollTop = scrollTop;
}

// Returns what to tell the reader.
async function catchUp() {
  const { dataset } = document.body;
  const pulse = await (await fetch("/pulse")).text();
  if (pulse === dataset.pulse) return "Live";
  if (!dataset.follows) return "The store has changed. Reload to see it.";
  const isBusy = document.activeElement.matches(".panes :is(input, select, textarea)") || !getSelection().isCollapsed;
  if (isBusy) return "Updates wait while you type or select.";
  const hasSameRuns = pulse.split("/")[1] === dataset.pulse.split("/")[1];
  const isListEnough = dataset.follows === "list" && hasSameRuns;
  const response = await fetch(isListEnough ? one("aside").dataset.source : location.href);
  if (!response.ok) return "This page could not be updated. Reload to see why.";
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const pane of ["main", "aside"]) {
    if (one(pane) && one(pane, fresh)) redraw(one(pane), one(pane, fresh));
  }
  if (!isListEnough) scrollBlocksToMarks();
  Object.assign(dataset, fresh.body.dataset);
  return "Live";
}

async function follow() {
  if (!document.hidden) tell(await catchUp().catch(() => "Not live: ctxtap ui has stopped."));
  setTimeout(follow, PULSE_MS);
}

// Keys and clicks

const keys = {
  j: () => moveAmongRows(1),
  k: () => moveAmongRows(-1),
  n: () => moveAmongMarks(1),
  p: () => moveAmongMarks(-1),
  t: switchTheme,
  u: () => one("[rel=up]")?.click(),
  "[": () => one("main [rel=prev]")?.click(),
  "]": () => one("main [rel=next]")?.click(),
  "/": () => one("#search")?.focus(),
};

function onKey(event) {
  const { key, target } = event;
  const isTyping = target.matches("input, select, textarea");
  if (key === "Escape") {
    one("#tooltip").hidden = true;
    if (isTyping) target.blur();
  } else if (key === "Enter" && target.matches("textarea") && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    target.form.requestSubmit();
  } else if (isTyping || event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (key === "ArrowLeft" || key === "ArrowRight") {
    moveInPicture(event);
  } else if (keys[key]) {
    event.preventDefault();
    keys[key]();
  }
}

async function onClick({ target }) {
  const link = target.closest("a");
  if (link) {
    // The browser reports no change when the same place is asked for again.
    if (link.getAttribute("href") === location.hash) setTimeout(revealTarget);
  } else if (target.id === "theme") {
    switchTheme();
  } else if (target.id === "unfold") {
    const opens = target.textContent === "Open all";
    all(".chat details").forEach((block) => { block.open = opens; });
    target.textContent = opens ? "Close all" : "Open all";
  } else if (target.matches(".fold")) {
    setFold(target, target.getAttribute("aria-expanded") === "false");
  } else if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
    setTimeout(() => { target.textContent = "Copy"; }, 1200);
  } else if (getSelection().isCollapsed) {
    target.closest(".list:not(.rules) tbody tr")?.querySelector("[data-row], .fold")?.click();
  }
}

addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("mouseover", showTooltip);
addEventListener("focusin", showTooltip);
addEventListener("toggle", loadRawBody, true);
addEventListener("hashchange", revealTarget);
// The browser scrolls to an anchor by itself until the page has loaded, and would undo ours.
addEventListener("load", revealTarget);
keepListInPlace();
scrollBlocksToMarks();
if (document.body.dataset.pulse) {
  tell("Live");
  setTimeout(follow, PULSE_MS);
}
