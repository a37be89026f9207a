
// Draws a static lesson's steppers and charts. It follows the stepper's own script, and shares its names.

for (const host of document.querySelectorAll(".stepper")) {
  const { drawing, step, ...rest } = JSON.parse(host.textContent);
  mountAlone(host, drawing, step, rest);
}

for (const host of document.querySelectorAll(".chart")) {
  const figure = JSON.parse(host.textContent);
  Plotly.newPlot(host, { ...figure, config: { ...figure.config, responsive: true, displaylogo: false } });
}
