// Takes search excerpts from a page's text. Sphinx's own include the table of contents and raw TeX.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  if (typeof Search === "undefined") return; // defined on the search page only
  Search.htmlToText = (html, anchor) => {
    const page = new DOMParser().parseFromString(html, "text/html");
    for (const node of page.querySelectorAll(".headerlink, script, style")) node.remove();
    for (const formula of page.querySelectorAll(".math")) formula.textContent = "[…]";
    const section = page.getElementById(anchor.slice(1));
    return section?.textContent || page.querySelector("article.bd-article").textContent;
  };
});
