import { statelessPlugin } from "../../plugin.ts";

/** Names what the scheduler does anyway. Upstream configurations often declare it. */
export const singleProfileHandler = statelessPlugin("single-profile-handler", { profiles: { stages: [] } });
