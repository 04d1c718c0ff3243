// @ts-check

const typingPause = 120;

/**
 * Shows results while the person types. Enter goes to the first, and the arrow keys choose another.
 * @param {HTMLElement} dialog
 * @param {HTMLFormElement} form
 * @param {HTMLInputElement} input
 * @param {HTMLElement} results
 */
function enableSearch(dialog, form, input, results) {
  let request = new AbortController();
  let timer = 0;

  /** @returns {Promise<boolean>} whether the results are those of the present text */
  async function search() {
    clearTimeout(timer);
    request.abort();
    request = new AbortController();
    const { signal } = request;
    try {
      const response = await fetch(`${form.action}?${new URLSearchParams({ q: input.value })}`, { signal });
      const found = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("found");
      results.replaceChildren(...(found?.childNodes ?? ["The search gave no answer. Press Enter to see why."]));
      return found !== null;
    } catch {
      if (!signal.aborted) results.replaceChildren("Nodeyard can't be reached.");
      return false;
    }
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, typingPause);
  });
  dialog.addEventListener("beforetoggle", () => {
    if (!dialog.matches(":popover-open")) search();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const text = input.value;
    if (await search()) results.querySelector("a")?.click();
    else if (text === input.value) form.submit();
  });
  dialog.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const stops = [input, ...results.querySelectorAll("a")];
    stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
  });
}

const searchDialog = document.getElementById("search");
const searchForm = searchDialog?.querySelector("form");
// The page about all clusters has its own search in place of the dialog.
const searchInput = searchDialog?.querySelector("input") ?? document.querySelector("[type=search]");
const searchResults = document.getElementById("search-results");
if (searchDialog && searchForm && searchInput instanceof HTMLInputElement && searchResults) enableSearch(searchDialog, searchForm, searchInput, searchResults);

document.addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  if (event.key !== "/" || typing || event.ctrlKey || event.metaKey || !(searchInput instanceof HTMLInputElement)) return;
  event.preventDefault();
  searchDialog?.showPopover();
  searchInput.focus();
  searchInput.select();
});
