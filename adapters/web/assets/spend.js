// The chart of spend over time.

const shownBill = () => summary.bills.find(({ by }) => by === view.by) ?? summary.bills[0];
const isPriced = () => summary.total.cost !== undefined;
/** @type {(rate: number) => string} */
const rateText = (rate) => (isPriced() ? `${dollars(rate).replace(/\.00$/, "")}/h` : number(rate));

/** Time that no job is charged for is grey. @param {Bill} bill @param {number} index */
function layerColour(bill, index) {
  const key = bill.groups[index]?.key;
  if (key === "(unattributed)" || key === "(unobserved)") return "nobody";
  return key ? layerNames[index] ?? "rest" : "rest";
}

/** Returns the layers that have anything in them. */
function shownLayers() {
  const bill = shownBill();
  const { layers } = picture.spending[bill.by];
  return layers.map((rates, i) => {
    const named = i < layers.length - 1;
    return { rates, name: named ? bill.groups[i].key : "others", colour: named ? layerColour(bill, i) : "rest" };
  }).filter(({ rates }) => rates.some((rate) => rate > 0));
}

/** @param {Scale} scale */
function drawSpend(scale) {
  const [pen, bottom] = [penOf(canvasOf("spend")), byId("spend").clientHeight - 4];
  const { start, grain, layers: [{ length }] } = picture.spending[shownBill().by];
  const first = Math.max(0, Math.floor((scale.from - start) / grain));
  const end = Math.min(length, Math.floor((scale.to - start) / grain) + 1);
  const layers = shownLayers();
  // The highest layer is drawn first, and each lower one over it.
  const tops = Array.from({ length: Math.max(0, end - first) }, (_, i) => sum(layers.map((l) => l.rates[first + i])));
  const y = paintGrid(pen, scale, { peak: Math.max(0, ...tops) || 1, bottom, lines: 2, label: rateText });
  /** @param {number} index */
  const x = (index) => scale.x(start + (first + index) * grain);
  for (const { rates, colour } of layers.toReversed()) {
    const area = new Path2D(`M${x(0)} ${bottom}`);
    tops.forEach((top, i) => {
      area.lineTo(x(i), y(top));
      area.lineTo(x(i + 1), y(top));
      tops[i] -= rates[first + i];
    });
    area.lineTo(x(tops.length), bottom);
    pen.fillStyle = colours[colour];
    pen.fill(area);
  }
  paintDoubt(pen, scale, 6, bottom - 5, { cover: 0.6 });
  paintCursor(pen, scale, bottom + 4);
}

function showRates() {
  const unpriced = summary.bills[0].groups.filter((type) => type.unpriced_hours > 0).map(({ key }) => key);
  const lacks = isPriced() ? `without ${unpriced.join(", ")}: no price` : "in nodes, as none has a price";
  const { start, grain } = picture.spending[shownBill().by];
  fill("rates", [
    ...shownLayers().map(({ rates, name, colour }) => {
      const rate = rates[Math.min(rates.length - 1, Math.floor((cursor() - start) / grain))] ?? 0;
      return element("span", "", element("i", "swatch " + colour), name + " ", element("b", "", rateText(rate)));
    }),
    element("span", "soft", `means of ${span(grain)}`, unpriced.length > 0 && `; ${lacks}`),
  ]);
}
