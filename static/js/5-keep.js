// @ts-check

/**
 * Moves an open dialog out of the live parts if the newer page lacks it, so that what was typed is not lost.
 * @param {Document} fresh
 */
function keepOpenDialog(fresh) {
  const dialog = document.querySelector("[data-live] :popover-open");
  if (!(dialog instanceof HTMLElement) || fresh.getElementById(dialog.id)) return;
  const notice = Object.assign(document.createElement("p"), { className: "notice warn", role: "alert" });
  notice.textContent = "This has changed since you opened the dialog. Check the page before you go on.";
  dialog.querySelector("h2")?.after(notice);
  document.getElementById("outdated-dialog")?.remove();
  dialog.id = "outdated-dialog";
  dialog.querySelector("[popovertarget]")?.setAttribute("popovertarget", dialog.id);
  document.querySelector("main")?.append(dialog);
  dialog.showPopover();
}

const placeKey = "nodeyard:place";
const tickBoxes = "tbody .pick input";

/**
 * @typedef {object} Place
 * @property {string} path
 * @property {string[]} ticks
 * @property {number} scroll
 */

/** Hands the ticks and the scroll position to the next page, if that is this one again. */
function rememberPlace() {
  const ticks = [...document.querySelectorAll(`:is(${tickBoxes}, #ticked input):checked`)].map((box) => box.getAttribute("value") ?? "");
  /** @type {Place} */
  const place = { path: location.pathname, ticks, scroll: scrollY };
  sessionStorage.setItem(placeKey, JSON.stringify(place));
}

function restorePlace() {
  /** @type {?Place} */
  const place = JSON.parse(sessionStorage.getItem(placeKey) ?? "null");
  sessionStorage.removeItem(placeKey);
  if (place?.path !== location.pathname) return;
  const unlisted = new Set(place.ticks);
  for (const box of document.querySelectorAll(tickBoxes)) {
    if (box instanceof HTMLInputElement) box.checked = unlisted.delete(box.value);
  }
  unlisted.forEach(showUnlistedTick);
  scrollTo(0, place.scroll);
}

/**
 * A node that a filter or a page leaves out stays ticked, and in sight.
 * @param {string} node
 */
function showUnlistedTick(node) {
  const label = Object.assign(document.createElement("label"), { className: "tick" });
  label.append(Object.assign(document.createElement("input"), { type: "checkbox", name: "node", value: node, checked: true }), node);
  const form = document.getElementById("ticked");
  form?.append(label);
  form?.removeAttribute("hidden");
}

// An embed has no ticks, and in another site's frame it may have no storage.
if (!document.body.classList.contains("embedded")) {
  restorePlace();
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("thead a, #clear, #nodes [rel]")) rememberPlace();
  });
  document.addEventListener("submit", ({ target }) => {
    if (target instanceof Element && (target.id === "filters" || target.querySelector("[name=return]"))) rememberPlace();
  });
}
