// Aids for narrow screens: scroll cues, enlarged figures, and drawers that close. See book.css.
"use strict";

const SCROLL_CONTAINERS = "div.math, .pst-scrollable-table-container, .cell_output .output, pre";
const ROUNDING_TOLERANCE_PX = 1;

function updateScrollCue(container) {
  const hiddenWidth = container.scrollWidth - container.clientWidth;
  const isClippedOnRight = hiddenWidth - container.scrollLeft > ROUNDING_TOLERANCE_PX;
  container.classList.toggle("clipped-left", container.scrollLeft > ROUNDING_TOLERANCE_PX);
  container.classList.toggle("clipped-right", isClippedOnRight);

  // Code only fades at its edge. A number or a formula that is cut can look complete.
  if (container.matches("pre") && !container.closest(".cell_output")) return;
  let cue = container.previousElementSibling;
  if (!cue?.matches(".scroll-cue")) {
    if (!isClippedOnRight) return;
    cue = document.createElement("div");
    cue.className = "scroll-cue";
    cue.textContent = "Scroll sideways for more →";
    cue.ariaHidden = "true";
    container.before(cue);
  }
  cue.hidden = hiddenWidth <= ROUNDING_TOLERANCE_PX;
}

function addScrollCues(article) {
  for (const container of article.querySelectorAll(SCROLL_CONTAINERS)) {
    const update = () => updateScrollCue(container);
    // The next frame, because a cue changes the layout that the observer is reporting.
    const observer = new ResizeObserver(() => requestAnimationFrame(update));
    for (const element of [container, ...container.children]) observer.observe(element);
    container.addEventListener("scroll", update, { passive: true });
  }
}

function showEnlargedImage(image) {
  const dialog = document.createElement("dialog");
  dialog.className = "enlarged-figure";
  dialog.ariaLabel = "Enlarged figure";
  const closeButton = document.createElement("button");
  closeButton.textContent = "Close";
  const enlargedImage = new Image();
  enlargedImage.src = image.src;
  enlargedImage.alt = image.alt;
  dialog.append(closeButton, enlargedImage);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

function makeImagesEnlargeable(article) {
  for (const image of article.querySelectorAll("img")) {
    const button = document.createElement("button");
    button.className = "enlarge-figure";
    button.ariaLabel = `Enlarge the figure: ${image.alt}`;
    // Sphinx wraps a scaled image in a link to its file.
    (image.closest("a.image-reference") ?? image).replaceWith(button);
    button.append(image);
    button.addEventListener("click", () => showEnlargedImage(image));
  }
}

function closeDrawersOnNavigation() {
  for (const drawer of document.querySelectorAll("dialog[id$='-sidebar-modal']")) {
    drawer.addEventListener("click", (event) => {
      if (event.target.closest("a[href]")) drawer.close();
    });
  }
}

document.addEventListener("DOMContentLoaded", async () => {
  closeDrawersOnNavigation();
  const article = document.querySelector("article.bd-article");
  if (!article) return;
  makeImagesEnlargeable(article);
  await window.MathJax?.startup?.promise;
  addScrollCues(article);
});
