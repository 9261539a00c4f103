// Puts the statement that a query names first among the search results, and its experiment before
// its text. STATEMENTS is written into the page by tooling/statement_search.py.
"use strict";

const ABBREVIATIONS = {
  assumption: [],
  equation: ["eq", "eqn", "formula"],
  figure: ["fig"],
  lemma: ["lem"],
  proposition: ["prop"],
  remark: ["rem"],
  theorem: ["thm"],
};

function removePunctuation(text) {
  return text.toLowerCase().replace(/[^a-z0-9]/g, "");
}

function matchesStatement(query, { kind, number }) {
  // A number in parentheses with no word before it is an equation's.
  const compactQuery = removePunctuation(query.replace(/^\s*\(/, "equation"));
  const compactNumber = removePunctuation(number);
  const spellings = [kind, ...ABBREVIATIONS[kind]].join("|");
  const pattern = new RegExp(`(${spellings})${compactNumber}(?!\\d)`);
  return compactQuery === compactNumber || pattern.test(compactQuery);
}

// The fields of a Sphinx search result: page, title, anchor, description, score and file name.
function createResult({ kind, number, isExperiment, pageName, pageTitle, anchor }) {
  const name = kind[0].toUpperCase() + kind.slice(1);
  const title = kind === "equation" ? `${name} (${number})` : `${name} ${number}`;
  const suffix = isExperiment ? ": the experiment" : "";
  return [pageName, title + suffix, anchor, pageTitle, Infinity, pageName];
}

document.addEventListener("DOMContentLoaded", () => {
  const searchFullText = Search._performSearch;
  Search._performSearch = (query, ...terms) => {
    const statements = STATEMENTS.filter((statement) => matchesStatement(query, statement));
    statements.sort((first, second) => second.isExperiment - first.isExperiment);
    // Sphinx displays the array from its last element to its first.
    return [...searchFullText(query, ...terms), ...statements.map(createResult).reverse()];
  };
});
