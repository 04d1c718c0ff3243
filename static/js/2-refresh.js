// @ts-check

const refreshGap = 400;
const refreshRetry = 3000;
const refreshTimeout = 15000;

/** What keeps the page from being current: its socket, its last refresh, or both. */
const trouble = { socket: false, refresh: false };
/** Milliseconds that a busy server has asked the page to wait, or 0. */
let busyFor = 0;
let refreshing = false;
let refreshWanted = false;
/** The edition that the server last told of, by which it can share one rendering among viewers. */
let edition = "";

/** Fetches the page again and patches its live parts. Calls that pile up become one. */
async function refresh() {
  refreshWanted = true;
  if (refreshing) return;
  refreshing = true;
  while (refreshWanted && !document.hidden) {
    refreshWanted = false;
    busyFor = 0;
    const current = await fetchAndPatch().catch(() => false);
    trouble.refresh = !current && busyFor === 0;
    refreshWanted ||= !current;
    showConnection();
    await new Promise((done) => setTimeout(done, current ? refreshGap : busyFor || refreshRetry));
  }
  refreshing = false;
}

/** @returns {Promise<boolean>} whether the page is now current */
async function fetchAndPatch() {
  const source = document.body.dataset.source ?? location.href;
  const options = { signal: AbortSignal.timeout(refreshTimeout), headers: { "Nodeyard-Edition": edition } };
  // A form with a preview is posted, since an address can't hold its ticks. Its own action changes nothing.
  const form = document.querySelector("form[data-previews]");
  const response = await (form instanceof HTMLFormElement
    ? fetch(form.action, { ...options, method: "POST", body: fieldsOf(form) })
    : fetch(source, options));
  if ([401, 403, 404].includes(response.status)) {
    // The session, the link or the object is gone, and the server's page says which.
    location.replace(source);
    return true;
  }
  if (response.status === 429) {
    // Pages that were refused together must not all come back together.
    busyFor = 1000 * Number(response.headers.get("Retry-After")) * (1 + Math.random());
    return false;
  }
  if (response.status >= 500) return false;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  keepOpenDialog(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const model = fresh.getElementById(part.id);
    if (!model || isOlder(model, part)) continue;
    localizeTimes(model);
    patch(part, model);
  }
  document.title = fresh.title;
  return true;
}

/**
 * A drain's socket can be ahead of a page that was already on its way.
 * @param {Element} model
 * @param {Element} part
 */
function isOlder(model, part) {
  return Number(model.getAttribute("data-seq")) < Number(part.getAttribute("data-seq"));
}

function showConnection() {
  const lost = trouble.socket || trouble.refresh;
  const notice = document.getElementById("connection-lost");
  const since = notice?.querySelector("time");
  if (notice?.hidden && lost && since) since.textContent = new Date().toLocaleTimeString();
  if (notice) notice.hidden = !lost;

  const mark = document.getElementById("connection");
  if (!mark) return;
  const stale = document.getElementById("stale") !== null;
  const behind = stale ? "stale" : busyFor > 0 ? "delayed" : "";
  mark.textContent = lost ? "offline" : behind || "live";
  mark.className = `mark ${lost ? "bad" : behind ? "warn" : "good"}`;
}

document.addEventListener("visibilitychange", () => {
  if (refreshWanted) refresh();
});

const callerCheckGap = 15000;

/** Loads the page anew once it is no longer for the same person and role. A refresh patches only its live parts. */
async function followCaller() {
  const { caller, callerSource, source } = document.body.dataset;
  if (!callerSource || !source || document.hidden) return;
  try {
    const response = await fetch(callerSource, { signal: AbortSignal.timeout(refreshTimeout) });
    if (response.status === 401 || (response.ok && (await response.text()) !== caller)) location.replace(source);
  } catch {
    // The server can't be reached, which says nothing about the session.
  }
}

document.addEventListener("visibilitychange", followCaller);
window.addEventListener("focus", followCaller);
if (!document.body.dataset.socket) setInterval(followCaller, callerCheckGap);

/**
 * @param {HTMLFormElement} form
 * @returns {URLSearchParams}
 */
function fieldsOf(form) {
  return new URLSearchParams([...new FormData(form)].map(([name, value]) => [name, String(value)]));
}
