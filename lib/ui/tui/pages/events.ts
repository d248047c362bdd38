import type { KubeEvent } from "../../../cluster/kube/objects.ts";
import { age } from "../../../core/duration.ts";
import type { TreeNode } from "../../../diagnostics/explain/node.ts";
import { redact } from "../../../diagnostics/snapshot/redact.ts";
import { wrap } from "../../print/layout.ts";
import { bold, dim, warn } from "../../print/style.ts";
import { columnWidth, type Page, tablePage } from "../page.ts";
import type { OpenPicker } from "../view-state.ts";

const timeOf = ({ lastTimestamp, eventTime, metadata }: KubeEvent): string =>
  lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "";
const subjectOf = ({ involvedObject: { kind, name } }: KubeEvent): string => `${kind}/${name}`;
const messageOf = ({ message = "" }: KubeEvent): string => redact(message);

/** Events about the objects of the tree, and about its Deployments' ReplicaSets and former pods. */
function concerning(tree: readonly TreeNode[]): (event: KubeEvent) => boolean {
  const flatten = (node: TreeNode): string[] => [
    `${node.kind}/${node.name}`,
    ...node.children.flatMap(flatten),
  ];
  const subjects = new Set(tree.flatMap(flatten));
  return (event) => {
    const [, ofReplicaSet, ofPod] =
      /^(?:ReplicaSet\/(.+)-\w+|Pod\/(.+)-\w+-\w+)$/.exec(subjectOf(event)) ?? [];
    return subjects.has(subjectOf(event)) || subjects.has(`Deployment/${ofReplicaSet ?? ofPod}`);
  };
}

export function eventsPage({ events, explanation }: OpenPicker, width: number, now: Date): Page {
  const rows = (events?.value ?? [])
    .filter(concerning(explanation.tree))
    .sort((a, b) => timeOf(b).localeCompare(timeOf(a)));
  const whyNone = events?.failure
    ? `Events are not available: ${events.failure}`
    : "No Event concerns this picker or its pool.";
  return tablePage({
    rows,
    keyOf: ({ metadata }) => metadata.name,
    textOf: (event) => [event.type, event.reason, subjectOf(event), messageOf(event)].join(" "),
    empty: events ? whyNone : "Reading…",
    columns: [
      { title: "AGE", width: 4, align: "right", cell: (event) => age(timeOf(event), now) },
      {
        title: "REASON",
        width: columnWidth(
          "REASON",
          rows.map(({ reason }) => `! ${reason}`),
          19,
        ),
        cell: ({ type, reason = "" }) => (type === "Warning" ? warn(`! ${reason}`) : reason),
      },
      {
        title: "OBJECT",
        width: columnWidth("OBJECT", rows.map(subjectOf), Math.floor(width / 3.5)),
        cell: subjectOf,
      },
      { title: "MESSAGE", cell: messageOf },
    ],
    detail: (event, room) => [
      ...wrap(
        [
          bold(subjectOf(event)),
          dim(` ${event.type} ${event.reason}, ${event.count ?? 1}×, last at ${timeOf(event)}`),
        ],
        room,
      ),
      ...wrap([messageOf(event)], room),
    ],
  });
}
