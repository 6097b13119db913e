import type { Chart } from "chart.js";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { draw } from "../result/chart";
import { type Choices, plotOf, type Style, showsAllMeasures } from "../result/plot";
import type { Result } from "../result/result";
import { theme } from "../state/theme";
import { Switch } from "./parts";

interface Props {
  result: Result;
  choices: Choices;
  version: number;
}

export function Figure({ result, choices: { styles, measures }, version }: Props) {
  const [wantedStyle, setStyle] = useState<Style>();
  const [wantedMeasure, setMeasure] = useState<string>();
  const style = styles.find((style) => style === wantedStyle) ?? styles[0] ?? "bars";
  const measure = measures.find((measure) => measure === wantedMeasure) ?? measures[0] ?? "";
  const showsAll = showsAllMeasures(result, style);
  const plot = useMemo(() => plotOf(result, style, showsAll ? measures : [measure]), [result, style, measure, version]);

  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart | undefined>(undefined);
  useEffect(
    () => () => {
      chart.current?.destroy();
      chart.current = undefined;
    },
    [style, theme.value],
  );
  useEffect(() => {
    if (canvas.current) chart.current = draw(canvas.current, plot, chart.current);
  }, [plot, theme.value]);

  const by = plot.keys.length > 0 ? [`by ${plot.keys.map(({ name }) => name).join(", ")}`] : [];
  const places = `${plot.places.length} ${style === "lines" ? "times" : "bars"}`;
  return (
    <figure class={`figure ${style}`}>
      <figcaption>
        {showsAll || measures.length === 1 ? (
          <b>{measures.join(", ")}</b>
        ) : (
          <select aria-label="Measure" value={measure} onChange={(event) => setMeasure(event.currentTarget.value)}>
            {measures.map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        )}
        <span>{[...by, ...plot.remarks].join(" · ")}</span>
        {styles.length > 1 && <Switch label="Kind of chart" options={styles} value={style} onChange={setStyle} />}
      </figcaption>
      <div>
        <canvas
          ref={canvas}
          role="img"
          aria-label={`Chart of ${plot.series.map(({ name }) => name).join(", ")}: ${style}, ${places}`}
        />
      </div>
    </figure>
  );
}
