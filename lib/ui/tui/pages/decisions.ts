import { percent } from "../../../core/words.ts";
import { clock, podName } from "../../print/figures.ts";
import { decider, destination, outcomeWord, predictedHitRate, requestLines } from "../../print/request.ts";
import { bad, dim, warn } from "../../print/style.ts";
import { columnWidth, type Page, tablePage } from "../page.ts";
import type { OpenPicker } from "../view-state.ts";

export function decisionsPage({ decisions }: OpenPicker, width: number): Page {
  const { requests = [], unanswered = [] } = decisions?.value ?? {};
  const troubles = [
    decisions?.failure ?? [],
    unanswered.map(({ pod, reason }) => `${pod}: ${reason}`),
  ].flat();
  const whyNone =
    troubles.length > 0 ? `Decisions are not available. ${troubles.join("; ")}.` : "No request has come yet.";
  const targetWidth = columnWidth("WENT TO", requests.map(destination), Math.floor(width / 4));
  return tablePage(
    {
      rows: requests,
      flows: "top",
      keyOf: ({ id, time }) => `${time} ${id}`,
      textOf: (request) =>
        [request.id, request.targetModel, destination(request), outcomeWord(request), decider(request)].join(
          " ",
        ),
      empty: decisions ? whyNone : "Reading…",
      columns: [
        { title: "TIME", width: 8, cell: ({ time }) => clock(time) },
        { title: "ID", width: width > 130 ? 36 : 9, cell: ({ id }) => dim(id) },
        {
          title: "MODEL",
          width: columnWidth(
            "MODEL",
            requests.map(({ targetModel }) => targetModel),
            Math.floor(width / 6),
          ),
          cell: ({ targetModel }) => targetModel || "-",
        },
        {
          title: "WENT TO",
          width: targetWidth,
          cell: (request) =>
            request.refused ? bad(destination(request)) : podName(destination(request), targetWidth),
        },
        { title: "CACHED", width: 6, align: "right", cell: (request) => percent(predictedHitRate(request)) },
        { title: "OUTCOME", width: columnWidth("OUTCOME", requests.map(outcomeWord), 12), cell: outcomeWord },
        { title: "DECIDED BY", cell: decider },
      ],
      detail: requestLines,
      detailHeight: 16,
      copy: { what: "request's id", text: ({ id }) => id },
    },
    requests.length > 0 ? troubles.map((trouble) => [warn(trouble)]) : [],
  );
}
