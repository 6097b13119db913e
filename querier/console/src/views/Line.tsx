// One row of the table.

import { useMemo } from "preact/hooks";
import { isNested, type Json, kindOf, membersOf, textOf } from "../api/json";
import { moment } from "../format";
import type { Column, Row } from "../result/result";

/** The widest column, in characters. Numbers are never cut. */
export const WIDEST = 44;

export interface Picked {
  row: Row;
  place: number;
  column?: string;
}

interface Props {
  row: Row;
  /** From 0, among all rows, the dropped ones too. */
  place: number;
  dropped: number;
  columns: Column[];
  isPicked: boolean;
  onPick: (picked: Picked) => void;
}

export function Line({ row, place, dropped, columns, isPicked, onPick }: Props) {
  const cells = useMemo(() => {
    const members = membersOf(row.json);
    // Not on a click, by the end of which a live table has moved on.
    const pick = (column?: string) => (event: MouseEvent) => event.button === 0 && onPick({ row, place, column });
    return (
      <>
        <th class="gutter" onMouseDown={pick()}>
          {windowEnd(row) ?? place + 1}
        </th>
        {columns.map(({ name, isNumeric }) => (
          <td key={name} class={classOf(members.get(name), isNumeric)} onMouseDown={pick(name)}>
            {shown(members.get(name))}
          </td>
        ))}
      </>
    );
  }, [row, place, columns, onPick]);
  return (
    <tr aria-rowindex={place - dropped + 2} class={isPicked ? "picked" : undefined}>
      {cells}
    </tr>
  );
}

export function windowEnd(row: Row | undefined): string | undefined {
  return row?.window ? moment(Date.parse(row.window.end)) : undefined;
}

function classOf(json: Json | undefined, isNumeric: boolean | undefined): string {
  return `${json && isNested(json) ? "nested" : kindOf(json ?? "null")}${isNumeric ? " numeric" : ""}`;
}

/** A value may be megabytes long, and its cell shows only the start. */
function shown(json: Json | undefined): string {
  const text = textOf(json ?? "");
  return json && kindOf(json) === "number" ? text : text.slice(0, 4 * WIDEST);
}
