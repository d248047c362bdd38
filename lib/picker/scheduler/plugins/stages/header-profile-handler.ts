import { z } from "zod";
import { definePlugin } from "../../plugin.ts";

/** Runs the one profile that a header names, for a coordinator that asks once for each stage. */
export const headerProfileHandler = definePlugin({
  type: "header-profile-handler",
  parameters: z.strictObject({
    headerName: z.string().min(1).default("EPP-Profile"),
    defaultProfile: z.string().min(1).default("decode"),
  }),
  create: ({ headerName, defaultProfile }) => ({
    profiles: { main: defaultProfile, header: headerName.toLowerCase(), stages: [] },
  }),
});
