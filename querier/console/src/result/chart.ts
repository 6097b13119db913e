// A plot, as Chart.js draws it.

import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  type ChartDataset,
  type ChartOptions,
  Filler,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  type Scale,
  type Tick,
  Tooltip,
} from "chart.js";
import { moment } from "../format";
import type { Plot } from "./plot";

Chart.register(
  BarController,
  BarElement,
  CategoryScale,
  Filler,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
);

/** Each stands out on white and on the dark theme's grey. */
const COLOURS = ["#6366f1", "#0ea5a4", "#e8890c", "#e5488f", "#3b9eea", "#6aa71c", "#a55eea", "#8a94a6"];
const LONGEST_LABEL = 22;
/** Round stretches of time, in seconds. */
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400];

/** Changes the chart if there is one, which keeps its tooltip and the lines that the legend has hidden. */
export function draw(canvas: HTMLCanvasElement, plot: Plot, chart: Chart | undefined): Chart {
  const known = chart?.data.datasets ?? [];
  const kept = plot.series.map(({ name }) => known.find(({ label }) => label === name));
  const free = COLOURS.filter((colour) => !kept.some((dataset) => dataset?.borderColor === colour));
  const datasets = plot.series.map(({ name, values }, place) => {
    const dataset = kept[place] ?? ({ label: name, borderColor: free.shift() } as ChartDataset);
    const [colour, isAlone] = [dataset.borderColor, plot.series.length === 1];
    const backgroundColor = plot.style === "lines" ? `${colour}1f` : colour;
    return Object.assign(dataset, { data: values, backgroundColor, pointBackgroundColor: colour, fill: isAlone });
  });
  const data = { labels: plot.places, datasets };
  if (!chart) {
    const type = plot.style === "lines" ? "line" : "bar";
    return new Chart(canvas, { type, data, options: optionsOf(plot, getComputedStyle(canvas)) });
  }
  Object.assign(chart.data, data);
  if (chart.options.plugins?.legend) chart.options.plugins.legend.display = datasets.length > 1;
  chart.update();
  return chart;
}

function optionsOf({ style, series }: Plot, { color, borderColor, fontFamily }: CSSStyleDeclaration): ChartOptions {
  Object.assign(Chart.defaults.font, { family: fontFamily, size: 11.5 });
  Chart.defaults.color = color;
  const bare = { border: { display: false }, grid: { display: false } };
  const value = {
    ...bare,
    grid: { color: borderColor, drawTicks: false },
    beginAtZero: true,
    afterBuildTicks: trimBelowZero,
    ticks: { maxTicksLimit: 7, padding: 8 },
  } as const;
  const labelled = (shorten: (label: string) => string) => ({
    maxRotation: 0,
    autoSkipPadding: style === "bars" ? 0 : 16,
    callback(this: Scale, place: string | number) {
      return shorten(this.getLabelForValue(Number(place)));
    },
  });
  const time = {
    ...bare,
    type: "linear",
    bounds: "data",
    afterBuildTicks: roundTicks,
    ticks: { maxRotation: 0, callback: timeLabel },
  } as const;
  const scales = {
    lines: { x: time, y: value },
    bars: { x: value, y: { ...bare, ticks: labelled(cut) } },
    histogram: { x: { ...bare, ticks: labelled(binLabel) }, y: value },
  }[style];
  const isMoving = style !== "lines" && !matchMedia("(prefers-reduced-motion: reduce)").matches;
  return {
    scales,
    indexAxis: style === "bars" ? "y" : "x",
    animation: isMoving && { duration: 200 },
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false, axis: style === "bars" ? "y" : "x" },
    datasets: {
      bar: {
        categoryPercentage: 1,
        barPercentage: style === "bars" ? 0.72 : 0.93,
        maxBarThickness: style === "bars" ? 28 : 200,
      },
    },
    elements: {
      bar: { borderRadius: 3 },
      line: { borderWidth: 2, cubicInterpolationMode: "monotone" },
      point: {
        hoverRadius: 4,
        // A point with no neighbour has no line to show it.
        radius: ({ dataset, dataIndex: at }) =>
          (dataset?.data[at - 1] ?? dataset?.data[at + 1] ?? null) === null ? 3 : 0,
      },
    },
    plugins: {
      legend: {
        display: series.length > 1,
        position: "bottom",
        labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7, padding: 14 },
      },
      tooltip: {
        padding: 10,
        boxPadding: 4,
        usePointStyle: true,
        callbacks: {
          title: ([item]) => (style === "lines" ? moment(item?.parsed.x ?? 0) : undefined),
          label: ({ dataset, raw }) => `${dataset.label}: ${raw}`,
        },
      },
    },
  };
}

/** A value just under 0 would otherwise take a whole step of the axis. */
function trimBelowZero(axis: Scale): void {
  const { min, max } = axis.getMinMax(true);
  if (!(min < 0 && max > 0)) return;
  axis.min = Math.max(axis.min, min - (max - min) / 50);
  axis.ticks = axis.ticks.filter(({ value }) => value >= axis.min);
}

function roundTicks(axis: Scale): void {
  const room = Math.max(axis.chart.width / 130, 1);
  const least = (axis.max - axis.min) / 1000 / room;
  const step = 1000 * (STEPS.find((step) => step >= least) ?? Math.ceil(least / 86_400) * 86_400);
  const zone = new Date(axis.min).getTimezoneOffset() * 60_000;
  // A label that stuck out at either end would make the chart shift.
  const margin = (least * 1000) / 3;
  const first = Math.ceil((axis.min + margin - zone) / step) * step + zone;
  axis.ticks = [];
  for (let value = first; value <= axis.max - margin; value += step) axis.ticks.push({ value });
}

function timeLabel(time: string | number, _: number, [first, second]: Tick[]): string {
  return moment(Number(time), first && second ? second.value - first.value : 0);
}

function cut(label: string): string {
  return label.length > LONGEST_LABEL ? `${label.slice(0, LONGEST_LABEL - 1).toWellFormed()}…` : label;
}

/** `[12.3456 to 20.0)` is `12.3 to 20`. */
function binLabel(label: string): string {
  const [, low, high] = /^[[(](\S+) to (\S+)\)$/.exec(label) ?? [];
  const short = (edge: string) =>
    Math.abs(Number(edge)) < 1000 ? Number(Number(edge).toPrecision(3)) : Math.round(Number(edge));
  if (low === undefined || high === undefined) return cut(label);
  return low === "-∞" ? `< ${short(high)}` : high === "+∞" ? `≥ ${short(low)}` : `${short(low)} to ${short(high)}`;
}
