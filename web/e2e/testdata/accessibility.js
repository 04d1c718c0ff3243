// @ts-check
// Checks that the accessibility test runs within a page, after axe-core.

/** @type {{run: (options: object) => Promise<{violations: {id: string, nodes: {html: string, failureSummary: string}[]}[]}>}} */
// @ts-expect-error The test has loaded it.
var axeCore = window.axe;

/**
 * Lists what axe-core finds in both themes, with everything unfolded. An embed's preview has a theme of its own.
 * @returns {Promise<string[]>}
 */
async function violations() {
  for (const details of document.querySelectorAll("main details")) details.setAttribute("open", "");
  const found = (await axeCore.run({ resultTypes: ["violations"] })).violations;
  document.documentElement.className = "theme-dark";
  found.push(...(await axeCore.run({ resultTypes: ["violations"], runOnly: ["color-contrast"] })).violations);
  return found.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`);
}

/** @type {Element[]} */
var unreached = [];
/** @type {string[]} */
var unmarked = [];

/** @returns {number} how many controls Tab must reach. The arrow keys reach the other radio buttons of a group. */
function beginWalk() {
  const controls = document.querySelectorAll("a[href], button, input:not([type=radio]), select, textarea, summary, [role=radiogroup]:has(input)");
  unreached = [...controls].filter((control) => control.checkVisibility() && !control.matches(":disabled, [inert] *"));
  document.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element)) return;
    unreached = unreached.filter((control) => control !== target && control !== target.closest("[role=radiogroup]"));
    const hasOutline = [target, target.closest("label") ?? target].some((element) => getComputedStyle(element).outlineStyle !== "none");
    if (!hasOutline) unmarked.push(`no visible focus: ${target.outerHTML.slice(0, 200)}`);
  });
  return unreached.length;
}

/** @returns {string[]} what is wrong so far, leaving out controls that a live update has taken away */
function walkProblems() {
  return [...unmarked, ...unreached.filter((control) => control.checkVisibility()).map((control) => `not reached: ${control.outerHTML.slice(0, 200)}`)];
}
