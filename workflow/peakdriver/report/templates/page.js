// Decompress and activate the blocks, save figures, and collapse the contents list.

const PNG_DOTS_PER_INCH = 300;
// A canvas records no resolution. This pHYs chunk, with its CRC, declares 11,811 pixels per metre.
const PNG_RESOLUTION_CHUNK = "000000097048597300002e2300002e230178a53f76";
// The signature and the IHDR chunk.
const PNG_HEADER_BYTES = 33;
// Beyond this, blocks are activated only as they scroll into view, which saves memory.
const MAX_BACKGROUND_BLOCK_COUNT = 1000;
const NARROW_SCREEN = matchMedia("screen and (max-width: 900px)");

async function unpack(element) {
  const bytes = Uint8Array.from(atob(element.dataset.packed), (character) => character.charCodeAt(0));
  delete element.dataset.packed;
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function saveFile(content, name) {
  const href = content instanceof Blob ? URL.createObjectURL(content) : content;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

async function activateFigure(figure) {
  const image = figure.querySelector("img");
  if (image.dataset.packed) image.src = `data:image/svg+xml,${encodeURIComponent(await unpack(image))}`;
  // On a narrow screen the figure scrolls, which a keyboard must be able to do too.
  if (NARROW_SCREEN.matches) image.parentElement.tabIndex = 0;
  figure.querySelector('[data-save="svg"]').addEventListener("click", () => saveFile(image.src, `${figure.dataset.stem}.svg`));
  figure.querySelector('[data-save="png"]').addEventListener("click", () => {
    const [width, height] = ["width", "height"].map((side) => image.getAttribute(side) * PNG_DOTS_PER_INCH / 96);
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d").drawImage(image, 0, 0, width, height);
    canvas.toBlob((png) => {
      const chunk = Uint8Array.from(PNG_RESOLUTION_CHUNK.match(/../g), (byte) => parseInt(byte, 16));
      const parts = [png.slice(0, PNG_HEADER_BYTES), chunk, png.slice(PNG_HEADER_BYTES)];
      saveFile(new Blob(parts, { type: png.type }), `${figure.dataset.stem}.png`);
    });
  });
}

function activateDisclosures() {
  const contents = document.querySelector("nav details");
  const resetContents = () => { contents.open = !NARROW_SCREEN.matches; };
  resetContents();
  NARROW_SCREEN.addEventListener("change", resetContents);
  contents.querySelector(".contents").addEventListener("click", resetContents);
  const disclosures = [contents, ...document.querySelectorAll("details.passed")];
  let closed = [];
  addEventListener("beforeprint", () => {
    closed.push(...disclosures.filter((disclosure) => !disclosure.open));
    for (const disclosure of closed) disclosure.open = true;
  });
  addEventListener("afterprint", () => {
    for (const disclosure of closed) disclosure.open = false;
    closed = [];
  });
}

const activations = new Map();

function activateBlock(block) {
  if (!activations.has(block)) activations.set(block, block.matches("figure") ? activateFigure(block) : activateTable(block));
  return activations.get(block);
}

// Hundreds of tables at once would block the browser for many seconds.
async function activateLazily(blocks) {
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      activateBlock(target);
    }
  }, { rootMargin: "100% 0px" });
  for (const block of blocks) observer.observe(block);
  // Printing cannot wait for decompression, so the other blocks follow when the browser is idle.
  for (const block of blocks.length <= MAX_BACKGROUND_BLOCK_COUNT ? blocks : []) {
    await new Promise((resolve) => (window.requestIdleCallback ?? setTimeout)(resolve));
    await activateBlock(block);
  }
}

async function activatePage() {
  const blocks = [...document.querySelectorAll("figure, .table")];
  activateDisclosures();
  if (document.body.classList.contains("large")) {
    document.body.classList.add("ready");
    await activateLazily(blocks);
  } else {
    await Promise.all(blocks.map(activateBlock));
  }
  // Readers can use a page that is "ready"; one that is "settled" has no background work left.
  document.body.classList.add("ready", "settled");
}

activatePage();
