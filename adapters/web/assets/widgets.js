// The parts that the panels and lists are made of.

/** @type {(text: string) => HTMLElement} */
const note = (text) => element("p", "soft", text);

/**
 * Sets off the commands in a sentence. The backticks stay, as a name may have some of its own.
 * @param {string} text @returns {Child[]}
 */
function sentence(text) {
  const tick = () => element("span", "tick", "`");
  return text.split(/`((?:tidelog|ray|python|kubectl|serve)[ .][^`]+)`/)
    .map((part, i) => (i % 2 ? element("span", "", tick(), element("code", "", part), tick()) : part));
}

/** The key finds the button again when its panel is refilled. @param {string} text @param {() => void} onclick */
function link(text, onclick, key = text) {
  const button = Object.assign(element("button", "link", text), { onclick });
  button.dataset.key = key;
  return button;
}

/** @param {[label: string, lines: Child | Child[]][]} pairs */
function fields(...pairs) {
  const list = element("dl");
  for (const [label, lines] of pairs) {
    const given = [lines].flat().flatMap((line) => (line ? [line instanceof Node ? [line] : sentence(line)] : []));
    if (given.length) list.append(element("dt", "", label), ...given.map((line) => element("dd", "", ...line)));
  }
  return list;
}

/** Shows a line for a shell, with a button that copies it. @param {string} line */
function copyable(line, key = "copy") {
  const [code, button] = [element("code", "", line), element("button", "copy", "Copy")];
  button.dataset.key = key;
  button.ariaLabel = "Copy the command";
  // navigator.clipboard is not available on plain HTTP.
  button.onclick = () => {
    getSelection()?.selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  return element("div", "command", code, button);
}

/** Shows a command of tidelog that reads this page's log. @param {string[]} words */
function command(...words) {
  /** @param {string} word */
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return copyable(["tidelog", ...words, ...sourceFlags].map(quoted).join(" "), words.slice(0, 3).join());
}

/** Replaces an element's content, and keeps the focus in it. @param {string} id @param {Child[]} children */
function fill(id, children) {
  const [parent, focused] = [byId(id), document.activeElement];
  const key = focused instanceof HTMLElement && parent.contains(focused) && focused.dataset.key;
  parent.replaceChildren(...present(children));
  if (!key) return;
  parent.tabIndex = -1;
  const same = [...parent.querySelectorAll("button")].find((button) => button.dataset.key === key);
  (same ?? parent).focus({ preventScroll: true });
}

/** How many items each list shows, where the reader has asked for more. @type {Map<string, number>} */
const lengths = new Map();
let printing = false;

/**
 * Returns the first items of a list, and a link that shows more.
 * @template T @param {string} name @param {T[]} items @param {number} few @returns {[T[], Child]}
 */
function firstOf(name, items, few) {
  const [inPrint, step] = [25, 200];
  const shown = Math.max(lengths.get(name) ?? few, printing ? inPrint : 0);
  const more = items.length - shown;
  const showMore = () => {
    lengths.set(name, shown + step);
    render();
  };
  const text = more > step ? `Show ${step} of ${number(more)} more` : `Show ${number(more)} more`;
  const rest = printing ? note(`And ${number(more)} more.`) : link(text, showMore, name);
  return [items.slice(0, shown), more > 0 && rest];
}

/** Changes whenever a list would be longer or shorter. */
const lengthsKey = () => [...lengths, printing].join();

/** Returns a function that does some work only when its key has changed. @param {() => void} work */
function whenChanged(work) {
  let done = "";
  /** @param {unknown[]} key */
  return (...key) => {
    if (key.join("\n") === done) return;
    done = key.join("\n");
    work();
  };
}

/** A column whose heading ends in a space holds figures. @param {string[]} headings @param {Child[][]} lines */
function table(headings, lines) {
  /** @type {(tag: string, cells: Child[]) => HTMLElement} */
  const line = (tag, cells) => element("tr", "", ...cells.map((cell, i) => {
    const made = element(tag, headings[i].endsWith(" ") ? "figure" : "", cell);
    made.dataset.label = headings[i];
    return made;
  }));
  return element("table", "", element("thead", "", line("th", headings)),
    element("tbody", "", ...lines.map((cells) => line("td", cells))));
}
