// The identifiability explorer. It interpolates EXPLORER_TABLES, which book/tooling/explorer.py
// computes with fsdelib. The tables use the dimensionless step u = ξh.
{
  const { fold: foldTable, twins: twinTable } = EXPLORER_TABLES;
  const MIN_HURST = foldTable.hurst[0];
  const MAX_HURST = foldTable.hurst.at(-1);
  const POSITIVE_RANGE = [1e-9, 1e9]; // of typed values of h, ξ and σ
  const MARGIN = { left: 46, right: 16, top: 10, bottom: 42 }; // of the plot, in pixels
  const MIN_TICK_SPACING = 48; // in pixels
  const MAX_AXIS_EXTENSION = 2; // decades by which the ξ axis may grow to show the twin

  const form = document.getElementById("explorer");
  const plot = document.getElementById("explorer-plot");
  const numberInputs = [...form.querySelectorAll("input[type=number]")];
  let plotScale = null;

  const roundValue = (value, digits = 3) => Number(value.toPrecision(digits));
  const formatValue = (value) =>
    value < 1e-4 || value >= 1e6 ? value.toExponential(2) : String(roundValue(value));

  function interpolateFold(hurst) {
    const index = Math.max(1, foldTable.hurst.findIndex((node) => node >= hurst));
    const [lower, upper] = foldTable.hurst.slice(index - 1, index + 1);
    const fraction = (hurst - lower) / (upper - lower);
    return Math.exp((1 - fraction) * foldTable.logU[index - 1] + fraction * foldTable.logU[index]);
  }

  /** Return the first of the four nodes around `value`, and their cubic Lagrange weights. */
  function computeStencil(nodes, value) {
    const position = (value - nodes[0]) / (nodes[1] - nodes[0]);
    const t = position - Math.floor(position);
    const weights = [
      (-t * (t - 1) * (t - 2)) / 6,
      ((t + 1) * (t - 1) * (t - 2)) / 2,
      (-(t + 1) * t * (t - 2)) / 2,
      ((t + 1) * t * (t - 1)) / 6,
    ];
    return { start: Math.floor(position) - 1, weights };
  }

  /** Return the twin of the chosen point, or null where the table is not accurate. */
  function interpolateTwin({ h, xi, sigma, hurst }) {
    const rows = computeStencil(twinTable.logU, Math.log(xi * h));
    const columns = computeStencil(twinTable.logitHurst, Math.log(hurst / (1 - hurst)));
    if (!twinTable.isAccurate[rows.start]?.[columns.start]) return null;
    const [logU, logitHurst, logSigmaRatio] = twinTable.components.map((values) => {
      let sum = 0;
      for (const [i, rowWeight] of rows.weights.entries()) {
        for (const [j, columnWeight] of columns.weights.entries()) {
          sum += rowWeight * columnWeight * values[rows.start + i][columns.start + j];
        }
      }
      return sum;
    });
    const twinHurst = 1 / (1 + Math.exp(-logitHurst));
    // The table's unit of time is h. The unit of ξ is 1/time, and that of σ is 1/time^H.
    return {
      xi: Math.exp(logU) / h,
      sigma: sigma * Math.exp(logSigmaRatio) * h ** (hurst - twinHurst),
      hurst: twinHurst,
    };
  }

  /** Return whether a continuous segment of the tabulated fold intersects the box. */
  function intersectsFold({ h, minXi, maxXi, minHurst, maxHurst }) {
    return foldTable.isContinuous.some((isContinuous, index) => {
      const lower = Math.max(minHurst, foldTable.hurst[index]);
      const upper = Math.min(maxHurst, foldTable.hurst[index + 1]);
      if (!isContinuous || lower > upper) return false;
      return interpolateFold(upper) <= maxXi * h && interpolateFold(lower) >= minXi * h;
    });
  }

  function describeBox(state) {
    // The fold decreases with H, so it reaches the upper right corner first.
    const maxStep = interpolateFold(state.maxHurst) / state.maxXi;
    let verdict = "The box lies beyond the fold, and may or may not be identified: certify it.";
    if (state.h < maxStep) {
      verdict = "The box lies below the fold, so two lags identify it.";
    } else if (intersectsFold(state)) {
      verdict = "The fold crosses the box, so two lags do not identify it.";
    }
    return `${verdict} The largest safe step is ${formatValue(maxStep)}.`;
  }

  function describeTwin(twin, state) {
    if (twin === null) {
      return "The table does not cover this point's twin. The second command below computes it.";
    }
    // Show two significant digits of 1 − H, so that H is never rounded to 1.
    const hurstDigits = Math.max(3, 1 - Math.floor(Math.log10(1 - twin.hurst)));
    const isInside =
      state.minXi <= twin.xi && twin.xi <= state.maxXi &&
      state.minHurst <= twin.hurst && twin.hurst <= state.maxHurst;
    return (
      `Twin: ξ = ${formatValue(twin.xi)}, σ = ${formatValue(twin.sigma)}, ` +
      `H = ${roundValue(twin.hurst, hurstDigits)}. It lies ${isInside ? "inside" : "outside"} the box.`
    );
  }

  /** Mark the invalid inputs, and return the message for the first, or null. */
  function validateInputs(state) {
    const messages = numberInputs.map((input) => {
      const isHurst = input.name.toLowerCase().endsWith("hurst");
      const [lower, upper] = isHurst ? [MIN_HURST, MAX_HURST] : POSITIVE_RANGE;
      const label = input.labels[0].textContent;
      const value = state[input.name];
      let message = null;
      if (!(lower <= value && value <= upper)) {
        message = `${label} must be a number from ${formatValue(lower)} to ${formatValue(upper)}.`;
      } else if (input.name.startsWith("max") && value <= state[input.name.replace("max", "min")]) {
        message = `${label} must be greater than ${label.replace("Max", "Min")}.`;
      }
      input.setAttribute("aria-invalid", message !== null);
      return message;
    });
    return messages.find(Boolean) ?? null;
  }

  function createScale(state, twin) {
    const { width, height } = plot.getBoundingClientRect();
    let minDecade = Math.floor(Math.log10(Math.min(state.minXi / 2, state.xi)));
    let maxDecade = Math.ceil(Math.log10(Math.max(state.maxXi * 5, state.xi)));
    if (twin !== null) {
      const decade = Math.log10(twin.xi);
      if (decade > minDecade - MAX_AXIS_EXTENSION) minDecade = Math.min(minDecade, Math.floor(decade));
      if (decade < maxDecade + MAX_AXIS_EXTENSION) maxDecade = Math.max(maxDecade, Math.ceil(decade));
    }
    const { left, top } = MARGIN;
    const right = width - MARGIN.right;
    const bottom = height - MARGIN.bottom;
    const decadeWidth = (right - left) / (maxDecade - minDecade);
    return {
      left, right, top, bottom, minDecade, maxDecade, decadeWidth,
      toX: (xi) => left + (Math.log10(xi) - minDecade) * decadeWidth,
      toY: (hurst) => bottom - hurst * (bottom - top),
      toXi: (x) => 10 ** (minDecade + (x - left) / decadeWidth),
      toHurst: (y) => (bottom - y) / (bottom - top),
    };
  }

  function appendShape(tag, attributes, text = "") {
    const element = document.createElementNS(plot.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    plot.append(element);
  }

  function appendLabel(text, x, y, anchor = "middle") {
    appendShape("text", { x, y, "text-anchor": anchor }, text);
  }

  function drawAxes({ left, right, top, bottom, minDecade, maxDecade, decadeWidth, toX, toY }) {
    appendShape("path", { class: "frame", d: `M${left},${top}H${right}V${bottom}H${left}Z` });
    const stride = Math.ceil(MIN_TICK_SPACING / decadeWidth);
    for (let decade = minDecade; decade <= maxDecade; decade += stride) {
      const xi = Number(`1e${decade}`);
      appendShape("path", { class: "frame", d: `M${toX(xi)},${bottom}v5` });
      appendLabel(Math.abs(decade) > 3 ? `1e${decade}` : xi, toX(xi), bottom + 19);
    }
    for (const hurst of [0, 0.2, 0.4, 0.6, 0.8, 1]) {
      appendShape("path", { class: "frame", d: `M${left},${toY(hurst)}h-5` });
      appendLabel(hurst, left - 8, toY(hurst) + 4, "end");
    }
    appendLabel("ξ", (left + right) / 2, bottom + 37);
    appendLabel("H", 7, toY(0.5) + 4);
  }

  function drawPlot(state, twin) {
    plotScale = createScale(state, twin);
    const { left, right, toX, toY } = plotScale;
    const clampX = (xi) => Math.min(right, Math.max(left, toX(xi)));
    plot.replaceChildren();

    const vertices = foldTable.hurst.map(
      (hurst, index) => `${clampX(Math.exp(foldTable.logU[index]) / state.h)},${toY(hurst)}`,
    );
    vertices.push(`${right},${toY(MAX_HURST)}`, `${right},${toY(MIN_HURST)}`);
    appendShape("polygon", { class: "fold", points: vertices.join(" ") });
    if (right - clampX(interpolateFold(0.9) / state.h) > 100) {
      appendLabel("beyond the fold", right - 6, toY(0.92), "end");
    }

    const [boxLeft, boxRight] = [toX(state.minXi), toX(state.maxXi)];
    const [boxBottom, boxTop] = [toY(state.minHurst), toY(state.maxHurst)];
    appendShape("path", { class: "box", d: `M${boxLeft},${boxTop}H${boxRight}V${boxBottom}H${boxLeft}Z` });
    appendLabel("box", boxLeft + 5, boxBottom - 5, "start");

    const x = toX(state.xi);
    const y = toY(state.hurst);
    if (twin !== null && clampX(twin.xi) === toX(twin.xi)) {
      const twinX = toX(twin.xi);
      const twinY = toY(twin.hurst);
      appendShape("line", { class: "connector", x1: x, y1: y, x2: twinX, y2: twinY });
      appendShape("circle", { class: "twin", cx: twinX, cy: twinY, r: 5 });
      appendLabel("twin", twinX + 4, twinY + 19);
    }
    appendShape("circle", { class: "point", cx: x, cy: y, r: 5 });
    appendLabel("point", x - 4, y + 19);
    drawAxes(plotScale);
  }

  function setText(selector, text) {
    document.querySelector(selector).textContent = text;
  }

  function renderExplorer() {
    const state = Object.fromEntries(numberInputs.map((input) => [input.name, input.valueAsNumber]));
    const errorMessage = validateInputs(state);
    if (errorMessage !== null) {
      setText("#explorer-box-result", errorMessage);
      setText("#explorer-twin-result", "");
      plot.replaceChildren();
      return;
    }
    const twin = interpolateTwin(state);
    setText("#explorer-box-result", describeBox(state));
    setText("#explorer-twin-result", describeTwin(twin, state));
    setText(
      "#explorer-box-command pre",
      `fsdelib identify --xi ${state.minXi}:${state.maxXi} --sigma 0.1:2 ` +
        `--hurst ${state.minHurst}:${state.maxHurst} --dt ${state.h}`,
    );
    setText(
      "#explorer-twin-command pre",
      `fsdelib identify --xi ${state.xi} --sigma ${state.sigma} --hurst ${state.hurst} --dt ${state.h}`,
    );
    drawPlot(state, twin);
  }

  function connectControl(control) {
    const [slider, input] = control.querySelectorAll("input");
    const isLogarithmic = control.dataset.scale === "log";
    function updateSlider() {
      if (input.valueAsNumber > 0) {
        slider.value = isLogarithmic ? Math.log10(input.valueAsNumber) : input.valueAsNumber;
        slider.setAttribute("aria-valuetext", input.value);
      }
    }
    slider.addEventListener("input", () => {
      input.value = roundValue(isLogarithmic ? 10 ** slider.valueAsNumber : slider.valueAsNumber);
      slider.setAttribute("aria-valuetext", input.value);
    });
    input.addEventListener("input", updateSlider);
    updateSlider();
  }

  function selectPoint(event) {
    const bounds = plot.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const hurst = plotScale.toHurst(event.clientY - bounds.top);
    if (x < plotScale.left || x > plotScale.right || hurst < MIN_HURST || hurst > MAX_HURST) return;
    for (const [name, value] of Object.entries({ xi: plotScale.toXi(x), hurst })) {
      form.elements[name].value = roundValue(value);
      form.elements[name].dispatchEvent(new Event("input", { bubbles: true }));
    }
  }

  form.querySelectorAll(".explorer-control").forEach(connectControl);
  form.addEventListener("input", renderExplorer);
  plot.addEventListener("click", selectPoint);
  new ResizeObserver(renderExplorer).observe(plot); // also renders the initial state
}
