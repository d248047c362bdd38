import type { Check } from "../../check.ts";
import { pickerRef } from "./picker-ref.ts";

export const WIRING_CHECKS: readonly Check[] = [pickerRef];
