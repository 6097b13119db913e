// A table that draws only the rows in sight. All rows have one height, so a nested value unfolds beside it.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Column, Row } from "../result/result";
import { Inspector } from "./Inspector";
import { Line, type Picked, WIDEST, windowEnd } from "./Line";
import { Action } from "./parts";

const ROW_HEIGHT = 30;
const SPARE_ROWS = 8;
export const MOST_COLUMNS = 100;

interface Props {
  rows: Row[];
  columns: Column[];
  /** Whether rows are added at its end, and not replaced. */
  isLog: boolean;
  isGrowing: boolean;
}

export function Grid({ rows, columns: allColumns, isLog, isGrowing }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [sight, setSight] = useState({ top: 0, height: 0 });
  const [follows, setFollows] = useState(true);
  const [picked, pick] = useState<Picked>();
  const dropped = isLog ? (rows[0]?.number ?? 1) - 1 : 0;
  const last = useRef({ top: 0, dropped });

  const look = () => {
    const { scrollTop: top = 0, clientHeight: height = 0, scrollHeight = 0 } = scroller.current ?? {};
    if (scrollHeight - top - height < ROW_HEIGHT / 2) setFollows(true);
    else if (top < last.current.top) setFollows(false);
    last.current.top = top;
    setSight((was) => (was.top === top && was.height === height ? was : { top, height }));
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(look);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    if (isLog && isGrowing && follows && !picked) element.scrollTop = element.scrollHeight;
    // What is being read stays in sight when older rows go.
    else if (dropped > last.current.dropped) element.scrollTop -= (dropped - last.current.dropped) * ROW_HEIGHT;
    last.current.dropped = dropped;
    look();
  }, [rows.length, dropped, follows, isGrowing, !picked]);

  const first = Math.max(Math.floor(sight.top / ROW_HEIGHT) - SPARE_ROWS, 0);
  const visible = rows.slice(first, first + Math.ceil(sight.height / ROW_HEIGHT) + 2 * SPARE_ROWS);
  const columns = useMemo(() => allColumns.slice(0, MOST_COLUMNS), [allColumns]);
  const hasWindows = Boolean(rows[0]?.window);
  const gutter = hasWindows ? (windowEnd(rows[0])?.length ?? 0) : String(rows.length + dropped).length;
  const widths = [gutter, ...columns.map(widthOf)].map((width) => `calc(${width}ch + 26px)`);

  const onKeyDown = (event: KeyboardEvent) => {
    const inSight = Math.ceil(sight.top / ROW_HEIGHT);
    const at = picked ? picked.place - dropped : undefined;
    const steps: Record<string, number> = { Enter: 0, ArrowDown: 1, ArrowUp: -1 };
    const step = event.ctrlKey || event.metaKey || (!picked && event.key !== "Enter") ? undefined : steps[event.key];
    const place = at === undefined ? inSight : at + (step ?? 0);
    const row = rows[place];
    if (step === undefined || !row) return;
    event.preventDefault();
    pick({ row, place: place + dropped });
    const top = Math.min(Math.max(sight.top, (place + 2) * ROW_HEIGHT - sight.height), place * ROW_HEIGHT);
    scroller.current?.scrollTo({ top });
  };
  const close = () => {
    pick(undefined);
    scroller.current?.focus();
  };

  return (
    <div class="rows" style={{ "--needed": `calc(${widths.join(" + ")} + 16px)` }}>
      <section
        class="scroller"
        ref={scroller}
        onScroll={look}
        onKeyDown={onKeyDown}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and so must take the keys
        tabIndex={0}
        aria-label="Rows. Enter opens one."
      >
        <table
          aria-rowcount={rows.length + 1}
          style={{
            "--columns": `${widths.join(" ")} 1fr`,
            "--row": `${ROW_HEIGHT}px`,
            height: `${(rows.length + 1) * ROW_HEIGHT}px`,
          }}
        >
          <thead>
            <tr aria-rowindex={1}>
              <th class="gutter">{hasWindows ? "window" : "#"}</th>
              {columns.map(({ name, isNumeric }) => (
                <th key={name} class={isNumeric ? "numeric" : undefined} title={name}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
          <tbody style={{ translate: `0 ${first * ROW_HEIGHT}px` }}>
            {visible.map((row, offset) => (
              <Line
                key={dropped + first + offset}
                row={row}
                place={dropped + first + offset}
                dropped={dropped}
                columns={columns}
                isPicked={picked?.row === row}
                onPick={pick}
              />
            ))}
          </tbody>
        </table>
      </section>
      {isLog && isGrowing && !follows && !picked && (
        <Action icon="down" label="Follow new rows" look="primary" onClick={() => setFollows(true)} />
      )}
      {picked && <Inspector json={picked.row.json} opened={picked.column} onClose={close} />}
    </div>
  );
}

function widthOf({ name, longest, isNumeric, hasNested }: Column): number {
  const values = longest + (hasNested ? 2 : 0);
  return Math.max(Math.min(name.length, WIDEST), isNumeric ? values : Math.min(values, WIDEST));
}
