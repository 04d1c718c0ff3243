// @ts-check

// A filter applies as soon as it is chosen.
document.addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.form?.hasAttribute("data-filters")) target.form.requestSubmit();
});

// Empty fields stay out of the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!(target instanceof HTMLFormElement) || !target.hasAttribute("data-filters")) return;
  const entries = [...formData];
  for (const [name] of entries) formData.delete(name);
  for (const [name, value] of entries) {
    if (value !== "") formData.append(name, value);
  }
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || !target.hasAttribute("data-ticks-all")) return;
  for (const box of target.closest("table")?.querySelectorAll("tbody .pick input") ?? []) {
    if (box instanceof HTMLInputElement) box.checked = target.checked;
  }
});

// A dialog takes the keyboard as it opens.
document.addEventListener("toggle", ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.matches(":popover-open")) return;
  const first = target.querySelector("input:not([type=hidden]), [popovertargetaction=hide]");
  if (first instanceof HTMLElement) first.focus();
}, true);

// A browser can't point at a field that is folded away, and would refuse the form in silence.
document.addEventListener("invalid", ({ target }) => {
  if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
}, true);

// A menu closes when the person goes elsewhere.
for (const type of ["click", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const menu of document.querySelectorAll(".switcher[open]")) {
      if (target instanceof Node && !menu.contains(target)) menu.removeAttribute("open");
    }
  });
}

// Going back to a preview that was posted would show the browser's own error page.
if (document.querySelector("form[data-previews]") && new URLSearchParams(location.search).has("dryRun")) {
  history.replaceState(null, "", document.body.dataset.source);
}

// A preview follows its form.
document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("form[data-previews]") : null;
  if (!(form instanceof HTMLFormElement)) return;
  const query = fieldsOf(form);
  // A link never consents, and the server would ignore these.
  for (const input of form.querySelectorAll("[data-consent]")) query.delete(input.getAttribute("name") ?? "");
  document.body.dataset.source = `${new URL(form.action).pathname}?${query}`;
  // A reload then keeps the options.
  history.replaceState(null, "", document.body.dataset.source);
  refresh();
});

// A framed view tells its parent how tall it is. The height is no secret, so any parent may hear it.
if (window.parent !== window) {
  const tellHeight = () => window.parent.postMessage({ type: "nodeyard:height", height: Math.ceil(document.body.getBoundingClientRect().height) }, "*");
  new ResizeObserver(tellHeight).observe(document.body);
  // Browsers hold the observer back in a frame that is out of sight.
  window.addEventListener("load", tellHeight);
}
