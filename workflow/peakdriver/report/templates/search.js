// Parse the query above a table and select its rows. docs/guide/report.md gives the grammar.
// A table is { columns: [{ name, type }], rows: [{ index, values }], total, cutGenes }.

const OPERATORS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
};
const WITH_THOUSANDS = /^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/;
const COMPARISON = /([^<>=]*?)(<=|>=|!=|<|>|=)\s*("[^"]*"|[^\s,;<>=]*(?:,\d[\d.]*)*)/g;
const LOCUS = /([^\s,;]+):\s*(\d+(?:,\d{3})*)(?:\s*-\s*(\d+(?:,\d{3})*))?/g;
const CHROMOSOME = /^chr(\d+|[xym]|mt)$/;
const DASHES = /[\u2010-\u2015\u2212]/g;
// The reference amino acid, the codon, and the change, as in H1047R; in lower case.
const PROTEIN_CHANGE = /^(?:p\.)?([a-z*]?)(\d+)([a-z*=_].*)?$/;
const AMINO_ACIDS = Object.fromEntries(
  "ala a,arg r,asn n,asp d,cys c,gln q,glu e,gly g,his h,ile i,leu l,lys k,met m,phe f,pro p,ser s,thr t,trp w,tyr y,val v,ter *"
    .split(",").map((pair) => pair.split(" ")));
const GENE_COLUMNS = ["gene", "other", "selected genes"];
const PROTEIN_COLUMNS = ["protein change", "residue"];

class SearchError extends Error {}

const normaliseText = (text) => text.toLowerCase().replace(DASHES, "-");
const normaliseColumnName = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const normaliseContig = (name) => name.toLowerCase().replace(/^chr/, "");
const findColumn = (table, name) =>
  table.columns.findIndex((column) => normaliseColumnName(column.name) === normaliseColumnName(name));
// A compound symbol, such as CDKN2A.p16INK4a or "KRAS, NRAS", also answers to each of its genes.
const listSymbols = (cell) => [cell, ...cell.split(/\s*[,;|/]\s*/).flatMap((part) => [part, part.split(".")[0]])];

// Returns the column with its normalised `cells`, and a map from each search term to its cells.
function indexColumn(table, index) {
  const column = table.columns[index];
  if (column.cells) return column;
  column.normalise = column.name === "chrom" ? normaliseContig : normaliseText;
  column.cells = table.rows.map((row) => column.normalise(row.values[index]));
  column.cellsByTerm = new Map();
  for (const cell of new Set(column.cells)) {
    for (const term of GENE_COLUMNS.includes(column.name) ? listSymbols(cell) : [cell]) {
      column.cellsByTerm.set(term, (column.cellsByTerm.get(term) ?? new Set()).add(cell));
    }
  }
  return column;
}

const hasTerm = (column, term) => term !== "" && column.cellsByTerm.has(column.normalise(term));
const matchesTerm = (column, term, row) => column.cellsByTerm.get(column.normalise(term))?.has(column.cells[row.index]);

function parseComparison(table, index, operator, operand) {
  const { name, type } = table.columns[index];
  if (!operand) throw new SearchError(`Give a value after “${name} ${operator}”.`);
  if (type !== "number") {
    if (!["=", "!="].includes(operator)) throw new SearchError(`“${name}” holds no numbers. Use = or !=.`);
    const column = indexColumn(table, index);
    const text = operand.replaceAll('"', "");
    const term = (type === "flag" && { true: "yes", false: "no" }[text.toLowerCase()]) || text;
    return (row) => Boolean(matchesTerm(column, term, row)) === (operator === "=");
  }
  const threshold = Number(WITH_THOUSANDS.test(operand) ? operand.replaceAll(",", "") : operand);
  if (Number.isNaN(threshold)) throw new SearchError(`“${operand}” is not a number.`);
  return (row) => !Number.isNaN(row.values[index]) && OPERATORS[operator](row.values[index], threshold);
}

// Returns a predicate for each comparison, and the rest of the query. A column's name may be several words.
function extractComparisons(table, query) {
  const predicates = [];
  const remainder = query.replace(COMPARISON, (_, prefix, operator, operand) => {
    const words = prefix.trim().split(/(?<=[\s,;])/);
    const nameStart = words.findIndex((_, start) => findColumn(table, words.slice(start).join("")) >= 0);
    if (nameStart < 0) {
      const names = table.columns.map((column) => column.name).join(", ");
      throw new SearchError(`No column is called “${words.at(-1)}”. There are: ${names}.`);
    }
    if (predicates.length && /\bor\b/i.test(prefix)) throw new SearchError("Comparisons must all hold; “or” cannot join them.");
    predicates.push(parseComparison(table, findColumn(table, words.slice(nameStart).join("")), operator, operand));
    return `${words.slice(0, nameStart).join("")} `;
  });
  return [predicates, remainder];
}

// Returns a predicate of overlap for each `chr:start-end`, and the rest of the query.
function extractLoci(table, query) {
  const [index, predicates] = [findColumn(table, "locus"), []];
  if (index < 0) return [predicates, query];
  const remainder = query.replace(LOCUS, (_, chrom, startText, endText = startText) => {
    const [start, end] = [startText, endText].map((number) => Number(number.replaceAll(",", "")));
    predicates.push((row) => {
      const locus = row.values[index].match(/^(.*):(\d+)-(\d+)$/);
      return locus && normaliseContig(locus[1]) === normaliseContig(chrom) && Number(locus[2]) <= end && Number(locus[3]) >= start;
    });
    return " ";
  });
  return [predicates, remainder];
}

// Returns the table's symbol for a gene's name or alias, or undefined. K-RAS is KRAS.
function resolveGene(geneColumns, term) {
  const name = normaliseText(term);
  const compactName = name.replaceAll("-", "");
  const aliases = GENE_ALIASES.find((group) => group.includes(name) || group.includes(compactName)) ?? [];
  return [name, compactName, ...aliases].find((symbol) => geneColumns.some((column) => hasTerm(column, symbol)));
}

// Splits TP53-CDH1 or KRAS:G12 into terms, but not HLA-A: a part is the longest run that `isKnown`.
function splitTerm(term, isKnown) {
  const parts = term.split(/(?=[-:/+])|(?<=[-:/+])/);
  for (let start = 0; start < parts.length; start++) {
    for (let end = parts.length; end > start; end--) {
      const [before, run, after] = [[0, start], [start, end], [end]].map((range) => parts.slice(...range).join(""));
      if (!/^[-:/+]|[-:/+]$/.test(run) && isKnown(run)) {
        return [before.replace(/[-:/+]+$/, ""), run, ...splitTerm(after.replace(/^[-:/+]+/, ""), isKnown)].filter(Boolean);
      }
    }
  }
  return term ? [term] : [];
}

// Returns a predicate for a codon (G12) or a change (G12D, p.Gly12Asp), or undefined if `term` is neither.
function parseProteinChange(column, term) {
  const text = normaliseText(term).replace(/[a-z]{3}/g, (code) => AMINO_ACIDS[code] ?? code);
  const [isMatch, reference, codon, change] = text.match(PROTEIN_CHANGE) ?? [];
  if (!column || !isMatch) return undefined;
  return (row) => {
    const [, cellReference, cellCodon, cellChange] = column.cells[row.index].match(PROTEIN_CHANGE) ?? [];
    return cellCodon === codon && (!reference || cellReference === reference) && (!change || !cellChange || cellChange === change);
  };
}

// Returns a predicate for a list of { symbol, changes }. In a table of pairs, several genes mean the pairs among them.
function matchGenes(geneColumns, genes) {
  const matchesAny = (column, row) => genes.some(({ symbol, changes }) =>
    matchesTerm(column, symbol, row) && (!changes.length || changes.some((matchesChange) => matchesChange(row))));
  const isAmongPairs = genes.length > 1 && geneColumns.some((column) => column.name === "other");
  return (row) => geneColumns[isAmongPairs ? "every" : "some"]((column) => matchesAny(column, row));
}

// The table cannot tell an untested gene from a name that it spells otherwise, so this claims neither.
function formatNoMatch(table, term) {
  const isCut = table.cutGenes?.some((gene) => listSymbols(normaliseText(gene)).includes(normaliseText(term)));
  return isCut ? `The row of ${term} was cut to keep this page small. The source file has it.` : `No match for “${term}” in this table.`;
}

// Returns predicates that must all hold, predicates of contigs, and messages on the terms.
function parseTerms(table, columns, terms) {
  const geneColumns = columns.filter((column) => GENE_COLUMNS.includes(column.name));
  const chromColumn = columns.find((column) => column.name === "chrom");
  const proteinColumn = columns.find((column) => PROTEIN_COLUMNS.includes(column.name));
  const otherColumns = columns.filter((column) => column !== chromColumn && !geneColumns.includes(column));
  const isGene = (term) => resolveGene(geneColumns, term) !== undefined;
  const isKnown = (term) => isGene(term) || otherColumns.some((column) => hasTerm(column, term));
  const startsWord = (term) => otherColumns.some((column) =>
    [...column.cellsByTerm.keys()].some((cell) => ` ${cell}`.replaceAll("_", " ").includes(` ${normaliseText(term)}`)));
  const splitTerms = terms.flatMap((term) => (isKnown(term) ? term : splitTerm(term, isGene)));
  const hasGene = splitTerms.some(isGene);
  const [genes, changes, contigs, predicates, messages, termsByColumn] = [[], [], [], [], [], new Map()];

  for (const term of splitTerms) {
    const symbol = resolveGene(geneColumns, term);
    const matchesChange = parseProteinChange(proteinColumn, term);
    const column = otherColumns.find((candidate) => hasTerm(candidate, term));
    const isChromosome = chromColumn && (CHROMOSOME.test(term.toLowerCase()) || hasTerm(chromColumn, term));
    if (symbol !== undefined) {
      genes.push({ symbol, changes: [] });
      if (symbol !== normaliseText(term)) messages.push(`“${term}” is shown as ${symbol.toUpperCase()}.`);
    } else if (matchesChange && (genes.length || !isChromosome) && (!column || column === proteinColumn)) {
      // A codon belongs to the gene before it.
      (genes.at(-1)?.changes ?? changes).push(matchesChange);
    } else if (isChromosome) {
      contigs.push((row) => matchesTerm(chromColumn, term, row));
    } else if (column) {
      termsByColumn.set(column, [...(termsByColumn.get(column) ?? []), term]);
    } else if (hasGene && !startsWord(term)) {
      genes.push({ symbol: term, changes: [] });
      messages.push(formatNoMatch(table, term));
    } else {
      const [text, searchedColumns] = [normaliseText(term), [...geneColumns, ...otherColumns]];
      const containsTerm = (row) => searchedColumns.some(({ cells }) => cells[row.index].includes(text))
        || row.values.includes(Number(term) || null);
      predicates.push(containsTerm);
      if (!table.rows.some(containsTerm)) messages.push(formatNoMatch(table, term));
      else if (geneColumns.length && !startsWord(term)) messages.push(`No exact match for “${term}”; these rows contain it.`);
    }
  }
  if (genes.length) predicates.push(matchGenes(geneColumns, genes));
  if (changes.length) predicates.push((row) => changes.some((matchesChange) => matchesChange(row)));
  // Terms of one column are alternatives.
  for (const [column, alternatives] of termsByColumn) {
    predicates.push((row) => alternatives.some((term) => matchesTerm(column, term, row)));
  }
  return { predicates, contigs, messages };
}

// Returns the rows that match `input`, and messages on what was not found as typed.
function searchTable(table, input) {
  const query = input.replaceAll("≤", "<=").replaceAll("≥", ">=").replaceAll("≠", "!=")
    .replaceAll("==", "=").replace(DASHES, "-").trim();
  const columns = [...table.columns.keys()]
    .filter((index) => table.columns[index].type !== "number" && table.columns[index].name !== "locus")
    .map((index) => indexColumn(table, index));
  const isCell = (text) => columns.some((column) => hasTerm(column, text));
  // A cell may itself hold a space, a comma or an operator.
  const [comparisons, remainder] = isCell(input.trim()) ? [[], ""] : extractComparisons(table, query);
  const [loci, phrases] = extractLoci(table, remainder);
  const terms = isCell(input.trim()) ? [input.trim()] : phrases.split(/[,;]/)
    .flatMap((phrase) => (isCell(phrase.trim()) ? phrase.trim() : phrase.split(/\s+/)))
    .filter((term) => term && (isCell(term) || !/^(and|or|vs\.?|[&+/-]+)$/i.test(term)));

  const { predicates, contigs, messages } = parseTerms(table, columns, terms);
  const intervals = [...loci, ...contigs];
  if (intervals.length) predicates.push((row) => intervals.some((overlaps) => overlaps(row)));
  predicates.push(...comparisons);
  if (predicates.length && table.rows.length < table.total) {
    messages.push(`Only the first ${table.rows.length.toLocaleString("en")} rows were searched.`);
  }
  return { rows: table.rows.filter((row) => predicates.every((predicate) => predicate(row))), messages };
}
