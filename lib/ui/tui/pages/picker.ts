import { configurationLines } from "../../print/configuration.ts";
import { overviewLines } from "../../print/explanation.ts";
import { dim, warn } from "../../print/style.ts";
import type { Page } from "../page.ts";
import type { OpenPicker, Tab, ViewState } from "../view-state.ts";
import { decisionsPage } from "./decisions.ts";
import { doctorPage } from "./doctor.ts";
import { eventsPage } from "./events.ts";
import { logsPage } from "./logs.ts";
import { podsPage } from "./pods.ts";

const PAGES: Record<Tab, (picker: OpenPicker, width: number, now: Date) => Page> = {
  overview: ({ explanation }, width, now) => ({ text: overviewLines(explanation, now, width) }),
  pods: podsPage,
  decisions: decisionsPage,
  doctor: doctorPage,
  config: ({ explanation }, width) => ({ text: configurationLines(explanation, width) }),
  events: eventsPage,
  logs: logsPage,
};

export function pickerPage(
  tab: Tab,
  key: string,
  { open, pickers, now, isStandalone }: ViewState,
  width: number,
): Page {
  if (open?.key === key) return PAGES[tab](open, width, now);
  const gone = pickers && !pickers.some((row) => row.key === key);
  return {
    text: [[], [gone ? warn(`${isStandalone ? "" : "F5EPP "}${key} no longer exists.`) : dim("Reading…")]],
  };
}
