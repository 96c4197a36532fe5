"use strict";
// The page is whole without this script, which adds the filters and opens evidence when needed.

const form = document.getElementById("filters");
const checks = [...document.querySelectorAll(".check")];

function filter() {
  const { verdict, family, text, shown } = form.elements;
  const words = text.value.toLowerCase().split(/\s+/);
  for (const check of checks) {
    const content = check.textContent.toLowerCase();
    check.hidden = !(
      ["", check.dataset.verdict].includes(verdict.value) &&
      ["", check.parentElement.dataset.family].includes(family.value) &&
      words.every((word) => content.includes(word))
    );
  }
  for (const group of document.querySelectorAll(".family")) {
    group.hidden = !group.querySelector(".check:not([hidden])");
  }
  shown.value = `${checks.filter((check) => !check.hidden).length} of ${checks.length} shown`;
}

const itemForm = document.getElementById("item-filters");
const items = [...document.querySelectorAll(".item")];

function filterItems() {
  const { verdict, text, shown } = itemForm.elements;
  const words = text.value.toLowerCase().split(/\s+/);
  for (const item of items) {
    const content = item.textContent.toLowerCase();
    item.hidden = !(["", item.dataset.verdict].includes(verdict.value) && words.every((word) => content.includes(word)));
  }
  for (const group of document.querySelectorAll(".items tbody")) {
    group.hidden = !group.querySelector(".item:not([hidden])");
  }
  shown.value = `${items.filter((item) => !item.hidden).length} of ${items.length} shown`;
}

if (itemForm) {
  itemForm.hidden = false;
  itemForm.addEventListener("input", filterItems);
  itemForm.addEventListener("submit", (event) => event.preventDefault());
  filterItems();
}

function reveal(hash) {
  if (itemForm && hash?.startsWith("#items-")) {
    itemForm.reset();
    filterItems();
  }
  const check = checks.find((check) => `#${check.id}` === hash);
  if (!check) return;
  if (check.hidden) {
    form.reset();
    filter();
  }
  check.open = true;
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", (event) => reveal(event.target.closest("a")?.hash));
filter();
reveal(location.hash);

// For browsers that lack ::details-content, with which the style sheet does the same.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = checks.filter((check) => !check.open && check.matches(".fail, .inconclusive, .waived"));
  openedForPrint.forEach((check) => (check.open = true));
});
addEventListener("afterprint", () => openedForPrint.forEach((check) => (check.open = false)));
